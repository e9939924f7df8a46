// Reorgs, halts, and the operator's answer to them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { noteLog, startBoard, startChannel, textsOf } from "../support/board.mjs";
import { startJob } from "../support/job.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { httpReply, rpcError, startProxy } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";
import { startScriptedNode, toWord } from "../support/scripted-node.mjs";
import { until } from "../support/until.mjs";

async function startPublishing(t, env) {
  const channel = await startChannel(t);
  const board = await startBoard(t, { env: { ...channel.env, ...env } });
  await board.app.succeed("accept");
  await board.scan();
  return { ...board, channel };
}

function queryStore(app, sql) {
  const name = readdirSync(app.stateDir).find((it) => it.endsWith(".sqlite"));
  return execFileSync("sqlite3", [join(app.stateDir, name), sql], { encoding: "utf8" });
}

const haltId = (run) => /resolve halt (\d+)/.exec(run.stderr)[1];

test("a transaction that anvil mines again, under another log index, is not announced twice", async (t) => {
  const channel = await startChannel(t);
  const { anvil, job, app } = await startJob(t, { due: 5, env: { ...channel.env, FINALITY: "1" } });
  await anvil.mine();
  await app.succeed("relay once");
  const fork = await anvil.rpc("evm_snapshot");
  const { transactionHash } = await job.send("work", [], { gas: 200_000 });
  const raw = await anvil.rpc("eth_getRawTransactionByHash", transactionHash);
  await anvil.mine();
  await app.succeed("relay once");

  await anvil.rpc("evm_revert", fork);
  await anvil.mine(2);
  await anvil.automine(false);
  const first = { from: accounts.trader.address, gas: 200_000, gasPrice: 10n ** 11n };
  const rival = await job.submit("work", [], first);
  await anvil.rpc("eth_sendRawTransaction", raw);
  await anvil.mine(2);
  const run = (await app.run("relay once --json")).expect(EXIT.DONE, /reorg/);
  const story = run.filter(({ type }) => ["withdrawn", "post", "restored"].includes(type));
  assert.deepEqual(
    story.map(({ type, key, sent }) => [type, key, sent]),
    [
      ["withdrawn", `${transactionHash}:0`, true],
      ["post", `${rival}:0`, undefined],
      ["restored", `${transactionHash}:1`, undefined],
    ],
  );
  assert.equal(channel.texts.length, 2);
});

test("unsent posts are withdrawn, and go out once if they come back much later", async (t) => {
  const { node, app, note, scan, channel } = await startPublishing(t, { FINALITY: "safe" });
  note(11);
  await scan();
  channel.status = 401;
  note(12);
  note(14, 1, { hash: toWord(3) });
  note(14);
  node.head = 15;
  await app.run("relay once");
  node.reorg(13);
  channel.status = 200;
  const run = await app.succeed("relay once --json");
  assert.deepEqual(
    run.filter({ type: "withdrawn" }).map((line) => line.block),
    [14, 14],
  );
  assert.deepEqual(channel.texts, ["Note 1", "Note 2"]);

  node.emit(9000, [noteLog(3)], { hash: toWord(3) });
  await scan();
  assert.deepEqual(channel.texts, ["Note 1", "Note 2", "Note 3"]);
});

async function publishThroughReorgs(t, env) {
  const { node, scan, channel } = await startPublishing(t, { FINALITY: "0", ...env });
  const random = seededRandom();
  const seen = new Set();
  let [mined, pool, made] = [[], [], 0];
  for (let round = 0; round < 14; round++) {
    const end = node.head + random.int(1, 3);
    const from = random.chance(0.6) ? Math.max(9, node.head - random.int(0, 5)) : node.head + 1;
    node.reorg(from);
    pool.push(...mined.filter(({ block }) => block >= from), { ids: [++made, ++made] });
    mined = mined.filter(({ block }) => block < from);
    pool = pool.filter(({ ids }) => {
      if (random.chance(0.3)) return true;
      const block = random.int(Math.max(from, 11), end);
      node.emit(
        block,
        ids.map((id) => noteLog(id)),
        { hash: toWord(ids[0]) },
      );
      mined.push({ block, ids });
      ids.forEach((id) => seen.add(`Note ${id}`));
    });
    node.head = end;
    await scan();
    assert.deepEqual(channel.texts.toSorted(), [...seen].sort(), `seed ${random.seed}`);
  }
}

