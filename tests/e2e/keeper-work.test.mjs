// The keeper does the work that it pays for, once, and books it rightly.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { Contract, deploy } from "../support/contract.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";
import { compileFile } from "../support/solc.mjs";
import { passTime, startWorld } from "../support/world.mjs";

const { Forgiving, Positions, Tasks } = compileFile("tests/contracts/Traps.sol");
const { FeeOracle } = compileFile("tests/contracts/FeeOracle.sol");
const WALLET = accounts.keeper.address;
const HOUR = 3600;

const one = (action) => ({ actions: [{ name: "work", ...action }] });
const FORGIVING = one({ when: "job.runs() == 0", call: "job.work()" });
const CHORE = one({ when: "job.due(1)", call: "job.finish(1)" });
const PAID = one({ when: "job.due(1)", call: "job.earn(1)", bounty: "result.paid" });
const WEEKLY = { every: "7d", call: "job.work(1)" };

const reasonOf = (run, name = "work") => verdict(run.find({ type: "decision" }), name).reason;
const hasOverride = (call) => call.params.length > 2;

for (const [node, spoil] of Object.entries({
  "takes state overrides": () => {},
  "refuses them": (call) =>
    hasOverride(call) ? rpcError("too many arguments, want at most 2", -32602) : undefined,
  "ignores them": (call, forward) => forward({ ...call, params: call.params.slice(0, 2) }),
})) {
  test(`a call that catches its own failure does the work, where the node ${node}`, async (t) => {
    const world = await startWorld(t, Forgiving, FORGIVING);
    world.proxy.onCall("eth_call", spoil);
    await (await startKeeper(world)).step(5);
    await assertMined(world.anvil, ["call"]);
    assert.equal(await world.job.read("runs"), 1n);
  });
}

test("a call that would do less within MAX_GAS waits, unless its action gives `gas`", async (t) => {
  const drain = { when: "job.runs() == 0", call: "job.drain()" };
  const world = await startWorld(t, Forgiving, one(drain), { env: { MAX_GAS: "300000" } });
  assert.match(reasonOf(await world.once()), /without doing all its work.*`gas`/);

  world.writeProfile(one({ ...drain, gas: 250000 }));
  await world.app.succeed("accept");
  await world.once();
  assert.equal(world.proxy.sent[0].gas, 250000n);
  assert.ok((await world.job.read("runs")) > 3n);
});

test("a call is sent though eth_estimateGas fails, with or without overrides", async (t) => {
  const world = await startWorld(t, Tasks, CHORE);
  world.proxy.onCall("eth_estimateGas", () => rpcError("gas required exceeds allowance (0)"));
  for (const runs of [1n, 2n]) {
    await world.job.send("setDue", [1, true]);
    await world.once();
    assert.equal(await world.job.read("runs", [1]), runs);
    world.proxy.onCall("eth_call", (call) =>
      hasOverride(call) ? rpcError("invalid params", -32602) : undefined,
    );
  }
});

test("a job keeps its interval while the figures in its item change", async (t) => {
  const list = { for_each: "job.positions()", every: "12h" };
  const world = await startWorld(t, Positions, one({ ...list, call: "job.work(item.id)" }));
  const keeper = await startKeeper(world);
  await keeper.step(12);
  await assertMined(world.anvil, ["call", "call", "call"]);
  await keeper.stop();

  const claim = { ...list, call: "job.claim(item.id, item.pending)" };
  world.writeProfile(one(claim));
  (await world.app.run("accept")).expect(EXIT.USAGE, /add a `key`/);
  world.writeProfile(one({ ...claim, key: "item.id" }));
  await world.app.succeed("accept");
  await (await startKeeper(world)).step(20);
  for (const id of [0, 1, 2]) assert.equal(await world.job.read("runs", [id]), 2n);
});

test("a last run outlasts a new name, a new wallet and a dry run", async (t) => {
  const world = await startWorld(t, Tasks, one(WEEKLY));
  await world.once();
  assert.match(reasonOf(await world.once({ DRY_RUN: "true" })), /next run in [67] ?d/);

  world.writeProfile({ actions: [{ name: "renamed", ...WEEKLY }] });
  await world.app.succeed("accept");
  assert.match(reasonOf(await world.once(), "renamed"), /next run in/);
  const otherKey = { KEEPER_PRIVATE_KEY: accounts.rival.key };
  assert.match(reasonOf(await world.once(otherKey), "renamed"), /next run in/);

  await passTime(world.anvil, 7 * 24 * HOUR);
  await world.once();
  assert.equal(await world.job.read("runs", [1]), 2n);
});

