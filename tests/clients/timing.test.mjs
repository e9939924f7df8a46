// Whether a timed job lands in its block depends on what the client lets a call see.
import assert from "node:assert/strict";
import { assertMined } from "../support/keeper.mjs";
import { slots, startOnSlots, startTimed, WORK } from "../support/timed.mjs";
import { scenario } from "./scenario.mjs";

const SLOT = 12;

scenario("a timed job is never early, and on time with block overrides", async (t, client) => {
  const startNode = () => client.start();
  const world = await startTimed(t, [WORK], { startNode, chain: slots(SLOT) });
  const keeper = await startOnSlots(world, SLOT);
  const due = (await world.time()) + 3 * SLOT;
  await world.job.submit("schedule", [due, 0]);
  await keeper.slot(5);
  await assertMined(world.anvil, ["call"]);
  const [{ time }] = await world.runs("Worked");
  assert.equal(time - due, client.name === "geth" ? 0 : SLOT);
});

scenario(
  "a timed job runs although no block comes",
  async (t, client) => {
    const world = await startTimed(t, [WORK], { startNode: () => client.start() });
    await world.job.send("schedule", [(await world.time()) + 4, 0]);
    await world.app.start("keeper run --json").waitFor({ type: "receipt" });
    await assertMined(world.anvil, ["call"]);
  },
  { skip: { ethereumjs: "it has no pending block and no block overrides" } },
);