test("through any series of reorgs, each event is published once", (t) => publishThroughReorgs(t));

test("the same holds on PostgreSQL", async (t) => {
  await publishThroughReorgs(t, { DATABASE_URL: (await startPostgres(t)).createDatabase() });
});

test("a reorg after the cursor was checked is noticed", async (t) => {
  const { node, proxy, note, scan } = await startBoard(t, { env: { FINALITY: "0" } });
  note(8);
  await scan();
  note(14);
  node.head = 15;
  const remove = proxy.onRequest(({ calls }) => {
    if (!calls.some((call) => call.method === "eth_getLogs")) return;
    remove();
    node.reorg(9);
    note(9);
    note(15);
  });
  assert.deepEqual(await scan(), ["Note 3", "Note 4"]);
});

test("a changed finalized block halts the relay until its operator rewinds it", async (t) => {
  const { node, app, note, scan, channel } = await startPublishing(t);
  note(12, 1, { hash: toWord(1) });
  await scan();
  node.reorg(12);
  note(13);
  node.emit(13, [noteLog(1)], { hash: toWord(1) });
  const id = haltId(
    (await app.run("relay once")).expect(EXIT.OPERATOR, /finalized block has changed/),
  );
  const run = app.start("relay run --json");
  await run.waitForText(/finalized block has changed/);
  assert.match((await app.run("status")).stdout, /finalized block has changed/);
  assert.notEqual((await app.run(`resolve halt ${Number(id) + 1}`)).status, EXIT.DONE);
  (await app.run(`resolve halt ${id} --from-block 14`)).expect(EXIT.USAGE, /would skip/);
  assert.deepEqual(channel.texts, ["Note 1"]);

  assert.match((await app.succeed(`resolve halt ${id}`)).stdout, /block 10;.*\n.*already sent/);
  await run.waitFor({ type: "restored" });
  note(14);
  await until(() => channel.texts.includes("Note 3"));
  assert.deepEqual(channel.texts, ["Note 1", "Note 2", "Note 3"]);
  assert.notEqual((await app.run(`resolve halt ${id}`)).status, EXIT.DONE);
});

test("a reorg between a range's logs and its receipts does not mix the forks", async (t) => {
  const { node, proxy, app, scan } = await startBoard(t, { env: { FINALITY: "0" } });
  await scan();
  node.emit(15, [noteLog(8), noteLog(9)]);
  node.head = 20;
  // A removed log has the relay read that block's receipts.
  proxy.onNextCall("eth_getLogs", async (call, forward) => {
    const { result } = await forward();
    return { result: result.map((log) => ({ ...log, removed: true })) };
  });
  proxy.onNextCall("eth_getBlockReceipts", () => {
    node.reorg(12);
    node.emit(13, [noteLog(1)]);
    node.emit(15, [noteLog(2)]);
  });
  const first = textsOf(await app.run("relay once --json"));
  assert.deepEqual([...first, ...(await scan())], ["Note 1", "Note 2"]);
});

for (const block of [14, 18]) {
  test(`an event that moves to block ${block} while that is read again is not doubled`, async (t) => {
    const { node, proxy, app, note, scan } = await startBoard(t, { env: { FINALITY: "0" } });
    note(12, 1, { hash: toWord(1) });
    node.head = 18;
    assert.deepEqual(await scan(), ["Note 1"]);
    node.head = 24;
    proxy.onCall("eth_getLogs", ({ params: [query] }) =>
      query.toBlock > block && query.fromBlock <= block ? rpcError("range is too wide") : undefined,
    );
    proxy.onNextCall("eth_getLogs", () => {
      node.reorg(12);
      node.emit(block, [{ ...noteLog(1), index: 7 }], { hash: toWord(1) });
    });
    const first = textsOf(await app.run("relay once --json"));
    proxy.heal();
    assert.deepEqual([...first, ...(await scan())], []);
  });
}

/** A second endpoint whose blocks from 11 on are of a fork that has lost, with an event in 12. */
async function startLostFork(t, { proxy }, head) {
  const node = await startScriptedNode(t, { head, finalityLag: head - 10 });
  node.reorg(11);
  node.emit(12, [noteLog(99)]);
  const lost = await startProxy(t, node);
  return { lost, env: { RPC_URL: `${proxy.url},${lost.url}` } };
}

