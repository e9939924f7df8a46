// A keeper for tests/contracts/Timed.sol, on a chain whose time the test may step by hand.
import { startKeeper } from "./keeper.mjs";
import { compileFile } from "./solc.mjs";
import { startWorld } from "./world.mjs";

export const WORK = {
  name: "work",
  when: "job.due() > 0",
  call: "job.work()",
  bounty: "result.paid",
  expected: ["NotDue"],
};
export const tickEvery = (every) => ({ name: "tick", every, call: "job.tick(0)" });

/** The manifest's facts for a chain with slots. */
export const slots = (seconds, blockTime = "slots") => ({ slotMs: seconds * 1000, blockTime });

/** Takes startWorld's options. `step(seconds)` mines a block that much after the last one. */
export async function startTimed(t, actions, options) {
  const { Timed } = compileFile("tests/contracts/Timed.sol");
  const world = await startWorld(t, Timed, { actions }, options);
  const { anvil, job } = world;
  world.time = async () => Number((await anvil.block()).timestamp);
  world.step = async (seconds) => anvil.mineAt((await world.time()) + seconds);
  /** The time and height of each mined call that logged this event. */
  world.runs = async (event) =>
    (await job.events(event)).map(({ args }) => ({
      time: Number(args.time),
      height: Number(args.height),
    }));
  return world;
}

/** Mines `count` blocks a slot apart, and starts the keeper. Its `slot()` mines the next one. */
export async function startOnSlots(world, seconds, { count = 3, env } = {}) {
  await world.anvil.automine(false);
  for (let i = 0; i < count; i++) await world.step(seconds);
  const keeper = await startKeeper(world, env);
  keeper.slot = async (slotCount = 1) => {
    for (let i = 0; i < slotCount; i++) {
      await world.step(seconds);
      await keeper.catchUp();
    }
  };
  return keeper;
}
