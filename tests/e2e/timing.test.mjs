// A call lands in the block where its job falls due, and never before.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { toQuantity } from "../support/anvil.mjs";
import { assertMined, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startMonitored } from "../support/monitor.mjs";
import { rpcError } from "../support/proxy.mjs";
import { slots, startOnSlots, startTimed, tickEvery, WORK } from "../support/timed.mjs";
import { until } from "../support/until.mjs";

const DAY = 86400;
const gaps = (runs, key) => runs.slice(1).map((run, i) => run[key] - runs[i][key]);

/** Makes `work` due three slots from now, and gives how many seconds late it was done. */
async function lateness(world, keeper, slot) {
  const due = (await world.time()) + 3 * slot;
  await world.job.submit("schedule", [due, 0]);
  await keeper.slot(5);
  return (await world.runs("Worked")).at(-1).time - due;
}

describe("looking ahead", { concurrency: 2 }, () => {
  test("a job that a view times lands in its very block, by time and by number", async (t) => {
    const world = await startTimed(t, [WORK], { node: { chainId: 1 } });
    const keeper = await startOnSlots(world, 12);
    assert.equal(await lateness(world, keeper, 12), 0);
    const height = (await world.anvil.blockNumber()) + 4;
    await world.job.submit("schedule", [0, height]);
    await keeper.slot(5);
    assert.equal((await world.runs("Worked"))[1].height, height);
    await assertMined(world.anvil, ["call", "call"]);
  });

  for (const [every, key, gap] of [
    ["36s", "time", 36],
    ["2 blocks", "height", 2],
  ]) {
    test(`every: ${every} keeps exactly to its interval`, async (t) => {
      const world = await startTimed(t, [tickEvery(every)], { chain: slots(12) });
      await (await startOnSlots(world, 12)).slot(7);
      assert.deepEqual(gaps(await world.runs("Ticked"), key).slice(0, 2), [gap, gap]);
    });
  }

  test("expressions and views see the next block's number, time and base fee", async (t) => {
    const reason = "{block.number} {block.timestamp} {job.baseFee()}";
    const world = await startTimed(t, [{ ...WORK, reason }], { chain: slots(12) });
    const keeper = await startOnSlots(world, 12);
    const seen = verdict(await keeper.catchUp(), "work").reason.replaceAll(",", "");
    await keeper.slot();
    const { number, timestamp, baseFeePerGas } = await world.anvil.block();
    assert.equal(seen, [number, timestamp, baseFeePerGas].map(BigInt).join(" "));
  });

  test("a burst that falls due lands in its very block", async (t) => {
    const world = await startTimed(t, [], { chain: slots(12), accept: false });
    const action = { name: "tick", for_each: "range(30)", every: "36s", call: "job.tick(item)" };
    world.writeProfile({ per_block: 30, actions: [action] });
    await world.app.succeed("accept");
    await (await startOnSlots(world, 12)).slot(4);
    assert.deepEqual(gaps(await world.runs("Ticked"), "time"), Array(59).fill(0).with(29, 36));
  });

  test("a call whose deadline passes before it can land is not sent", async (t) => {
    const world = await startTimed(t, [WORK], { chain: slots(12) });
    const keeper = await startOnSlots(world, 12);
    await world.job.submit("schedule", [0, 0]);
    await world.job.submit("setDeadline", [(await world.time()) + 23]);
    await keeper.slot(2);
    assert.deepEqual(world.proxy.sent, []);
  });

  test("after a missed slot it sends for the next one, and does not cancel that", async (t) => {
    const world = await startTimed(t, [WORK], { chain: slots(2) });
    await world.anvil.automine(false);
    await world.step(2);
    await world.job.submit("schedule", [(await world.time()) + 10, 0]);
    const keeper = await startOnSlots(world, 2);
    await keeper.waitFor({ type: "attempt" });
    await world.step(4);
    await keeper.catchUp();
    await assertMined(world.anvil, ["call"]);
  });

  test("a chain that catches up after an outage gets no call for the time lost", async (t) => {
    const world = await startTimed(t, [tickEvery("4s")], { chain: slots(1, "steps") });
    const keeper = await startOnSlots(world, 1);
    await keeper.slot();
    await sleep(4500);
    await keeper.slot(5);
    assert.deepEqual(gaps(await world.runs("Ticked"), "time"), [4]);
  });

  test("a local fork whose blocks contradict the table is not looked ahead on", async (t) => {
    const world = await startTimed(t, [tickEvery("10s")], { node: { chainId: 1 } });
    await (await startOnSlots(world, 5)).slot(5);
    assert.deepEqual(gaps(await world.runs("Ticked"), "time"), [15]);
  });

  test("an unknown chain is looked ahead on once it has kept to its slots", async (t) => {
    const world = await startTimed(t, [WORK]);
    const keeper = await startOnSlots(world, 12);
    assert.equal(await lateness(world, keeper, 12), 12);
    await keeper.slot(8);
    assert.equal(await lateness(world, keeper, 12), 0);
  });

  for (const [name, hook] of Object.entries({
    refuses: () => rpcError("too many arguments, want at most 3", -32602),
    ignores: (call, forward) => forward({ ...call, params: call.params.slice(0, 3) }),
  })) {
    test(`on a node that ${name} block overrides, a job is one block late`, async (t) => {
      const world = await startTimed(t, [WORK], { chain: slots(12) });
      world.proxy.onCall("*", (call, forward) =>
        call.params[3] ? hook(call, forward) : undefined,
      );
      assert.equal(await lateness(world, await startOnSlots(world, 12), 12), 12);
      await assertMined(world.anvil, ["call"]);
    });
  }
});

