// `per_block`: many open nonces, with every promise of one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { Crowd, startCrowd } from "../support/crowd.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { DROP, rpcError, startProxy } from "../support/proxy.mjs";

const WALLET = accounts.keeper.address;
const SEND = "eth_sendRawTransaction";
const PAID = { bounty: "result.paid" };
const FIRST = { maxFeePerGas: 100n * GWEI, maxPriorityFeePerGas: 2n * GWEI };

const calls = (count) => Array(count).fill("call");
const lacks = (proxy, method) => proxy.onCall(method, () => rpcError("method not found", -32601));
const actionsOfTen = (count) =>
  Array.from({ length: count }, (_, i) => ({
    name: `work${i}`,
    for_each: "range(10)",
    when: `job.due(item + ${10 * i})`,
    call: `job.work(item + ${10 * i})`,
  }));
const worstCost = (sent) =>
  sent.reduce((sum, { gas, maxFeePerGas }) => sum + gas * maxFeePerGas, 0n);

test("a burst goes out in one request, up to per_block, and is simulated in two calls", async (t) => {
  const world = await startCrowd(t, { jobs: 250 });
  const { proxy } = world;
  const dry = await world.app.succeed("keeper once", { DRY_RUN: "true" });
  assert.match(dry.stdout, /would send work 0 and 99 more/);

  const keeper = await startKeeper(world);
  proxy.requests.length = proxy.calls.length = 0;
  assert.equal((await keeper.step()).calls, 100);
  assert.equal(proxy.callsOf("eth_simulateV1").length, 2);
  assert.equal(proxy.requests.filter((it) => it.calls[0].method === SEND).length, 1);
  await keeper.step(3);
  assert.deepEqual(await world.bursts(), [100, 100, 50]);
  await world.assertRuns(() => 1);
});

test("a job with an open call is not started again, and others join it", async (t) => {
  const world = await startCrowd(t, { due: 10, perBlock: 25 });
  world.proxy.hold();
  const keeper = await startKeeper(world);
  await world.job.send("setDue", [10, 30, true]);
  await keeper.step(2);
  assert.equal(world.proxy.held.size, 25);
  await world.proxy.release();
  await keeper.step(3);
  await assertMined(world.anvil, calls(30));
  await world.assertRuns(() => 1);
});

test("each call is simulated after those before it", async (t) => {
  const pot = await startCrowd(t, { action: { call: "job.share(item)", expected: ["Empty"] } });
  await pot.job.send("setPot", [7]);
  await (await startKeeper(pot)).step(3);
  await assertMined(pot.anvil, calls(7));

  const chain = await startCrowd(t, {
    jobs: 8,
    action: { call: "job.follow(item)", expected: ["OutOfTurn"] },
  });
  await (await startKeeper(chain)).step(2);
  assert.deepEqual(await chain.bursts(), [8]);
  await chain.assertRuns(() => 1);
});

test("a call that fails only behind others is no fault, and one that is held back takes no share", async (t) => {
  const world = await startCrowd(t, {
    jobs: 6,
    accept: false,
    action: { call: "job.share(item)", ...PAID },
  });
  await world.job.send("setPot", [3]);
  await world.app.succeed("accept");
  await world.job.send("setBounty", [2, 6, parseEther("0.01")]);
  const keeper = await startKeeper(world);
  assert.equal(keeper.find({ type: "decision" }).problem, undefined);
  await keeper.step();
  await world.assertRuns((id) => Number(id >= 2 && id < 5));
});

test("every call of a burst gets the gas that its work needs", async (t) => {
  const world = await startCrowd(t, { jobs: 12, due: 1, action: { call: "job.forgive(item)" } });
  const keeper = await startKeeper(world);
  await world.job.send("setDue", [1, 12, true]);
  await keeper.step(2);
  await assertMined(world.anvil, calls(12));
  await world.assertRuns(() => 1);
});

test("a call that cannot do its work within MAX_GAS holds back no other for long", async (t) => {
  const action = { call: "job.forgive(item)" };
  const world = await startCrowd(t, { jobs: 6, action, env: { MAX_GAS: "300000" } });
  const decision = await (await startKeeper(world)).step(4);
  await world.assertRuns((id) => 1 - (id % 2));
  await assertMined(world.anvil, calls(3));
  assert.match(verdict(decision, "work").reason, /MAX_GAS/);
});