for (const head of [40, 5000]) {
  test(`an endpoint on a lost fork adds nothing below finalized block ${head}`, async (t) => {
    const board = await startBoard(t);
    const { node, proxy, app, note, expected, scan } = board;
    await scan();
    const { lost, env } = await startLostFork(t, board, 35);
    note(13);
    node.head = head;
    proxy.onCall("eth_getLogs", () => httpReply(502));
    lost.onCall("eth_getLogs", ({ params: [query] }) =>
      query.toBlock > 35 ? rpcError("block range is too wide") : undefined,
    );
    assert.deepEqual(textsOf((await app.run("relay once --json", env)).expect(EXIT.FAULT)), []);
    assert.ok(lost.callsOf("eth_getLogs").length > 0);
    proxy.heal();
    assert.deepEqual(await scan(env), expected);
  });
}

test("an endpoint on a lost fork does not halt the relay", async (t) => {
  const board = await startBoard(t, { head: 15 });
  const { proxy, app, note, expected, scan } = board;
  await scan();
  const { lost, env } = await startLostFork(t, board, 18);
  note(18);
  const unverified = [EXIT.FAULT, /cannot verify the checkpoint at block 15/];
  (await app.run("relay once", { RPC_URL: lost.url })).expect(...unverified);
  proxy.onCall("eth_getBlockByNumber", ({ params }) =>
    Number(params[0]) === 15 ? httpReply(502) : undefined,
  );
  (await app.run("relay once", env)).expect(...unverified);
  proxy.heal();
  assert.deepEqual(await scan(env), expected);
});

test("confirmations that one endpoint counts do not hold for another's fork", async (t) => {
  const board = await startBoard(t, { head: 12, env: { FINALITY: "2" } });
  const { proxy, app, note, expected, scan } = board;
  await scan();
  const { env } = await startLostFork(t, board, 13);
  note(12);
  board.node.head = 14;
  proxy.onCall("eth_getBlockByNumber", ({ params }) =>
    Number(params[0]) === 12 ? httpReply(502) : undefined,
  );
  assert.deepEqual(textsOf((await app.run("relay once --json", env)).expect(EXIT.FAULT)), []);
  proxy.heal();
  assert.deepEqual(await scan(env), expected);
});

test("a finalized head that is merely lower is waited out", async (t) => {
  const { node, app, note, scan } = await startBoard(t);
  await scan();
  node.finalityLag = 4;
  assert.deepEqual(await scan(), []);
  node.head = 7;
  (await app.run("relay once")).expect(EXIT.FAULT, /checkpoint at block 10/);
  node.finalityLag = 0;
  note(11);
  assert.deepEqual(await scan(), ["Note 1"]);
});

test("a chain that shares no block halts, and a rewind to its start reposts nothing", async (t) => {
  const { node, app, note } = await startBoard(t, { env: { FINALITY: "2" } });
  note(5, 1, { hash: toWord(1) });
  await app.succeed("relay once");
  node.reorg(0);
  node.emit(3, [noteLog(1)], { hash: toWord(1) });
  note(4);
  const id = haltId((await app.run("relay once")).expect(EXIT.OPERATOR, /no block back to 0/));
  (await app.run(`resolve halt ${id}`)).expect(EXIT.OPERATOR, /--from-block/);
  await app.succeed(`resolve halt ${id} --from-block 1`, { RPC_URL: undefined });
  assert.deepEqual(textsOf(await app.succeed("relay once --json")), ["Note 2"]);
});

test("a cursor of another chain or core is a halt", async (t) => {
  const { app, note, scan } = await startBoard(t, { env: ON_SQLITE });
  note(5);
  await scan();
  queryStore(app, "UPDATE relay_summary SET deployment = '1-0xdead'");
  const id = haltId((await app.run("relay once")).expect(EXIT.OPERATOR, /1-0xdead/));
  await app.succeed(`resolve halt ${id} --from-block 1`);
  note(11);
  assert.deepEqual(await scan(), ["Note 2"]);
});

test("old checkpoints are dropped", async (t) => {
  const { node, app, note, scan } = await startBoard(t, { env: { ...ON_SQLITE, FINALITY: "0" } });
  for (let round = 0; round < 5; round++) {
    note(node.head + 1);
    node.head += 3000;
    await scan();
  }
  const blocks = queryStore(app, "SELECT block FROM scan_checkpoint ORDER BY block");
  assert.equal(blocks, "9014\n12014\n12015\n15015\n");
});