describe("a chain that makes blocks on demand", { concurrency: 4 }, () => {
  test("`every` runs with no block in between, and never too soon", async (t) => {
    const world = await startTimed(t, [tickEvery("2s")]);
    world.app.start("keeper run");
    await until(async () => (await world.runs("Ticked")).length >= 3, { everyMs: 200 });
    assert.ok(gaps(await world.runs("Ticked"), "time").every((gap) => gap >= 2));
  });

  for (const when of ["job.due() > 0", "block.timestamp >= job.dueTime()"]) {
    test(`a job with \`when: ${when}\` runs`, async (t) => {
      const world = await startTimed(t, [{ ...WORK, when }]);
      await world.job.send("schedule", [(await world.time()) + 4, 0]);
      await world.app.start("keeper run --json").waitFor({ type: "receipt" });
      await assertMined(world.anvil, ["call"]);
    });
  }

  test("`keeper once` runs a job that fell due after the last block", async (t) => {
    const world = await startTimed(t, [tickEvery("2s")]);
    await world.once();
    await sleep(3000);
    await world.once();
    assert.equal((await world.runs("Ticked")).length, 2);
  });

  test("a machine clock that is a day ahead of the chain's runs nothing early", async (t) => {
    const args = [`--timestamp=${Math.floor(Date.now() / 1000) - DAY}`];
    const world = await startTimed(t, [tickEvery("1h")], { node: { args } });
    await world.once();
    await world.once();
    assert.equal((await world.runs("Ticked")).length, 1);
  });

  test("it is healthy while quiet, but not once its node is frozen", async (t) => {
    const { app, proxy, anvil } = await startTimed(t, [WORK], { env: { MAX_BLOCK_AGE_S: "4" } });
    const keeper = await startMonitored(app, "keeper");
    await keeper.untilHealth(200);
    await sleep(5000);
    assert.equal((await keeper.get("healthz")).status, 200);
    const frozen = await anvil.rpc("eth_getBlockByNumber", "pending", false);
    proxy.onCall("eth_getBlockByNumber", ({ params }) =>
      params[0] === "pending" ? { result: frozen } : undefined,
    );
    await keeper.untilHealth(503, /stalled/);
  });
});

test("a node whose head moves but is a day old is unhealthy, and fails `once`", async (t) => {
  const now = Math.floor(Date.now() / 1000);
  const node = { args: [`--timestamp=${now - DAY}`] };
  const world = await startTimed(t, [WORK], { node, chain: slots(12) });
  world.writeProfile({ actions: [WORK], announce: [{ event: "job.Worked", text: "done" }] });
  for (let i = 0; i < 3; i++) await world.step(12);
  (await world.app.run("keeper once")).expect(EXIT.FAULT, /the node is behind.* 2[34] h old/);
  for (const service of ["keeper", "relay"]) {
    const run = await startMonitored(world.app, service);
    await run.untilHealth(200);
    await world.step(12);
    await run.untilHealth(503, /the node is behind/);
    if (service === "keeper") continue;
    await world.anvil.mineAt(toQuantity(now));
    await run.untilHealth(200);
  }
});

