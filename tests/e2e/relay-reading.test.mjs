// What the relay makes of a node's logs: odd, late, wrong or very many.
import assert from "node:assert/strict";
import { test } from "node:test";
import { BOARD, noteLog, postsOf, startBoard, textsOf } from "../support/board.mjs";
import { startJob } from "../support/job.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { toAddress, toWord } from "../support/scripted-node.mjs";

const rewriteLogs = (proxy, rewrite) =>
  proxy.onCall("eth_getLogs", async (call, forward) => ({
    result: rewrite((await forward()).result),
  }));

test("only final blocks are read, and a second run repeats nothing", async (t) => {
  const { node, app, note, scan } = await startBoard(t);
  const [key] = note(5);
  note(9);
  node.finalityLag = 2;
  assert.deepEqual(postsOf(await app.succeed("relay once --json")), [
    { type: "post", key, block: 5, event: "Noted", text: "Note 1" },
  ]);
  assert.deepEqual(await scan(), []);
  node.head++;
  assert.match((await app.succeed("relay once")).stdout, /block 9 +Noted.*\n +Note 2\n/);
  const cursor = (await app.succeed("status --json")).find({ type: "cursor" });
  assert.deepEqual([cursor.block, cursor.hash, cursor.posts], [9, node.blockHash(9), 2]);
});

test("a backend that lacks the newest blocks cannot move the cursor past an event", async (t) => {
  const { node, proxy, app, note, expected, scan } = await startBoard(t);
  await scan();
  note(15);
  node.head = 20;
  proxy.onRequest(({ calls }) => {
    if (!calls.some((call) => call.method === "eth_getLogs")) return;
    node.head = 12;
    const replies = calls.map((call) => ({ jsonrpc: "2.0", id: call.id, ...node.answer(call) }));
    node.head = 20;
    return replies;
  });
  assert.deepEqual(textsOf((await app.run("relay once --json")).expect(EXIT.FAULT)), []);
  proxy.heal();
  assert.deepEqual(await scan(), expected);
});

test("an empty reply is overruled by the bloom and receipts of a real node", async (t) => {
  const env = { DRY_RUN: "true", FINALITY: "0" };
  const { anvil, job, proxy, app } = await startJob(t, { due: 1, accept: false, env });
  const { transactionHash } = await job.send("work");
  await anvil.mine(5);
  proxy.onCall("eth_getLogs", () => ({ result: [] }));
  const keys = postsOf(await app.succeed("relay once --json")).map((post) => post.key);
  assert.deepEqual(keys, [`${transactionHash}:0`]);
});

test("logs that count within their transaction, reversed and doubled, come in order", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t);
  note(5, 1, { hash: toWord(9) });
  note(5, 1, { hash: toWord(8) });
  rewriteLogs(proxy, (logs) =>
    [...logs, ...logs.slice(0, 1)].reverse().map((log) => ({ ...log, logIndex: "0x0" })),
  );
  assert.deepEqual(await scan(), expected);
});

test("logs whose transactions all have index 0 come in the order of their own", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t);
  note(5, 1, { hash: toWord(9) });
  note(5, 1, { hash: toWord(8) });
  rewriteLogs(proxy, (logs) => logs.map((log) => ({ ...log, transactionIndex: "0x0" })));
  assert.deepEqual(await scan(), expected);
});

test("logs that were not asked for, or are marked as removed, are not announced", async (t) => {
  const { node, proxy, note, expected, scan } = await startBoard(t);
  note(5);
  const [model] = node.eth_getLogs({ fromBlock: 5, toBlock: 5 });
  const stray = (id, fields) => ({
    ...model,
    ...noteLog(id),
    transactionHash: toWord(id),
    ...fields,
  });
  rewriteLogs(proxy, (logs) => [
    stray(91, { blockNumber: "0x63" }),
    stray(92, { address: toAddress(7) }),
    stray(93, { topics: [] }),
    stray(94, { removed: true }),
    ...logs,
  ]);
  assert.deepEqual(await scan(), expected);
});

test("a log of another layout is recorded and counted, and the rest go on", async (t) => {
  const { node, app, note, expected } = await startBoard(t);
  const { topics } = noteLog(77);
  note(2);
  const odd = node.emit(3, [
    { address: BOARD, topics, data: "0x" },
    { address: BOARD, topics: [...topics, toWord(1)], data: toWord(1) },
  ]);
  note(4);
  const run = (await app.run("relay once --json")).expect(EXIT.DONE, /undecodable/);
  assert.deepEqual(textsOf(run), expected);
  assert.deepEqual(
    run.filter({ type: "undecodable" }).map((line) => line.key),
    odd,
  );
  assert.match((await app.succeed("status")).stdout, new RegExp(`Undecodable +2; .*${odd[1]}`));
});

test("history that turns dense, with one huge block, is read whole and in order", async (t) => {
  const { node, note, expected, scan } = await startBoard(t, { head: 400_000 });
  note(77);
  for (let block = 300_000; block < 300_030; block++) note(block, 100);
  note(300_050, 5000);
  note(node.head);
  assert.deepEqual(await scan(), expected);
});

test("a backfill that is killed again and again stores every event once", async (t) => {
  const { proxy, app, note, expected } = await startBoard(t);
  for (let block = 1; block < 300; block++) note(block);
  proxy.onCall("eth_getLogs", ({ params: [query] }) => {
    if (query.toBlock - query.fromBlock >= 8) return { error: { code: -1, message: "too wide" } };
  });
  const printed = [];
  for (let round = 0; round < 4; round++) {
    const run = app.start("relay once --json");
    await run.waitFor((line) => ["post", "scan"].includes(line.type));
    printed.push(...textsOf(await run.kill()));
  }
  printed.push(...textsOf(await app.succeed("relay once --json")));
  // A kill between a commit and its printing drops lines, but no post.
  assert.deepEqual(
    printed,
    expected.filter((text) => printed.includes(text)),
  );
  const cursor = (await app.succeed("status --json")).find({ type: "cursor" });
  assert.deepEqual([cursor.block, cursor.posts], [299, 299]);
});

test("a long backfill shows its progress and an estimate", async (t) => {
  const { proxy, app } = await startBoard(t, { head: 50_000_000 });
  proxy.delayMs = 100;
  proxy.onCall("eth_getLogs", ({ params: [query] }) => {
    if (query.toBlock - query.fromBlock >= 10_000) return { error: { code: -1, message: "no" } };
  });
  const run = app.start("relay run");
  await run.waitForText(/read block \d+ of 50000000 \(\d+%\), 0 posts, about .+ left/);
  (await run.stop()).expect(EXIT.DONE);
});
