// The reference contracts on their own, so that keeper tests and the demo can rely on them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { deployCubit } from "../support/cubit.mjs";
import { compileFile } from "../support/solc.mjs";

const refuses = (hook, call, error) =>
  assert.rejects(hook.read(call), { data: toFunctionSelector(`${error}()`) });

test("trades make each action due, each pays, and a wall can lie below the last", async (t) => {
  const { hook, lens, buy, sell } = await deployCubit(await startAnvil(t));
  await buy("2");
  await hook.send("rebalance");
  await sell(10);
  const preview = await lens.read("previewRaiseFloor");
  await hook.send("raiseFloor");
  await sell(70);
  await hook.send("raiseFloor");
  await hook.send("burnAbsorbed");
  await hook.send("burnAbsorbed");

  const [first, second] = (await hook.events("FloorRaised")).map(({ args }) => args);
  assert.deepEqual([first.wallId, first.level, first.addedEth], preview);
  assert.ok(second.level < first.level);
  assert.equal((await hook.read("walls", [0n]))[0], first.level);
  assert.equal((await hook.events("TokensBurned")).length, 1);
  const bounties = (await hook.events("BountyPaid")).filter(({ args }) => args.amount > 0n);
  assert.equal(bounties.length, 4);
});

test("the hook refuses by name, and the lens gives the same reason", async (t) => {
  const anvil = await startAnvil(t);
  const { hook, lens, buy, sell } = await deployCubit(anvil);
  const refusesFor = async (call, error) => {
    await refuses(hook, call, error);
    const { rebalanceReason, raiseReason } = await lens.read("snapshot");
    assert.equal(call === "rebalance" ? rebalanceReason : raiseReason, error);
  };
  const setProtocolFee = (on) =>
    hook.send("setProtocolFee", [on], { from: accounts.guardian.address });

  await refusesFor("rebalance", "ThresholdNotMet");
  await refusesFor("raiseFloor", "NothingToRaise");
  await buy("4");
  await setProtocolFee(true);
  await refusesFor("rebalance", "ProtocolFeeActive");
  await setProtocolFee(false);
  await hook.send("rebalance");
  await refusesFor("rebalance", "CooldownActive");

  for (let wall = 0n; wall < (await hook.read("MAX_WALLS")); wall++) {
    await buy("2");
    await sell(1);
    await hook.send("raiseFloor");
  }
  await sell(1);
  await refusesFor("raiseFloor", "WallLimitReached");

  const { BountyHook } = compileFile("contracts/BountyLens.sol");
  const unopened = await deploy(anvil, BountyHook, [
    accounts.team.address,
    accounts.guardian.address,
  ]);
  await refuses(unopened, "rebalance", "NotInitialized");
});

test("a wall that holds absorbed tokens takes no funds until they are burned", async (t) => {
  const { hook, buy, sell } = await deployCubit(await startAnvil(t));
  await buy("2");
  await sell(10);
  await hook.send("raiseFloor");
  const [, level] = await hook.read("previewRaiseFloor");
  await sell(70);
  while ((await hook.read("previewRaiseFloor"))[1] < level) await buy("0.04");

  await refuses(hook, "raiseFloor", "WallRangeNotEmpty");
  await hook.send("burnAbsorbed");
  await hook.send("raiseFloor");
  assert.equal(await hook.read("wallCount"), 1n);
});