test("a run that one wallet has not seen mined counts for the next", async (t) => {
  const { anvil, app, job, once } = await startWorld(t, Tasks, one(WEEKLY));
  await anvil.automine(false);
  (await app.run("keeper once", { RECEIPT_TIMEOUT_S: "1" })).expect(EXIT.FAULT, /no receipt/);
  const otherKey = { KEEPER_PRIVATE_KEY: accounts.rival.key };
  assert.match(reasonOf(await once(otherKey)), /another wallet/);
  await anvil.mine(40);
  assert.match(reasonOf(await once(otherKey)), /next run in/);
  assert.equal(await job.read("runs", [1]), 1n);
});

test("without a `key`, a pending call stays its job's while its figures change", async (t) => {
  const claim = { for_each: "job.positions()", call: "job.claim(item.id, item.pending)" };
  const world = await startWorld(t, Positions, one({ ...claim, when: "job.runs(item.id) == 0" }));
  world.proxy.hold();
  const keeper = await startKeeper(world);
  await keeper.step();
  await world.proxy.release();
  await keeper.step(4);
  await assertMined(world.anvil, ["call", "call", "call"]);
});

test("a gas limit that cannot be proven is never cut to fit a small wallet", async (t) => {
  const world = await startWorld(t, Forgiving, FORGIVING);
  world.proxy.onCall("eth_simulateV1", () => rpcError("method not found", -32601));
  world.proxy.onCall("eth_call", (call) =>
    hasOverride(call) ? rpcError("invalid params", -32602) : undefined,
  );
  await world.anvil.rpc("anvil_setBalance", WALLET, toQuantity(parseEther("0.001")));
  (await world.app.run("keeper once")).expect(EXIT.FAULT, /fund it.*`gas`/);
  assert.deepEqual(world.proxy.sent, []);
});

test("accept says what runs at once and what a day can cost, and takes a last run", async (t) => {
  const world = await startWorld(t, Tasks, one(WEEKLY), { accept: false });
  const first = await world.app.succeed("accept --json", { MAX_DAILY_SPEND_ETH: "0.25" });
  assert.match(first.find({ type: "first_run" }).detail, /^work;.*--last-run work=WHEN/);
  assert.match(first.find({ type: "cost" }).detail, /at most 0\.2521 ETH in a day/);

  (await world.app.run("accept --last-run wrok=1h")).expect(EXIT.USAGE, /work/);
  const second = await world.app.succeed("accept --json --last-run work=1h");
  assert.equal(second.find({ type: "first_run" }), undefined);
  assert.match(reasonOf(await world.once()), /next run in 6 ?d/);
  await passTime(world.anvil, (7 * 24 - 1) * HOUR);
  await world.once();
  await assertMined(world.anvil, ["call"]);
});

test("a swapped module is not called until it is accepted", async (t) => {
  const world = await startWorld(t, Tasks, {
    contracts: { module: { address: "job.module()", abi: "job.json" } },
    ...one({ when: "module.due(1)", call: "module.finish(1)" }),
  });
  const next = await deploy(world.anvil, Tasks);
  await next.send("setDue", [1, true]);
  const keeper = await startKeeper(world);
  await world.job.send("setModule", [next.address]);
  assert.equal((await keeper.step(3)).status, "stopped");
  assert.deepEqual(world.proxy.sent, []);

  await world.app.succeed("accept");
  await keeper.stepUntil(async () => (await next.read("runs", [1])) === 1n);
});

test("many lost private races leave the work of a pass bounded", async (t) => {
  const world = await startWorld(t, Tasks, PAID);
  const builder = await startProxy(t, world.anvil, { replacementPercent: -100 });
  builder.hold();
  const keeper = await startKeeper(world, { SEND_URL: builder.url });
  for (let race = 0; race < 40; race++) {
    for (const isDue of [true, false]) {
      await world.job.send("setDue", [1, isDue]);
      await keeper.catchUp();
    }
  }
  assert.ok(builder.sent.length >= 80 && builder.sent.every(({ nonce }) => nonce === 0));

  // The very first call is mined after all, and is found though it is no longer loaded.
  await world.job.send("setDue", [1, true]);
  await keeper.catchUp();
  world.proxy.calls.length = 0;
  await builder.release([builder.sent[0]]);
  const receipt = await keeper.stepUntil(() => keeper.find({ type: "receipt" }));
  assert.equal(receipt.hash, builder.sent[0].hash);
  const asked = world.proxy.callsOf("eth_getTransactionReceipt").map(({ params }) => params[0]);
  assert.ok(new Set(asked).size <= 34, `${new Set(asked).size} receipts were asked for`);
});

test("a top-up in the block of a paid call is no bounty", async (t) => {
  const world = await startWorld(t, Tasks, PAID);
  await world.job.send("setDue", [1, true]);
  const keeper = await startKeeper(world);
  const from = accounts.deployer.address;
  await world.anvil.transact({ from, to: WALLET, value: toQuantity(parseEther("5")) });
  assert.equal(BigInt((await keeper.waitFor({ type: "receipt" })).bounty), parseEther("0.01"));
});