test("all open calls together stay within the daily ceiling, and within the balance", async (t) => {
  const limit = parseEther("0.002");
  for (const byBalance of [false, true]) {
    const world = await startCrowd(t, { env: byBalance ? {} : { MAX_DAILY_SPEND_ETH: "0.002" } });
    if (byBalance) await world.anvil.rpc("anvil_setBalance", WALLET, toQuantity(limit));
    world.proxy.hold();
    await (await startKeeper(world)).step(2);
    const open = [...world.proxy.held.values()];
    assert.ok(open.length > 2 && worstCost(open) <= limit, `${open.length}: ${worstCost(open)}`);
  }
});

test("a stale call in the middle is cancelled, and a dropped one sent again", async (t) => {
  const world = await startCrowd(t, { jobs: 10 });
  const { anvil, job, proxy } = world;
  proxy.hold();
  const keeper = await startKeeper(world);
  await job.send("work", [4], { from: accounts.rival.address });
  await keeper.catchUp();
  proxy.held.delete(7);
  await proxy.release();
  await keeper.step(3);
  await assertMined(anvil, [...calls(4), "cancel", ...calls(5)]);
  await world.assertRuns(() => 1);
});

test("a job stays open while the call that its cancel replaced can still win", async (t) => {
  const world = await startCrowd(t, { jobs: 3 });
  const { job, proxy } = world;
  proxy.hold();
  const keeper = await startKeeper(world);
  const originals = [...proxy.held.values()];
  for (const isDue of [false, true]) {
    await job.send("setDue", [1, 2, isDue]);
    await keeper.catchUp();
  }
  await proxy.release([...originals, ...[...proxy.held.values()].slice(3)]);
  await keeper.step(3);
  await world.assertRuns(() => 1);
});

test("when fees rise, all open calls are raised together", async (t) => {
  const world = await startCrowd(t, { jobs: 20, env: { BUMP_AFTER_BLOCKS: "1" } });
  const { anvil, proxy } = world;
  proxy.hold();
  const keeper = await startKeeper(world);
  await setBaseFee(anvil, 3n * GWEI);
  await keeper.step();
  assert.equal(keeper.filter({ type: "attempt" }).length, 40);
  await proxy.release();
  await keeper.step();
  assert.deepEqual(await world.bursts(), [20]);
});

test("a chore that is stuck in front of paid work is cancelled", async (t) => {
  const world = await startCrowd(t, { jobs: 4, accept: false, env: { BUMP_AFTER_BLOCKS: "1" } });
  const { anvil, job, proxy, app } = world;
  const list = { when: "job.due(item)", call: "job.work(item)" };
  world.writeProfile({
    per_block: 10,
    actions: [
      { name: "chore", for_each: "[0]", ...list },
      { name: "earn", for_each: "[1, 2, 3]", ...list, ...PAID },
    ],
  });
  await app.succeed("accept");
  await job.send("setBounty", [1, 4, parseEther("0.01")]);
  proxy.hold();
  const keeper = await startKeeper(world);
  await setBaseFee(anvil, 20n * GWEI);
  await keeper.step();
  await proxy.release();
  await keeper.step();
  await assertMined(anvil, ["cancel", ...calls(3)]);
});

test("a burst that a reorg removes runs once, without the job that a rival did meanwhile", async (t) => {
  const world = await startCrowd(t, { jobs: 20, node: { slotsInAnEpoch: 32 } });
  const { anvil, job } = world;
  const keeper = await startKeeper(world);
  await keeper.step();
  assert.equal(keeper.filter({ type: "receipt" }).length, 20);
  keeper.kill("SIGSTOP").catch(() => {});
  await anvil.rpc("anvil_rollback", 1);
  await job.send("work", [9], { from: accounts.rival.address, ...FIRST });
  await anvil.mine();
  keeper.kill("SIGCONT").catch(() => {});
  await keeper.catchUp();
  await keeper.step(2);
  assert.equal(keeper.filter({ type: "reorg" }).length, 20);
  await assertMined(anvil, [...calls(9), "cancel", ...calls(10)]);
  await world.assertRuns(() => 1);
});

