// A job that stays undone makes health fail, and no job stops another.
import assert from "node:assert/strict";
import { test } from "node:test";
import { encodeFunctionData, parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startMonitored } from "../support/monitor.mjs";
import { rpcError } from "../support/proxy.mjs";
import { compileFile } from "../support/solc.mjs";
import { startWorld } from "../support/world.mjs";
import { viewsIn } from "../support/views.mjs";

const { Tasks } = compileFile("tests/contracts/Traps.sol");
const WALLET = accounts.keeper.address;
const SOON = { env: { OVERDUE_S: "1" } };
const HURRIED = { maxFeePerGas: 100n * GWEI, maxPriorityFeePerGas: GWEI };

const chore = (name, id, keys) => ({
  name,
  when: `job.due(${id})`,
  call: `job.finish(${id})`,
  ...keys,
});
const paid = (name, id, keys) =>
  chore(name, id, { call: `job.earn(${id})`, bounty: "result.paid", ...keys });

/** A world in which the tasks `due` are due. */
async function startTasks(t, profile, due, options) {
  const keys = Array.isArray(profile) ? { actions: profile } : profile;
  const world = await startWorld(t, Tasks, keys, options);
  for (const id of due) await world.job.send("setDue", [id, true]);
  return world;
}

async function mineAt(anvil, gwei) {
  await setBaseFee(anvil, gwei * GWEI);
  await anvil.mine();
}

test("a job that a fee limit holds back turns overdue, and stays so over a restart", async (t) => {
  const { anvil, app } = await startTasks(t, [chore("work", 1)], [1], SOON);
  for (let i = 0; i < 30; i++) await mineAt(anvil, 30n);
  const warning = (await app.succeed("accept --json")).find({ type: "warning" });
  assert.match(warning.detail, /MAX_UNPAID_FEE_GWEI/);

  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(503, /work is overdue.*held back.*MAX_UNPAID_FEE_GWEI/);
  const metrics = await keeper.metrics();
  assert.deepEqual([metrics.overdue_jobs, metrics['jobs{state="held back"}']], [1, 1]);
  assert.match((await app.run("status")).stdout, /work.*overdue.*MAX_UNPAID_FEE_GWEI/);
  await keeper.kill();
  (await app.run("keeper once")).expect(EXIT.FAULT, /work is overdue/);

  const again = await startMonitored(app, "keeper");
  await again.untilHealth(503, /overdue/);
  await mineAt(anvil, 1n);
  await again.untilHealth(200);
  await assertMined(anvil, ["call"]);
});

test("an action's own `overdue` counts, and an unprofitable job is never overdue", async (t) => {
  const actions = [
    chore("patient", 1, { overdue: "never" }),
    paid("dust", 2, { overdue: "1s" }),
    chore("urgent", 3, { overdue: "2s" }),
  ];
  const { anvil, app } = await startTasks(t, actions, [1, 2, 3]);
  await mineAt(anvil, 30n);
  const keeper = await startMonitored(app, "keeper", { MIN_PROFIT_ETH: "1" });
  assert.doesNotMatch(await keeper.untilHealth(503, /urgent is overdue/), /patient|dust/);
});

test("an empty wallet, and a simulation that always reverts, make health fail", async (t) => {
  const actions = [chore("work", 1), chore("broken", 2, { call: "job.work(3)" })];
  const { anvil, job, app } = await startTasks(t, actions, [1, 2], SOON);
  await job.send("setBroken", [3, true]);
  await anvil.rpc("anvil_setBalance", WALLET, "0x0");
  (await app.run("keeper once", { ACTIONS: "work" })).expect(EXIT.FAULT, /fund it/);
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(503, /work is overdue.*fund it/);
  await keeper.untilHealth(503, /broken is overdue.*Stale/);
});

test("a paid job is not excused for its profit while the wallet is empty", async (t) => {
  const { anvil, app } = await startTasks(t, [paid("work", 1)], [1], SOON);
  await anvil.rpc("anvil_setBalance", WALLET, "0x0");
  const keeper = await startMonitored(app, "keeper", { MIN_PROFIT_ETH: "1" });
  await keeper.untilHealth(503, /work is overdue/);
});

test("a job behind one that is always due is overdue, and names it", async (t) => {
  const actions = [
    { name: "greedy", call: "job.work(1)" },
    { name: "daily", every: "1d", call: "job.work(2)" },
  ];
  const { app } = await startTasks(t, actions, [], SOON);
  const keeper = await startMonitored(app, "keeper", { MAX_DAILY_SPEND_ETH: "100" });
  const health = await keeper.untilHealth(503, /daily is overdue.*behind greedy/);
  assert.doesNotMatch(health, /greedy is overdue/);
  assert.ok((await keeper.metrics())['action_wait_seconds{action="daily"}'] > 0);
});

