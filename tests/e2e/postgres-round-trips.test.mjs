// A database may be far away, so the keeper must not wait for it once for each job.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startCrowd } from "../support/crowd.mjs";
import { GWEI, startKeeper } from "../support/keeper.mjs";
import { startLink, startPostgres } from "../support/postgres.mjs";

const postgres = await startPostgres({ after });

/** The protocol's message that ends a round trip. */
const SYNC = "S\0\0\0\x04";
const ROUND_TRIPS_MAX = 50;

/** A crowd whose `roundTripsOf(work)` counts how often the database is waited for. */
async function startCounted(t, options) {
  const link = await startLink(t, postgres.createDatabase());
  const world = await startCrowd(t, { ...options, env: { DATABASE_URL: link.url } });
  world.roundTripsOf = async (work) => {
    let traffic = "";
    link.onRequest = (bytes) => (traffic += bytes.toString("latin1"));
    await work();
    return traffic.split(SYNC).length - 1;
  };
  return world;
}

const assertFew = (count) =>
  assert.ok(count > 0 && count <= ROUND_TRIPS_MAX, `${count} round trips`);

test("the last runs of a list share their round trips", async (t) => {
  const world = await startCounted(t, { jobs: 1000, due: 0, action: { every: "1h" } });
  const keeper = await startKeeper(world);
  await world.job.send("setDue", [0, 100, true]);
  assertFew(await world.roundTripsOf(() => keeper.step()));
  await keeper.step();
  await world.assertRuns((id) => Number(id < 100));
});

test("so do the receipts of a burst that reverts", async (t) => {
  const action = { call: "job.share(item)", expected: ["Empty"] };
  const world = await startCounted(t, { jobs: 100, action });
  await world.job.send("setPot", [100]);
  const keeper = await startKeeper(world);
  const first = { maxFeePerGas: 100n * GWEI, maxPriorityFeePerGas: 50n * GWEI };
  await world.job.submit("setPot", [0], first);
  assertFew(await world.roundTripsOf(() => keeper.step()));
  const { lines } = await world.app.succeed("export transactions --json");
  assert.deepEqual(
    lines.map(({ outcome }) => outcome),
    Array(100).fill("reverted"),
  );
});