test("a kill during the send loses no call, and doubles none", async (t) => {
  const world = await startCrowd(t, { jobs: 40 });
  const { anvil, proxy, app } = world;
  await anvil.automine(false);
  const first = app.start("keeper run --json");
  const killed = new Promise((resolve) =>
    proxy.onRequest(async (request, forward) => {
      if (request.calls[0].method !== SEND) return undefined;
      await forward({ ...request, calls: request.calls.slice(0, 15) });
      resolve(await first.kill());
      return DROP;
    }),
  );
  await killed;
  proxy.heal();
  await (await startKeeper(world)).step(2);
  await assertMined(anvil, calls(40));
  await world.assertRuns(() => 1);
});

test("a pool's limit for one account is learned and kept", async (t) => {
  const world = await startCrowd(t, { jobs: 70, perBlock: 30 });
  const { anvil, proxy } = world;
  let [confirmed, refused] = [0, 0];
  proxy.onCall(SEND, ({ params }) => {
    if (proxy.sent.findLast(({ raw }) => raw === params[0]).nonce < confirmed + 16)
      return undefined;
    refused++;
    return rpcError("txpool is full", -32003);
  });
  const keeper = await startKeeper(world);
  for (let block = 0; block < 5; block++) {
    confirmed = await anvil.nonce(WALLET, "pending");
    assert.equal((await keeper.step()).problem, undefined);
  }
  assert.deepEqual(await world.bursts(), [16, 16, 16, 16, 6]);
  assert.equal(refused, 14);
  await world.assertRuns(() => 1);
});

test("an endpoint that takes no batches gets the burst one by one", async (t) => {
  const world = await startCrowd(t, { jobs: 12 });
  const keeper = await startKeeper(world);
  world.proxy.batchLimit = 0;
  await keeper.step();
  await world.job.send("setDue", [0, 12, true]);
  await keeper.catchUp();
  await keeper.step();
  assert.deepEqual(await world.bursts(), [12, 12]);
});

test("without eth_simulateV1, only calls to separate contracts go together", async (t) => {
  const world = await startCrowd(t, { jobs: 2, accept: false });
  const crowds = [world.job];
  for (let i = 0; i < 3; i++) crowds.push(await deploy(world.anvil, Crowd));
  for (const crowd of crowds) await crowd.send("setDue", [0, 2, true]);
  const list = `[${crowds.map(({ address }) => address)}]`;
  const action = (id) => ({
    name: `work${id}`,
    for_each: list,
    when: `job(item).due(${id})`,
    call: `job(item).work(${id})`,
  });
  world.writeProfile({ per_block: 10, actions: [action(0), action(1)] });
  await world.app.succeed("accept");
  lacks(world.proxy, "eth_simulateV1");
  const keeper = await startKeeper(world);
  await keeper.step(2);
  assert.deepEqual(await world.bursts(), [4, 4]);

  lacks(world.proxy, "eth_createAccessList");
  for (const crowd of crowds) await crowd.submit("setDue", [0, 1, true]);
  await keeper.step(5);
  assert.deepEqual(await world.bursts(), [4, 4, 1, 1, 1, 1]);
});

test("a node that refuses a long simulation gets shorter ones", async (t) => {
  const world = await startCrowd(t, { jobs: 40 });
  world.proxy.onCall("eth_simulateV1", ({ params }) =>
    params[0].blockStateCalls[0].calls.length > 12
      ? rpcError("block gas limit reached", -38015)
      : undefined,
  );
  await (await startKeeper(world)).step(4);
  assert.deepEqual(await world.bursts(), [10, 10, 10, 10]);
});

test("gas that a chain adds outside the EVM is in every call's limit", async (t) => {
  const world = await startCrowd(t, { jobs: 5 });
  world.proxy.onCall("eth_estimateGas", async (_, forward) => ({
    result: toQuantity(BigInt((await forward()).result) + 500_000n),
  }));
  await startKeeper(world);
  assert.equal(world.proxy.sent.filter(({ gas }) => gas > 560_000n).length, 5);
});

test("with SEND_URL, calls go one at a time", async (t) => {
  const world = await startCrowd(t, { jobs: 3 });
  const builder = await startProxy(t, world.anvil);
  await (await startKeeper(world, { SEND_URL: builder.url })).step(3);
  assert.deepEqual(await world.bursts(), [1, 1, 1]);
});

