// A hundred open nonces in real pools, with each client's own way to simulate.
import assert from "node:assert/strict";
import { accounts } from "../support/accounts.mjs";
import { startCrowd } from "../support/crowd.mjs";
import { startKeeper } from "../support/keeper.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

const IN_ORDER = onlyGeth("it has no eth_simulateV1");

const start = (t, client, options) =>
  startCrowd(t, { ...options, startNode: (_, node) => client.start(node) });
const successes = (keeper) => keeper.filter({ type: "receipt", outcome: "success" }).length;

scenario(
  "a hundred calls land in one block",
  async (t, client) => {
    const world = await start(t, client, { jobs: 100 });
    // The proxy would pass the sends on in any order, and geth queues only 64 behind a gap.
    await (await startKeeper(world, { RPC_URL: world.anvil.url })).step(2);
    assert.deepEqual(await world.bursts(), [100]);
    await world.assertRuns(() => 1);
  },
  IN_ORDER,
);

scenario(
  "of a hundred open calls, a stale one is cancelled across a kill",
  async (t, client) => {
    const world = await start(t, client, { jobs: 100 });
    const { anvil: node, job, proxy } = world;
    proxy.hold();
    const first = await startKeeper(world);
    assert.equal(proxy.held.size, 100);
    await first.kill();
    await job.send("work", [50], { from: accounts.rival.address });
    await proxy.release([]);
    const keeper = await startKeeper(world);
    await keeper.stepUntil(() => successes(keeper) === 99);
    assert.equal(await node.nonce(accounts.keeper.address), 100);
    await world.assertRuns(() => 1);
  },
  IN_ORDER,
);

scenario("calls that compete for a pot never revert on chain", async (t, client) => {
  const action = { call: "job.share(item)", expected: ["Empty"] };
  const world = await start(t, client, { jobs: 12, action });
  await world.job.send("setPot", [4]);
  const keeper = await startKeeper(world);
  await keeper.stepUntil(() => successes(keeper) === 4);
  await keeper.step(2);
  assert.equal(await world.anvil.nonce(accounts.keeper.address), 4);
});

scenario(
  "a call that hides a lack of gas gets enough within a burst",
  async (t, client) => {
    const world = await start(t, client, { jobs: 10, action: { call: "job.forgive(item)" } });
    await (await startKeeper(world)).step(2);
    assert.deepEqual(await world.bursts(), [10]);
    await world.assertRuns(() => 1);
  },
  IN_ORDER,
);
