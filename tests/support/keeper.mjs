// Drives `keeper run` one block at a time, so that tests need no sleeps.
import assert from "node:assert/strict";
import { accounts } from "./accounts.mjs";
import { toQuantity } from "./anvil.mjs";

export const GWEI = 10n ** 9n;

const WALLET = accounts.keeper.address;
const STEPS_MAX = 100;

/** Turns automine off, starts the keeper of a startJob, and waits for its first pass. */
export async function startKeeper({ anvil, app }, env) {
  await anvil.automine(false);
  const keeper = app.start("keeper run --json", env);

  /** Waits for the pass on the present head, and gives its decision. */
  keeper.catchUp = async () => {
    const head = await anvil.blockNumber();
    return keeper.waitFor(({ type, block }) => type === "decision" && block >= head);
  };

  /** Mines `count` blocks, each followed by its pass, and gives the last decision. */
  keeper.step = async (count = 1) => {
    await anvil.mine();
    const decision = await keeper.catchUp();
    return count > 1 ? keeper.step(count - 1) : decision;
  };

  /** Steps until `probe` gives something truthy, and returns that. */
  keeper.stepUntil = async (probe) => {
    for (let steps = 0; steps < STEPS_MAX; steps++) {
      const found = await probe();
      if (found) return found;
      await keeper.step();
    }
    assert.fail(`${STEPS_MAX} blocks did not bring ${probe} from ${keeper}`);
  };

  await keeper.catchUp();
  return keeper;
}

/** What a decision says about one action. */
export const verdict = (decision, name) => decision.actions.find((action) => action.name === name);

/** Sets the base fee of the next block. */
export const setBaseFee = (anvil, wei) =>
  anvil.rpc("anvil_setNextBlockBaseFeePerGas", toQuantity(wei));

/** Fails unless the wallet's mined transactions are exactly these: "call", "cancel" or "revert". */
export async function assertMined(anvil, expected) {
  const mined = await anvil.mined(WALLET);
  const kind = ({ to, from, receipt }) =>
    receipt.status !== "0x1" ? "revert" : to === from ? "cancel" : "call";
  assert.deepEqual(mined.map(kind), expected);
  return mined;
}
