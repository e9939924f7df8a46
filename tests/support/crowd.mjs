// A keeper with many open nonces, on tests/contracts/Crowd.sol.
import assert from "node:assert/strict";
import { accounts } from "./accounts.mjs";
import { compileFile } from "./solc.mjs";
import { startWorld } from "./world.mjs";

export const { Crowd } = compileFile("tests/contracts/Crowd.sol");

/** The first `due` of `jobs` are due. `action` adds keys, and the rest are startWorld's options. */
export async function startCrowd(
  t,
  { jobs = 30, due = jobs, perBlock = 100, action, ...options } = {},
) {
  const work = { name: "work", for_each: `range(${jobs})`, when: "job.due(item)" };
  const profile = {
    per_block: perBlock,
    actions: [{ ...work, call: "job.work(item)", ...action }],
  };
  const env = { MAX_DAILY_SPEND_ETH: "1", ...options.env };
  const world = await startWorld(t, Crowd, profile, { ...options, env });
  await world.job.send("setDue", [0, due, true]);

  /** Fails unless job `id` has run `expected(id)` times. */
  world.assertRuns = async (expected) => {
    const ids = [...Array(jobs).keys()];
    const runs = await Promise.all(ids.map((id) => world.job.read("runs", [id])));
    assert.deepEqual(runs.map(Number), ids.map(expected));
  };
  /** How many of the wallet's transactions each block holds that has any. */
  world.bursts = async () => {
    const counts = new Map();
    for (const { blockNumber } of await world.anvil.mined(accounts.keeper.address)) {
      counts.set(blockNumber, (counts.get(blockNumber) ?? 0) + 1);
    }
    return [...counts.values()];
  };
  return world;
}