test("an unpaid call never offers more than its ceiling, whatever tip is suggested", async (t) => {
  const world = await startWorld(t, Tasks, CHORE, { env: { MAX_UNPAID_FEE_GWEI: "5" } });
  world.proxy.onCall("eth_maxPriorityFeePerGas", () => ({ result: toQuantity(80n * GWEI) }));
  await world.job.send("setDue", [1, true]);
  await world.once();
  assert.ok(world.proxy.sent[0].maxFeePerGas <= 5n * GWEI);
});

test("an action's max_fee replaces the unpaid ceiling, within MAX_FEE_GWEI", async (t) => {
  const profile = one({ ...CHORE.actions[0], max_fee: "40 gwei" });
  const world = await startWorld(t, Tasks, profile, { env: { MAX_DAILY_SPEND_ETH: "1" } });
  await world.job.send("setDue", [1, true]);
  for (const [gwei, env, limit] of [
    [50n, { MAX_FEE_GWEI: "500" }, /max_fee/],
    [30n, { MAX_FEE_GWEI: "20" }, /MAX_FEE_GWEI/],
  ]) {
    await setBaseFee(world.anvil, gwei * GWEI);
    await world.anvil.mine();
    assert.match(reasonOf(await world.once(env)), limit);
  }
  await world.once({ MAX_FEE_GWEI: "500" });
  assert.ok(world.proxy.sent[0].maxFeePerGas <= 40n * GWEI);
});

test("spending under a clock that was a year ahead counts for a day", async (t) => {
  const world = await startWorld(t, Tasks, one({ call: "job.work(1)" }), { env: ON_SQLITE });
  const { stateDir } = world.app;
  const file = readdirSync(stateDir, { recursive: true }).find((name) =>
    /\.(db|sqlite3?)$/.test(name),
  );
  const sql = (query) => execFileSync("sqlite3", [join(stateDir, file), query]).toString();
  await world.once();
  const today = Number(sql("SELECT period FROM spend"));
  sql("UPDATE spend SET period = period + period / 50, net = '900000000000000000', peak = net");

  assert.match(reasonOf(await world.once()), /MAX_DAILY_SPEND_ETH/);
  assert.ok(Number(sql("SELECT MAX(period) FROM spend")) - today <= 1);
});

test("a pool's least tip is met within the limits, and remembered", async (t) => {
  const world = await startWorld(t, Tasks, PAID);
  const { proxy, job } = world;
  proxy.onCall("eth_maxPriorityFeePerGas", () => ({ result: toQuantity(5n * GWEI) }));
  proxy.onCall("eth_sendRawTransaction", () => {
    const tip = proxy.sent.at(-1).maxPriorityFeePerGas;
    if (tip >= 25n * GWEI) return undefined;
    return rpcError(
      `transaction gas price below minimum: gas tip cap ${tip}, minimum needed 25000000000`,
    );
  });
  for (const sends of [2, 3]) {
    await job.send("setDue", [1, true]);
    await world.once();
    assert.equal(proxy.sent.length, sends);
  }
  await assertMined(world.anvil, ["call", "call"]);
});

test("a chain that bills the gas limit is costed so, in its own coin", async (t) => {
  const world = await startWorld(t, Tasks, PAID, { chain: { billing: "gasLimit", coin: "MON" } });
  await world.job.send("setDue", [1, true]);
  assert.match(reasonOf(await world.once({ MIN_PROFIT_ETH: "1" })), /profit of [\d.]+ MON/);
  const { cost } = (await world.once()).find({ type: "receipt" });
  const [{ gas, receipt }] = await assertMined(world.anvil, ["call"]);
  assert.equal(BigInt(cost), BigInt(gas) * BigInt(receipt.effectiveGasPrice));
});

for (const [l1Fee, address, fee] of [
  ["scroll", "0x5300000000000000000000000000000000000002", parseEther("0.01")],
  // The oracle's answer is multiplied by its tokenRatio.
  ["mantle", "0x420000000000000000000000000000000000000F", parseEther("0.01") / 4000n],
]) {
  test(`the L1 fee of ${l1Fee} counts against the bounty`, async (t) => {
    const world = await startWorld(t, Tasks, PAID, { chain: { l1Fee } });
    await world.anvil.rpc("anvil_setCode", address, FeeOracle.deployedBytecode);
    const oracle = new Contract(world.anvil, FeeOracle.abi, address);
    await world.job.send("setDue", [1, true]);
    await oracle.send("set", [fee, 0n, false]);
    assert.match(reasonOf(await world.once()), /MIN_PROFIT_ETH/);
    await oracle.send("set", [fee / 2n, 0n, false]);
    await world.once();
    await assertMined(world.anvil, ["call"]);
  });
}