test("on a fast chain, a backlog takes two requests for each block", async (t) => {
  const action = { name: "tick", for_each: "range(60)", every: "1d", call: "job.tick(item)" };
  const world = await startTimed(t, [action], { chain: { slotMs: 250 } });
  const keeper = await startKeeper(world);
  await keeper.step(2);
  world.proxy.requests.length = 0;
  await keeper.step(20);
  const simulates = ({ method }) => ["eth_call", "eth_estimateGas"].includes(method);
  assert.equal(world.proxy.requests.filter(({ calls }) => calls.some(simulates)).length, 20);
  assert.equal((await world.runs("Ticked")).length, 22);
});

describe("bounding the calls", { concurrency: 3 }, () => {
  const viewsOf = (proxy, selector) =>
    proxy.calls.filter(({ params }) => JSON.stringify(params).includes(selector)).length;
  const BASE_FEE = "6ef25c3a";
  const SELDOM = { name: "seldom", when: "job.baseFee() > 1 ether", call: "job.tick(1)" };

  test("check_every spares one action's views, and leaves the others in every block", async (t) => {
    const actions = [{ ...SELDOM, check_every: "1h" }, WORK];
    const world = await startTimed(t, actions, { chain: slots(12) });
    const keeper = await startOnSlots(world, 12);
    const before = viewsOf(world.proxy, BASE_FEE);
    assert.equal(await lateness(world, keeper, 12), 0);
    assert.ok(before > 0 && viewsOf(world.proxy, BASE_FEE) === before);
    assert.match(verdict(await keeper.catchUp(), "seldom").reason, /check_every/);
  });

  test("with check_every on all actions it asks nothing in between, and does the work", async (t) => {
    const world = await startTimed(t, [{ ...WORK, check_every: "3s" }]);
    const keeper = world.app.start("keeper run --json");
    await keeper.waitFor({ type: "decision" });
    const before = world.proxy.calls.length;
    await world.job.send("schedule", [0, 0]);
    await keeper.waitFor({ type: "receipt", outcome: "success" });
    const polls = world.proxy.calls.slice(before).filter(({ params }) => params[0] === "latest");
    assert.ok(polls.length < 20, `${polls.length} polls, where POLL_MS alone makes 150`);
  });

  test("check_every takes only a time", async (t) => {
    const { app } = await startTimed(t, [{ ...WORK, check_every: "5 blocks" }], { accept: false });
    (await app.run("accept")).expect(EXIT.USAGE, /profile.yaml:\d+.*check_every: expected such as/);
  });

  test("the bound stops new calls, tends the open one, and makes health fail", async (t) => {
    const action = { name: "endless", call: "job.tick(0)", overdue: "2s" };
    const { app, anvil, proxy } = await startTimed(t, [action]);
    const before = proxy.calls.length;
    const keeper = await startMonitored(app, "keeper", { MAX_CALLS_PER_DAY: "9700" });
    await keeper.untilHealth(503, /endless has not been looked at.*MAX_CALLS_PER_DAY/);
    assert.ok(proxy.calls.length - before < 150, "100 calls may be saved up");
    const metrics = await keeper.metrics();
    assert.equal(metrics.pending_transactions, 0);
    assert.ok((await anvil.blockNumber()) > 2);
  });

  test("`accept` and a dry run state the calls a day that an idle keeper makes", async (t) => {
    const world = await startTimed(t, [WORK, SELDOM], { chain: slots(12), accept: false });
    const alerts = [{ name: "late", for_each: [1, 2], when: "job.due() < item", text: "{item}" }];
    world.writeProfile({ actions: [WORK, SELDOM], alerts });
    const env = { POLL_MS: "1000" };
    const { calls, detail } = (await world.app.succeed("accept --json", env)).find({
      type: "calls",
    });
    const dry = await world.app.succeed("keeper once", { ...env, DRY_RUN: "true" });
    assert.ok(dry.stdout.includes(detail), dry.stdout);

    const keeper = await startOnSlots(world, 12);
    await keeper.slot();
    const before = world.proxy.calls.length;
    await keeper.slot();
    const pass = world.proxy.calls.slice(before).filter(({ params }) => params[0] !== "latest");
    assert.equal(calls, pass.length * 7200 + DAY + 2880);
  });
});