test("a job of a list is overdue by itself, while its siblings run", async (t) => {
  const actions = [{ name: "work", for_each: "range(3)", call: "job.work(item)" }];
  const { job, app } = await startTasks(t, actions, [], SOON);
  await job.send("setWeight", [1, 20]);
  const keeper = await startMonitored(app, "keeper", {
    MAX_GAS: "200000",
    MAX_DAILY_SPEND_ETH: "100",
  });
  await keeper.untilHealth(503, /work\[1\] is overdue.*MAX_GAS/);
  assert.ok((await job.read("runs", [2])) > 1n);
});

test("a run that is missed is logged, counted and stored", async (t) => {
  const { anvil, job, app } = await startTasks(t, [chore("work", 1)], [1]);
  await mineAt(anvil, 30n);
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m['jobs{state="held back"}'] === 1);
  await job.send("setDue", [1, false], HURRIED);
  await keeper.untilMetrics((m) => m.missed_runs_total === 1);
  await keeper.waitForText(/work missed a run.*MAX_UNPAID_FEE_GWEI/);
  await keeper.kill();

  assert.match((await app.succeed("status")).stdout, /work missed a run/);
  const changes = (await app.succeed("export jobs --json")).lines.map(({ state }) => state);
  assert.deepEqual(changes, ["held back", "missed", "waiting"]);
});

test("passes that change no state store nothing", async (t) => {
  const world = await startTasks(t, [chore("work", 1)], [1]);
  await mineAt(world.anvil, 300n);
  await (await startKeeper(world)).step(10);
  assert.equal((await world.app.succeed("export jobs --json")).lines.length, 1);
});

test("a send that the node refuses is not called sent", async (t) => {
  const { proxy, app } = await startTasks(t, [chore("work", 1)], [1]);
  proxy.onCall("eth_sendRawTransaction", () =>
    rpcError("max fee per gas less than block base fee"),
  );
  const { stdout } = await app.run("keeper once", { RECEIPT_TIMEOUT_S: "1" });
  assert.match(stdout, /Not taken.*max fee per gas less than block base fee/);
  assert.doesNotMatch(stdout, /^Sent/m);
});

test("paid work takes the nonce of a chore that the base fee has left behind", async (t) => {
  const world = await startTasks(t, [chore("chore", 1), paid("earn", 2)], [1]);
  const { anvil, job, proxy } = world;
  proxy.hold();
  const keeper = await startKeeper(world);
  await setBaseFee(anvil, 20n * GWEI);
  await job.send("setDue", [2, true], HURRIED);
  await keeper.catchUp();
  await proxy.release();
  await keeper.step();
  assert.deepEqual(
    keeper.filter({ type: "receipt" }).map(({ job, nonce }) => [job, nonce]),
    [["earn", 0]],
  );
  await keeper.stepUntil(() => keeper.find({ type: "receipt", job: "chore", outcome: "success" }));
});

test("a read that reverts stops only the actions that use it, unless it has a check", async (t) => {
  const actions = [chore("priced", 1, { when: "fresh" }), chore("other", 2)];
  const world = await startTasks(t, { reads: { fresh: "job.due(9)" }, actions }, [2]);
  const { job, app } = world;
  await job.send("setBroken", [9, true]);
  (await app.run("keeper once")).expect(EXIT.FAULT, /priced.*Stale/);
  assert.equal(await job.read("runs", [2]), 1n);

  await job.send("setBroken", [9, false]);
  world.writeProfile({ reads: { fresh: { call: "job.due(9)", check: "not fresh" } }, actions });
  await app.succeed("accept");
  await job.send("setBroken", [9, true]);
  await job.send("setDue", [2, true]);
  (await app.run("keeper once")).expect(EXIT.FAULT, /Stale/);
  assert.equal(await job.read("runs", [2]), 1n);
});

test("a view that times out fails its own job, and the others run", async (t) => {
  const actions = [chore("work", "item", { for_each: "range(12)" })];
  const world = await startTasks(t, actions, [3, 7]);
  const slow = encodeFunctionData({ abi: Tasks.abi, functionName: "due", args: [5] });
  world.proxy.onCall("eth_call", (call) =>
    viewsIn(call).includes(slow) ? rpcError("execution aborted (timeout = 5s)") : undefined,
  );
  const keeper = await startKeeper(world);
  assert.match((await keeper.step(3)).problem, /work\[5\].*timeout/);
  await assertMined(world.anvil, ["call", "call"]);
});

test("a bounty is read from simulated logs that name no block", async (t) => {
  const bounty_event = { event: "job.Paid", when: "keeper == wallet", amount: "amount" };
  const world = await startTasks(t, [paid("work", 1, { bounty: undefined, bounty_event })], [1]);
  world.proxy.onCall("eth_simulateV1", async (_, forward) => {
    const reply = await forward();
    for (const log of reply.result[0].calls[0].logs) log.blockHash = null;
    return reply;
  });
  await world.anvil.rpc("anvil_setBalance", WALLET, toQuantity(parseEther("1")));
  const { bounty } = verdict((await world.once()).find({ type: "decision" }), "work");
  assert.equal(BigInt(bounty), parseEther("0.01"));
});
