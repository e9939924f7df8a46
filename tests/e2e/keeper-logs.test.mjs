// Jobs that come from logs: `sets`, `on`, and children.
import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  decodeAbiParameters,
  encodeAbiParameters,
  hexToString,
  keccak256,
  toEventSelector,
  toHex,
} from "viem";
import { accounts } from "../support/accounts.mjs";
import { Contract } from "../support/contract.mjs";
import { startHinted } from "../support/hints.mjs";
import { assertMined, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startMonitored } from "../support/monitor.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { DROP, HANG, rpcError } from "../support/proxy.mjs";
import { compile, compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { startWorld } from "../support/world.mjs";

const { Bell } = compileFile("tests/contracts/Bell.sol");
const OTHER_WALLET = { KEEPER_PRIVATE_KEY: accounts.rival.key };
const ANSWER = { name: "answer", on: "job.Rang", call: "job.answer(id, log.data)" };
const GREET = { name: "greet", for_each: "club", every: "1d", call: "job.answer(item.id, 0x)" };
const CLUB = {
  add: { event: "job.Joined", key: "id" },
  update: { event: "job.Named", key: "id" },
  remove: { event: "job.Left", key: "id" },
};

async function start(t, profile, options) {
  const world = await startWorld(t, Bell, { per_block: 10, ...profile }, options);
  world.answered = async () =>
    (await world.job.events("Answered")).map(({ args }) => Number(args.id));
  return world;
}

const startOn = (t, keys, options) => start(t, { actions: [{ ...ANSWER, ...keys }] }, options);
const startClub = (t, keys) => start(t, { sets: { club: CLUB }, actions: [{ ...GREET, ...keys }] });

/** The names of the jobs that the keeper has stored. */
const jobsOf = async (app) =>
  (await app.succeed("jobs --json")).filter({ type: "job" }).map(({ job }) => job);

const peakMiB = ({ pid }) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

test("on: each log gets one call in the next block, from the head on", async (t) => {
  const world = await startOn(t);
  const { job, anvil, proxy } = world;
  await job.send("ring", [1, 1]);
  const keeper = await startKeeper(world);
  await keeper.step();
  const before = proxy.callsOf("eth_getLogs").length;
  await keeper.step(3);
  await job.submit("leave", [1]);
  await keeper.step();
  assert.equal(proxy.callsOf("eth_getLogs").length, before, "the bloom spares the query");

  await job.submit("ring", [2, 2]);
  await job.submit("ring", [2, 1]);
  await keeper.step();
  await anvil.mine();
  assert.deepEqual(await world.answered(), [2, 3, 2]);
  await keeper.step(3);
  await assertMined(anvil, ["call", "call", "call"]);
  assert.deepEqual(await jobsOf(world.app), []);
});

test("on: with a subscription, one request comes between a log and its call", async (t) => {
  const world = await startOn(t, { when: "not job.isBusy()" });
  const keeper = await startHinted(world);
  const race = async (first, count) => {
    await world.job.submit("ring", [first, count]);
    return keeper.race(count);
  };
  await race(0, 2); // It learns the tip and a gas limit.
  assert.deepEqual([await race(2, 1), await race(3, 3), await race(6, 1)], [1, 1, 1]);
  await keeper.step(2);
  assert.deepEqual(await world.answered(), [0, 1, 2, 3, 4, 5, 6]);
});

test("on: a subscription's logs are only hints", async (t) => {
  const world = await startOn(t, { call: "job.answer(id, bytes(note))" });
  const keeper = await startHinted(world);
  const withId = (log, id) => ({ ...log, topics: [log.topics[0], toHex(id, { size: 32 })] });
  const edits = [
    () => [],
    ([, second]) => [second],
    (logs) => [...logs, ...logs],
    (logs) => logs.map((log) => withId(log, 99)),
    (logs) => logs.map((log) => ({ ...log, data: "0x" })),
    (logs) => logs.map((log) => ({ ...log, removed: true })),
    (logs) => [
      { topics: 7 },
      { ...withId(logs[0], 98), transactionHash: keccak256("0x") },
      ...logs,
    ],
  ];
  for (const [index, edit] of edits.entries()) {
    await world.job.submit("ring", [2 * index, 2]);
    await keeper.race(2, edit);
  }
  await keeper.step(3);
  assert.deepEqual(await world.answered(), [...Array(2 * edits.length).keys()]);
  assert.equal(world.proxy.sent.length, 2 * edits.length);
});

test("on: a flood of false hints leaves nothing in memory", async (t) => {
  const world = await startOn(t, { when: "id < 100" });
  const keeper = await startHinted(world);
  // Blocks without a bloom cannot rule the hints out.
  const data = encodeAbiParameters([{ type: "string" }], ["x".repeat(8000)]);
  const topics = [toEventSelector("Rang(uint256,string)"), toHex(100, { size: 32 })];
  const hint = (head, index) => ({
    ...{ address: world.job.address, topics, data, blockHash: head.hash, blockNumber: head.number },
    ...{ transactionHash: head.hash, transactionIndex: "0x0", logIndex: toHex(index) },
  });
  world.proxy.notify = (head) => [
    ...Array.from({ length: 100 }, (_, index) => hint(head, index)),
    { ...head, logsBloom: undefined },
  ];
  await keeper.step(5);
  const before = peakMiB(keeper);
  await keeper.step(40);
  const growth = peakMiB(keeper) - before;
  // A sanitizer holds on to freed memory.
  if (!process.env.KEEPWATCH) assert.ok(growth < 30, `it grew by ${growth} MiB`);
  assert.equal(world.proxy.sent.length, 0);
});

for (const [how, refusal, text] of [
  ["refuses", rpcError("logs are not offered"), /refuses a subscription to logs/],
  ["hangs up on", DROP, /polling meanwhile[^]*subscribed to new heads/],
])
  test(`on: a node that ${how} a subscription to logs costs one request more`, async (t) => {
    const world = await startOn(t);
    world.proxy.subscribe = ({ params }) => (params[0] === "logs" ? refusal : undefined);
    const keeper = await startHinted(world, text);
    for (const id of [1, 2]) {
      await world.job.submit("ring", [id, 1]);
      const requests = await keeper.race(0);
      if (id > 1) assert.equal(requests, 2);
    }
    const subscriptions = world.proxy.callsOf("eth_subscribe");
    assert.equal(subscriptions.filter(({ params }) => params[0] === "logs").length, 1);
  });

test("on: a log that has waited for its confirmations needs one request", async (t) => {
  const world = await startOn(t, { confirmations: 1 });
  const keeper = await startHinted(world, /subscribed to new heads/);
  for (const id of [1, 2]) {
    await world.job.submit("ring", [id, 1]);
    await keeper.step();
    const requests = await keeper.race(0);
    if (id > 1) assert.equal(requests, 1);
  }
});

test("on: a log that is declined or refused is done with, also after a restart", async (t) => {
  const world = await startOn(t, { when: "id != 1 or not job.isBusy()", expected: ["Busy"] });
  await world.once();
  await world.job.send("setBusy", [true]);
  await world.job.send("ring", [1, 2]);
  await world.once();
  await world.job.send("setBusy", [false]);
  await world.job.send("ring", [3, 1]);
  await world.once();
  assert.deepEqual(await world.answered(), [3]);
});

test("on: a log that stays undone turns overdue, and is served in the end", async (t) => {
  const world = await startOn(t, { overdue: "1s" });
  await world.once();
  await world.job.send("setBusy", [true]);
  await world.job.send("ring", [1, 1]);
  const keeper = await startMonitored(world.app, "keeper");
  await keeper.untilHealth(503, /answer\[0x.*overdue/);
  await world.job.send("setBusy", [false]);
  await keeper.untilHealth(200);
  assert.deepEqual(await world.answered(), [1]);
});

test("on: confirmations delay the call, and a log that a reorg takes away gets none", async (t) => {
  const world = await startOn(t, { confirmations: 2 });
  const keeper = await startKeeper(world);
  await world.job.send("ring", [1, 1]);
  await keeper.catchUp();
  await world.anvil.rpc("anvil_reorg", 1, []);
  await world.job.send("ring", [2, 1]);
  await keeper.step(2);
  assert.deepEqual(await world.answered(), []);
  await keeper.step();
  assert.deepEqual(await world.answered(), [2]);
  await keeper.step(2);
  await assertMined(world.anvil, ["call"]);
});

test("on: a log that a reorg moves is the same log", async (t) => {
  const world = await startOn(t, {}, { node: { slotsInAnEpoch: 32 } });
  const { anvil, job } = world;
  const keeper = await startKeeper(world);
  const { transactionHash } = await job.send("ring", [1, 1]);
  const ring = await anvil.rpc("eth_getRawTransactionByHash", transactionHash);
  await keeper.catchUp();
  await keeper.step();
  const [{ hash }] = await assertMined(anvil, ["call"]);
  const call = await anvil.rpc("eth_getRawTransactionByHash", hash);
  await keeper.step();
  await anvil.rpc("anvil_reorg", 3, [
    [call, 0],
    [ring, 2],
  ]);
  await keeper.step(5);
  assert.equal((await job.events("Rang")).length, 1);
  await assertMined(anvil, ["call"]);

  // And where the reorg takes only the call, the log is served again.
  await job.send("ring", [2, 1]);
  await keeper.catchUp();
  await keeper.step(2);
  await anvil.rpc("anvil_reorg", 2, []);
  await keeper.stepUntil(async () => (await world.answered()).length === 2);
  await keeper.step(3);
  assert.deepEqual(await world.answered(), [1, 2]);
});

test("on: two wallets never serve one log, and one takes over from the other", async (t) => {
  const world = await startOn(t);
  const first = await startKeeper(world);
  const second = await startKeeper(world, OTHER_WALLET);
  await world.job.send("ring", [1, 1]);
  assert.match(verdict(await second.catchUp(), "answer").reason, /serves its logs/);
  await first.catchUp();
  await first.kill();
  await world.job.send("ring", [2, 1]);
  await second.step(4);
  assert.deepEqual(await world.answered(), [1, 2]);
  await second.kill();
  await world.job.send("ring", [3, 1]);
  await (await startKeeper(world)).step(4);
  assert.deepEqual(await world.answered(), [1, 2, 3]);
});

test("on: a renamed or edited action keeps its waiting, pending and served logs", async (t) => {
  const world = await startOn(t, { confirmations: 1 }, { node: { slotsInAnEpoch: 32 } });
  const { anvil, app, job, answered } = world;
  const change = async (...actions) => {
    world.writeProfile({ per_block: 10, actions: actions.map((keys) => ({ ...ANSWER, ...keys })) });
    await app.succeed("accept");
  };
  const keeper = await startKeeper(world);
  for (const id of [1, 2, 3]) {
    await job.submit("ring", [id, 1]);
    await keeper.step();
  }
  await keeper.kill();
  assert.deepEqual(await answered(), [1]);
  await change({ name: "reply" });
  const renamed = await startKeeper(world);
  await renamed.step(2);
  await renamed.kill();
  await assertMined(anvil, ["call", "call", "call"]);

  await anvil.automine(true);
  await job.send("ring", [4, 1]);
  const edited = { name: "reply", call: "job.answer(id + 10, 0x)" };
  await change(edited);
  await world.once();
  await job.send("ring", [5, 1]);
  await change({ call: "job.answer(id + 20, 0x)" }, edited);
  await world.once();
  await job.send("ring", [6, 1]);
  await world.once();
  assert.deepEqual(await answered(), [1, 2, 3, 14, 15, 26, 16]);
});

for (const [whose, env] of [
  ["a removed action", {}],
  ["a dry run's draft", { DRY_RUN: "true" }],
])
  test(`on: an action keeps its place when it takes the call of ${whose}`, async (t) => {
    const world = await startOn(t);
    const { app, job, once } = world;
    const call = "job.answer(id + 10, 0x)";
    const change = async (...actions) => {
      world.writeProfile({ per_block: 10, actions });
      await app.succeed("accept");
    };
    await change(ANSWER, { ...ANSWER, name: "draft", call });
    await app.succeed("keeper once", env);
    await change(ANSWER);
    await once();
    await job.send("ring", [1, 1]);
    await change({ ...ANSWER, call });
    await once();
    assert.deepEqual(await world.answered(), [11]);
  });

test("on: an edited action keeps its place when a new one has its earlier call", async (t) => {
  const world = await startOn(t);
  const adding = (n) => `job.answer(id + ${n}, 0x)`;
  const serve = async (...actions) => {
    world.writeProfile({ per_block: 10, actions: actions.map((keys) => ({ ...ANSWER, ...keys })) });
    await world.app.succeed("accept");
    await world.once();
  };
  await world.once();
  await serve({ call: adding(10) });
  await world.job.send("ring", [1, 1]);
  await serve({ call: adding(20) }, { name: "again" });
  assert.deepEqual(await world.answered(), [21]);
});

test("on: two actions with one call are renamed at once, and each keeps its logs", async (t) => {
  const actionsOf = (first, second) => [
    { ...ANSWER, name: first, when: "id < 10", confirmations: 1 },
    { ...ANSWER, name: second, when: "id >= 10" },
  ];
  const world = await start(t, { actions: actionsOf("small", "large") });
  await world.once();
  await world.job.send("ring", [1, 1]);
  await world.once();
  world.writeProfile({ per_block: 10, actions: actionsOf("low", "high") });
  await world.app.succeed("accept");
  await world.anvil.mine();
  await world.once();
  assert.deepEqual(await world.answered(), [1]);
});

test("on: why finds a job by its transaction's hash, or by the start of that", async (t) => {
  const { app, job, once } = await startOn(t);
  await once();
  const single = (await job.send("ring", [1, 1])).transactionHash;
  const double = (await job.send("ring", [2, 2])).transactionHash;
  await once();
  for (const typed of [single, single.slice(0, 10).toUpperCase()])
    assert.ok((await app.succeed(`why answer ${typed}`)).stdout.includes(`${single}:`), typed);
  (await app.run(`why answer ${double}`)).expect(EXIT.USAGE, /may mean answer\S+ or answer\S+$/m);
  (await app.run("why answer 0x")).expect(EXIT.USAGE, /has no job/);
});

/** Backs the store up, lets two logs be served, and puts the backup in place. A third log waits. */
async function restoreAfterCalls(t, { callsFirst, laterWallet }) {
  const world = await startOn(t, {}, { env: ON_SQLITE });
  const { app, job, once } = world;
  await once();
  await job.send("ring", [0, callsFirst]);
  await once();
  await app.succeed("backup copy");
  Object.assign(app.env, laterWallet);
  for (const id of [1, 2]) {
    await job.send("ring", [id, 1]);
    await once();
  }
  await job.send("ring", [3, 1]);
  const files = readdirSync(app.stateDir, { recursive: true }).map((it) => join(app.stateDir, it));
  const store = files.find((path) => path.endsWith(".sqlite"));
  files.filter((path) => path.startsWith(store)).forEach((path) => rmSync(path));
  copyFileSync(join(app.dir, "copy"), store);
  return world;
}

for (const callsFirst of [0, 1])
  test(`on: a backup from after ${callsFirst} calls serves no log again`, async (t) => {
    const { app, answered } = await restoreAfterCalls(t, { callsFirst });
    const keeper = app.start("keeper run --json");
    const [, id] = await keeper.waitForText(/halted \(foreign_nonce\).*resolve halt (\d+)/);
    const refusal = await app.run(`resolve halt ${id}`);
    refusal.expect(EXIT.OPERATOR, /may have had calls that this store does not know/);
    (await app.run(`resolve halt ${id} --from-block 999`)).expect(EXIT.USAGE, /future blocks/);
    const [advice] = refusal.stderr.match(/--from-block \d+/);
    assert.match((await app.succeed(`resolve halt ${id} ${advice}`)).stdout, /count as served/);
    await until(async () => (await answered()).includes(3));
    assert.deepEqual((await answered()).slice(callsFirst), [1, 2, 3]);
  });

test("on: nor does a backup under a new wallet", async (t) => {
  const { anvil, app, job, answered } = await restoreAfterCalls(t, { callsFirst: 1 });
  const keeper = app.start("keeper run --json", OTHER_WALLET);
  const [, id] = await keeper.waitForText(/halted \(restored\).*resolve halt (\d+)/);
  (await app.run(`resolve halt ${id}`)).expect(EXIT.OPERATOR, /add --from-block/);
  await app.succeed(`resolve halt ${id} --from-block ${await anvil.blockNumber()}`);
  await job.send("ring", [4, 1]);
  await until(async () => (await answered()).includes(4));
  assert.deepEqual(await answered(), [0, 1, 2, 3, 4]);
});

test("on: nor does a backup from before the key was rotated", async (t) => {
  const { app, once, answered } = await restoreAfterCalls(t, {
    callsFirst: 1,
    laterWallet: OTHER_WALLET,
  });
  const [, id] = (await app.run("keeper once")).stderr.match(/restored.*resolve halt (\d+)/);
  const [, block] = (await app.run(`resolve halt ${id}`)).stderr.match(/--from-block ([1-9]\d*)/);
  await app.succeed(`resolve halt ${id} --from-block ${block}`);
  await once();
  assert.deepEqual(await answered(), [0, 1, 2, 3]);
});

test("on: a transaction by hand costs no log its call, on PostgreSQL", async (t) => {
  const env = { DATABASE_URL: (await startPostgres(t)).createDatabase() };
  const { anvil, app, job, once, answered } = await startOn(t, {}, { env });
  await once();
  await job.send("ring", [1, 1]);
  const { address } = accounts.keeper;
  await anvil.rpc("eth_sendTransaction", { from: address, to: address });
  await until(async () => (await anvil.mined(address)).length);
  const [, id] = (await app.run("keeper once")).stderr.match(/resolve halt (\d+)/);
  await app.succeed(`resolve halt ${id} --from-block 0`);
  await once();
  assert.deepEqual(await answered(), [1]);
});

test("on: a standby sends the call that its leader signed, and serves the next log", async (t) => {
  const env = { DATABASE_URL: (await startPostgres(t)).createDatabase() };
  const { app, job, anvil, proxy, answered } = await startOn(t, {}, { env });
  const leader = app.start("keeper run --json");
  await leader.waitFor({ type: "decision" });
  app.start("keeper run --json");
  const sending = proxy.onNextCall("eth_sendRawTransaction", () => HANG);
  await job.send("ring", [1, 1]);
  await sending;
  await leader.kill();
  await job.send("ring", [2, 1]);
  await until(async () => (await anvil.mine(), (await answered()).length >= 2));
  assert.deepEqual(await answered(), [1, 2]);
  await assertMined(anvil, ["call", "call"]);
});

test("on: a node that takes no block hash, and a burst past the limit", async (t) => {
  const world = await startOn(t, { when: "id == 10400" });
  world.proxy.onCall("eth_getLogs", ({ params }) =>
    params[0].blockHash ? rpcError("invalid params", -32602) : undefined,
  );
  const keeper = await startKeeper(world);
  await world.job.send("ring", [0, 5200], { gas: 29_000_000 });
  await keeper.catchUp();
  await world.job.send("ring", [5200, 5201], { gas: 29_000_000 });
  await keeper.stepUntil(async () => (await world.answered()).length);
  assert.deepEqual(await world.answered(), [10400]);
});

test("accept exercises logs and sets, binds them, and a dry run shows them", async (t) => {
  const profile = { sets: { club: CLUB }, actions: [ANSWER, GREET] };
  const { app, job, once, writeProfile, answered } = await start(t, profile);
  const dry = async () => (await once({ DRY_RUN: "true" })).find({ type: "decision" });
  await dry();
  await job.send("ring", [1, 1]);
  await job.send("join", [7, 1, 1]);
  const { stdout } = await app.succeed("accept");
  assert.match(stdout, /answer\[0x.*simulates/);
  assert.match(stdout, /greet\[7\].*simulates/);
  const shown = await dry();
  assert.equal(shown.outcome, "would_send");
  assert.match(JSON.stringify(shown), /answer\[0x.*greet\[7\]/);
  assert.deepEqual(await answered(), []);
  writeProfile({ ...profile, sets: { club: { add: CLUB.add } } });
  (await app.run("keeper once")).expect(EXIT.OPERATOR, /not accepted/);
});

test("a replay and a past block meet each log once, and the set as it was", async (t) => {
  const profile = { sets: { club: CLUB }, actions: [ANSWER, GREET] };
  const { app, job, anvil } = await start(t, profile, { accept: false });
  const blockOf = async (...call) => Number((await job.send(...call)).blockNumber);
  await job.send("join", [1, 1, 1]);
  await job.send("ring", [0, 1]);
  const rings = [await blockOf("ring", [1, 1]), await blockOf("ring", [2, 2])];
  const joined = await blockOf("join", [2, 1, 1]);
  await anvil.mine(40);
  rings.push(await blockOf("ring", [4, 1]));
  await job.send("leave", [1]);
  await anvil.mine(40);
  const range = `${rings[0]}..${await anvil.blockNumber()}`;

  const run = await app.succeed(`keeper replay ${range} --json`);
  const due = (action) =>
    run.filter({ type: "change", state: "due", action }).map(({ block }) => block);
  assert.deepEqual(due("answer"), [rings[0], rings[1], rings[1], rings[2]]);
  assert.deepEqual(due("greet"), [rings[0], joined]);
  const sparse = await app.succeed(`keeper replay ${range} --step 35 --json`);
  assert.equal(sparse.filter({ type: "change", state: "due", action: "answer" }).length, 4);
  const past = await app.succeed(`keeper once --block ${rings[0]} --json`);
  const shown = JSON.stringify(past.find({ type: "decision" }));
  assert.match(shown, /answer\[0x.*greet\[1\]/);
  assert.doesNotMatch(shown, /greet\[2\]/);
});

test("accept gives a last run to the jobs of a set", async (t) => {
  const world = await startClub(t);
  await world.job.send("join", [1, 2, 1]);
  const { stdout } = await world.app.succeed("accept --last-run greet[1]=3h");
  assert.match(stdout, /Last run +greet\[1\][^]*jobs of greet come from logs/);
  await world.once();
  assert.deepEqual(await world.answered(), [2]);
});

test("a set and the place among the logs move to PostgreSQL", async (t) => {
  const moved = { DATABASE_URL: (await startPostgres(t)).createDatabase() };
  const actions = [ANSWER, { ...GREET, when: "item.weight > 1" }];
  const world = await start(t, { sets: { club: CLUB }, actions }, { env: ON_SQLITE });
  const { app, job, anvil, proxy, once } = world;
  await job.send("join", [1, 2, 1]);
  await anvil.mine(200);
  await once();
  await job.send("ring", [7, 1]);
  await once();
  await job.send("ring", [8, 1]);
  await app.succeed("move", moved);

  const asked = proxy.callsOf("eth_getLogs").length;
  await once(moved);
  await once(moved);
  assert.deepEqual(await world.answered(), [7, 8]);
  const jobs = await app.succeed("jobs greet --json", moved);
  assert.equal(jobs.filter({ type: "job" }).length, 2);
  const firsts = proxy.callsOf("eth_getLogs").map(({ params }) => Number(params[0].fromBlock));
  assert.ok(!firsts.slice(asked).includes(job.deployBlock), "the set is not read anew");
});

test("sets: items are added, updated, removed, and restored by a reorg", async (t) => {
  const call = "job.answer(item.id, encode(item.name | default('nameless')))";
  const world = await startClub(t, { call, when: "not job.isBusy()" });
  const { job, anvil, app } = world;
  await job.send("setBusy", [true]);
  await job.send("join", [1, 3, 5]);
  await job.send("name", [1, "one; [two],"]);
  await job.send("name", [9, "no member"]);
  let keeper = await startKeeper(world);
  await job.submit("leave", [1]);
  await job.submit("name", [2, "undone"]);
  await job.submit("join", [4, 1, 5]);
  await keeper.step();
  assert.deepEqual(await jobsOf(app), ["greet[2]", "greet[3]", "greet[4]"]);
  await keeper.step();
  await keeper.kill();
  await anvil.rpc("anvil_reorg", 2, []);

  keeper = await startKeeper(world);
  await job.submit("leave", [3]);
  await job.submit("setBusy", [false]);
  await keeper.step(3);
  const greeted = (await job.events("Answered")).map(({ args }) => [
    args.id,
    hexToString(`0x${args.extra.slice(130)}`).replaceAll("\0", ""),
  ]);
  assert.deepEqual(greeted, [
    [1n, "one; [two],"],
    [2n, "nameless"],
  ]);
});

test("sets: a collected field has each log once, through kills and a reorg", async (t) => {
  const sets = { club: { ...CLUB, collect: ["weight"] } };
  const call = "job.answer(item.id, encode(item.weight))";
  const world = await start(t, { sets, actions: [{ ...GREET, call, when: "not job.isBusy()" }] });
  const { anvil, app, job } = world;
  await job.send("setBusy", [true]);
  await job.send("join", [1, 2, 10]);
  let keeper = await startKeeper(world);
  await job.submit("leave", [2]);
  await job.submit("join", [1, 2, 20]);
  await job.submit("name", [1, "one"]);
  await keeper.step(2);
  await job.submit("join", [1, 2, 99]);
  await keeper.step();
  await keeper.kill();
  await anvil.rpc("anvil_reorg", 1, []);
  keeper = await startKeeper(world);
  await job.submit("join", [1, 2, 30]);
  await job.submit("setBusy", [false]);
  await keeper.step(3);
  const lists = async () =>
    (await job.events("Answered")).map(
      ({ args }) => decodeAbiParameters([{ type: "uint256[]" }], args.extra)[0],
    );
  assert.deepEqual((await lists()).sort(), [
    [10n, 20n, 30n],
    [20n, 30n],
  ]);

  for (let i = 0; i < 256; i++) await job.submit("join", [3, 2, i], { gas: 60_000 });
  await job.submit("join", [4, 1, 1], { gas: 60_000 });
  await keeper.step(3);
  assert.deepEqual(
    (await lists()).slice(2).map(({ length }) => length),
    [256],
  );
  const jobs = await app.succeed("jobs --json");
  assert.match(jobs.find({ job: "greet[4]" }).reason, /too many have for `collect`/);
});

test("sets: long collected lists take memory in proportion", async (t) => {
  if (process.env.KEEPWATCH) return t.skip("a sanitizer's build takes many times the memory");
  const { Job } = compile(`contract Job {
    event Said(uint256 id, bytes text);
    function say(uint256 id) external {
      bytes memory text = new bytes(400);
      for (uint256 i = 0; i < 250; i++) emit Said(id, text);
    }
    function hear(uint256 count) external {}
  }`);
  const world = await startWorld(t, Job, {
    sets: { talks: { add: { event: "job.Said", key: "id" }, collect: ["text"] } },
    actions: [{ name: "hear", for_each: "talks", when: "false", call: "job.hear(item.id)" }],
  });
  const keeper = await startKeeper(world);
  const before = peakMiB(keeper);
  for (let id = 0; id < 9; id++) await world.job.submit("say", [id], { gas: 3e6 });
  await until(async () => (await keeper.step()) && (await jobsOf(world.app)).length === 9);
  assert.ok(peakMiB(keeper) - before < 100, `it grew by ${peakMiB(keeper) - before} MiB`);
});

test("sets: a key of any length fits PostgreSQL", async (t) => {
  const env = { DATABASE_URL: (await startPostgres(t)).createDatabase() };
  const sets = { club: { add: { event: "job.Named", key: "name" } } };
  const world = await start(t, { sets, actions: [GREET] }, { env });
  const long = Array.from({ length: 100 }, (_, i) => keccak256(toHex(i))).join("");
  await world.job.send("name", [1, long]);
  await world.job.send("name", [2, long]);
  await world.job.send("name", [3, `${long}!`]);
  await world.once();
  assert.deepEqual(await world.answered(), [2, 3]);
});

test("sets: a changed definition is read anew", async (t) => {
  const world = await startClub(t, { when: "false" });
  await world.job.send("join", [1, 1, 5]);
  await world.job.send("join", [2, 1, 50]);
  await world.once();
  assert.deepEqual(await jobsOf(world.app), ["greet[1]", "greet[2]"]);
  const club = { add: { ...CLUB.add, when: "weight > 10" } };
  world.writeProfile({ sets: { club }, actions: [GREET] });
  await world.app.succeed("accept");
  await world.once();
  assert.deepEqual(await world.answered(), [2]);
});

test("sets: a long catch-up stops no other job, and fails health once overdue", async (t) => {
  const actions = [{ ...GREET, overdue: "1s" }, ANSWER];
  const world = await start(t, { sets: { club: CLUB }, actions });
  const { job, anvil, proxy } = world;
  await job.send("join", [1, 2, 5]);
  await job.send("leave", [1]);
  await anvil.mine(1050);
  let resolve;
  const promise = new Promise((done) => (resolve = done));
  proxy.onCall("eth_getLogs", ({ params }) =>
    params[0].topics[0].length === 3 ? promise : undefined,
  );
  const keeper = await startMonitored(world.app, "keeper");
  await keeper.untilHealth(503, /greet is overdue.*club is catching up: block \d+ of/);
  await job.send("ring", [9, 1]);
  await until(async () => (await world.answered()).length);
  assert.deepEqual(await world.answered(), [9]);
  resolve();
  await keeper.untilHealth(200);
  await until(async () => (await world.answered()).length > 1);
  assert.deepEqual(await world.answered(), [9, 2]);
});

test("sets: old history is read through a kill and a failing node", async (t) => {
  const world = await startClub(t, { when: "false" });
  const { anvil, app, job, proxy } = world;
  await job.send("join", [1, 3, 1]);
  await anvil.mine(300);
  await job.send("leave", [1]);
  const left = await anvil.blockNumber();
  await anvil.mine(300);
  await job.send("join", [4, 1, 1]);
  await anvil.mine(4200); // No reorg reaches further back than 4,096 blocks.
  await job.send("leave", [2]);
  let trouble = HANG;
  const asked = [];
  proxy.onCall("eth_getLogs", ({ params: [{ fromBlock, toBlock }] }) => {
    if (toBlock - fromBlock >= 100) return rpcError("block range is too wide");
    asked.push(Number(fromBlock));
    return fromBlock > left + 100 ? trouble : undefined;
  });
  const keeper = app.start("keeper run --json");
  await until(() => asked.some((block) => block > left + 100));
  await keeper.kill();
  trouble = rpcError("internal error");
  await app.run("keeper once");
  trouble = undefined;
  asked.length = 0;
  await world.once();
  assert.deepEqual(await jobsOf(app), ["greet[3]", "greet[4]"]);
  assert.ok(Math.min(...asked) > job.deployBlock, "what was read before the failure is kept");
});

test("sets: many of them catch up on the threads of one", async (t) => {
  const names = Array.from({ length: 12 }, (_, i) => `club${i}`);
  const greet = (name, i) => ({ ...GREET, name, for_each: name, call: `job.answer(${i}, 0x)` });
  const sets = Object.fromEntries(names.map((name) => [name, CLUB]));
  const world = await start(t, { sets, actions: names.map(greet) });
  await world.job.send("join", [1, 1, 1]);
  await world.anvil.mine(1050);
  const keeper = world.app.start("keeper run --json");
  let most = 0;
  world.proxy.onCall("eth_getLogs", ({ params: [{ fromBlock, toBlock }] }) => {
    most = Math.max(most, readdirSync(`/proc/${keeper.pid}/task`).length);
    return toBlock - fromBlock >= 25 ? rpcError("block range is too wide") : { result: [] };
  });
  const isBehind = ({ reason }) => /catching up/.test(reason);
  await keeper.waitFor(({ type, actions }) => type === "decision" && !actions.some(isBehind));
  assert.ok(most > 4 && most < 56, `${most} threads`);
});

test("children are served as a set and by their logs, once that is accepted", async (t) => {
  const { Tower } = compile(`import "tests/contracts/Bell.sol";
    contract Tower { event Cast(address bell); function cast() external { emit Cast(address(new Bell())); } }`);
  const children = { bell: { abi: "bell.json", found: { event: "job.Cast", address: "bell" } } };
  const greet = { ...GREET, for_each: "bell", call: "bell(item).answer(0, 0x)" };
  const answer = { ...ANSWER, on: "bell.Rang", call: "bell.answer(id, 0x)" };
  const world = await startWorld(t, Tower, {}, { accept: false });
  const { app, job, anvil } = world;
  app.write("bell.json", Bell.abi);
  world.writeProfile({ children, actions: [answer] });
  await app.succeed("accept");
  world.writeProfile({ children, actions: [answer, greet] });
  await job.send("cast");
  const keeper = await startKeeper(world);
  assert.match(verdict(await keeper.step(), "greet").reason, /children are not accepted/);
  await app.succeed("accept");
  await job.send("cast");
  const casts = await job.events("Cast");
  const bells = casts.map(({ args }) => new Contract(anvil, Bell.abi, args.bell));
  await keeper.step(3);
  await bells[1].send("ring", [5, 1]);
  await keeper.step(4);
  const ids = async (bell) => (await bell.events("Answered")).map(({ args }) => args.id);
  assert.deepEqual(await Promise.all(bells.map(ids)), [[0n], [0n, 5n]]);
});

test("mistakes in sets and `on` are named", async (t) => {
  const { app, writeProfile } = await start(t, {}, { accept: false });
  const club = (add) => ({ sets: { club: { add: { ...CLUB.add, ...add } } } });
  for (const [profile, message] of [
    [club({ when: "job.isBusy()" }), /from its logs alone/],
    [{ sets: { club: { ...CLUB, collect: "wieght" } } }, /no field wieght.*weight/],
    [club({ event: "job.Joind" }), /no event Joind.*Joined/],
    [{ sets: { club: { ...CLUB, remove: { event: "job.Named", key: "name" } } } }, /a number/],
    [{ actions: [{ ...ANSWER, every: "1h" }] }, /takes no `every`/],
    [{ actions: [{ ...ANSWER, on: ["job.Rang", "job.Left"] }] }, /an action of its own/],
    [{ actions: [{ ...ANSWER, confirmations: -1 }] }, /confirmations: expected/],
    [{ actions: [{ name: "a", on: "job.Rang", to: "job", data: "log.data" }] }, /selectors/],
    [{ actions: [{ ...ANSWER, on: { address: "job", topics: ["0x01"] } }] }, /event's hash/],
  ]) {
    writeProfile(profile);
    (await app.run("accept")).expect(EXIT.USAGE, message);
  }
  app.write("profile.yaml", "actions:\n  - name: a\n    cron: */5 * * * *\n");
  (await app.run("accept")).expect(EXIT.USAGE, /put the five fields in quotes/);
});