test("a private cancel that found no room after a reorg goes out again", async (t) => {
  const world = await startCrowd(t, { jobs: 3 });
  const { anvil } = world;
  const builder = await startProxy(t, anvil);
  const keeper = await startKeeper(world, { SEND_URL: builder.url });
  await keeper.step(3);

  const withdrawn = new Set();
  builder.onCall(SEND, async ({ params }) => {
    const { nonce, data, hash } = builder.sent.find(({ raw }) => raw === params[0]);
    if (nonce >= (await anvil.nonce(WALLET)) + 2) return rpcError("txpool is full");
    if (data) return undefined;
    withdrawn.add(nonce);
    return { result: hash };
  });
  await anvil.rpc("anvil_reorg", 3, []);
  // From then on, the endpoint could mine the old call at nonce 2.
  await keeper.stepUntil(async () => (await anvil.nonce(WALLET)) === 2);
  assert.ok(withdrawn.has(2));
  await keeper.step(2);
  await world.assertRuns(() => 1);
});

test("bounties that no event names are shared out by what each simulation gave", async (t) => {
  const world = await startCrowd(t, { jobs: 4, action: PAID });
  for (let id = 0; id < 4; id++) {
    await world.job.send("setBounty", [id, id + 1, BigInt(id + 1) * 10n ** 16n]);
  }
  const keeper = await startKeeper(world);
  await keeper.step();
  const bounties = keeper.filter({ type: "receipt" }).map(({ bounty }) => Number(bounty) / 1e16);
  assert.deepEqual(bounties, [1, 2, 3, 4]);
});

test("jobs that a limit rules out together are not simulated one by one", async (t) => {
  const world = await startCrowd(t, { jobs: 600 });
  const { anvil, proxy } = world;
  await setBaseFee(anvil, 300n * GWEI);
  await anvil.mine();
  const decision = await (await startKeeper(world)).step(2);
  assert.match(verdict(decision, "work").reason, /MAX_UNPAID_FEE_GWEI/);
  assert.deepEqual([proxy.callsOf("eth_simulateV1"), proxy.callsOf("eth_estimateGas")], [[], []]);
});

test("the few profitable jobs among hundreds are found in the first block", async (t) => {
  const world = await startCrowd(t, { jobs: 400, perBlock: 5, action: PAID });
  await world.job.send("setBounty", [397, 400, parseEther("0.01")]);
  const keeper = await startKeeper(world);
  await keeper.step();
  await world.assertRuns((id) => Number(id >= 397));
  world.proxy.calls.length = 0;
  await keeper.step(2);
  assert.deepEqual(world.proxy.callsOf("eth_simulateV1"), []);
});

test("an action's first burst starts from the gas limit of another with the same function", async (t) => {
  const world = await startCrowd(t, { jobs: 20, due: 10 });
  world.writeProfile({ per_block: 100, actions: actionsOfTen(2) });
  await world.app.succeed("accept");
  const keeper = await startKeeper(world);
  await keeper.step(2);
  world.proxy.requests.length = 0;
  await world.job.send("setDue", [10, 20, true]);
  await keeper.step(2);
  const simulations = world.proxy.requests.map(
    (request) => request.calls.filter(({ method }) => method === "eth_simulateV1").length,
  );
  assert.equal(simulations.find(Boolean), 2, "the limit is proven in the first round trip");
  await world.assertRuns(() => 1);
});

test("accept needs no more requests for many actions than for one", async (t) => {
  const world = await startCrowd(t, { jobs: 10 });
  const requestsFor = async (count) => {
    world.writeProfile({ actions: actionsOfTen(count) });
    world.proxy.requests.length = 0;
    await world.app.succeed("accept");
    return world.proxy.requests.length;
  };
  const [one, many] = [await requestsFor(1), await requestsFor(8)];
  assert.ok(many <= one + 2, `${many} requests against ${one}`);
});

test("per_block is a whole number within its limit", async (t) => {
  const world = await startCrowd(t, { due: 0 });
  for (const value of [0, 1001, 2.5]) {
    world.writeProfile({ per_block: value });
    (await world.app.run("accept")).expect(EXIT.USAGE, /per_block: expected a whole number/);
  }
});
