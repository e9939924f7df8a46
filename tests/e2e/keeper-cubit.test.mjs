// The keeper with the cubit-bounty profile, against the reference contracts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { deployCubit } from "../support/cubit.mjs";
import { assertMined, startKeeper, verdict } from "../support/keeper.mjs";
import { createWorkspace, EXIT } from "../support/keepwatch.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";
import { compileFile } from "../support/solc.mjs";

const LIVE = { DRY_RUN: "false", KEEPER_PRIVATE_KEY: accounts.keeper.key };

/** A market in which all three actions are due. */
async function startBusyMarket(t) {
  const anvil = await startAnvil(t);
  const cubit = await deployCubit(anvil);
  await cubit.buy("2");
  await cubit.sell(10);
  await cubit.hook.send("raiseFloor");
  await cubit.sell(70);
  const proxy = await startProxy(t, anvil);
  const app = createWorkspace(t, {
    manifest: cubit.manifest,
    env: {
      RPC_URL: proxy.url,
      PROFILE: "cubit-bounty",
      POLL_MS: "20",
    },
  });
  return { anvil, cubit, proxy, app };
}

test("a dry run needs no key, sends nothing and reports what it saw", async (t) => {
  const { cubit, proxy, app } = await startBusyMarket(t);
  await cubit.hook.send("rebalance");

  const { stdout } = await app.succeed("keeper once");
  for (const part of [
    "31337",
    "manifest.json",
    cubit.hook.address,
    cubit.registry.address,
    cubit.lens.address,
  ]) {
    assert.ok(stdout.includes(part), `${part} is missing from:\n${stdout}`);
  }
  for (const part of [
    /revision\W+0/i,
    /not accepted/i,
    /rebalance.*CooldownActive/,
    /raiseFloor/,
    /burnAbsorbed/,
    /gas/i,
    /cost/i,
    /bounty.*0\.005/is,
  ]) {
    assert.match(stdout, part);
  }

  const decision = (await app.succeed("keeper once --json")).find({ type: "decision" });
  assert.deepEqual([decision.action, decision.outcome], ["raiseFloor", "would_send"]);
  assert.deepEqual(
    decision.actions.map(({ name, eligible }) => [name, eligible]),
    [
      ["rebalance", false],
      ["raiseFloor", true],
      ["burnAbsorbed", true],
    ],
  );
  const { gas, cost, bounty } = verdict(decision, "raiseFloor");
  assert.equal(bounty, String(await cubit.hook.read("raiseFloor")));
  assert.ok(gas > 21000 && BigInt(cost) > BigInt(gas));
  assert.deepEqual(proxy.sent, []);
});

test("a key alone does not end the dry run", async (t) => {
  const { proxy, app } = await startBusyMarket(t);
  await app.succeed("accept");
  const run = await app.succeed("keeper once --json", { ...LIVE, DRY_RUN: undefined });
  assert.equal(run.find({ type: "decision" }).outcome, "would_send");
  assert.deepEqual(proxy.sent, []);
});

test("it rebalances, then places funds, then burns, one action a block", async (t) => {
  const market = await startBusyMarket(t);
  const { anvil, cubit, app } = market;
  await app.succeed("accept");
  const keeper = await startKeeper(market, LIVE);
  const idle = await keeper.step(3);

  const receipts = keeper.filter({ type: "receipt" });
  const mined = await assertMined(anvil, ["call", "call", "call"]);
  assert.deepEqual(
    keeper.filter({ type: "attempt" }).map(({ action }) => action),
    ["rebalance", "raiseFloor", "burnAbsorbed"],
  );
  assert.deepEqual(
    receipts.map(({ hash, outcome }) => [hash, outcome]),
    mined.map(({ hash }) => [hash, "success"]),
  );
  const paid = (await cubit.hook.events("BountyPaid")).slice(1);
  assert.deepEqual(
    receipts.map(({ bounty }) => bounty),
    paid.map(({ args }) => String(args.amount)),
  );
  assert.deepEqual([idle.action, idle.outcome], [null, "idle"]);
  (await keeper.stop()).expect(EXIT.DONE);
});

test("it rebalances in the first block after the cooldown", async (t) => {
  const market = await startBusyMarket(t);
  const { anvil, cubit, app } = market;
  const last = Number((await cubit.hook.send("rebalance")).blockNumber);
  await cubit.buy("4");
  await app.succeed("accept");
  const keeper = await startKeeper(market, { ...LIVE, ACTIONS: "rebalance" });
  const { block } = await keeper.stepUntil(() => keeper.find({ type: "receipt" }));
  assert.equal(block, last + Number(await cubit.hook.read("REBALANCE_COOLDOWN")));
  await assertMined(anvil, ["call"]);
});

test("an action outside the limits, or switched off, yields to the next", async (t) => {
  const { app } = await startBusyMarket(t);
  const decide = async (env) =>
    (await app.succeed("keeper once --json", env)).find({ type: "decision" });

  assert.equal((await decide({ ACTIONS: "burnAbsorbed,raiseFloor" })).action, "raiseFloor");
  const costly = verdict(await decide(), "raiseFloor");
  const decision = await decide({
    ACTIONS: "raiseFloor,burnAbsorbed",
    MAX_GAS: String(costly.gas - 1000),
  });
  assert.match(verdict(decision, "raiseFloor").reason, /MAX_GAS/);
  assert.equal(decision.action, "burnAbsorbed");
});

test("every read of a pass names the same block", async (t) => {
  const { anvil, proxy, app } = await startBusyMarket(t);
  proxy.onCall("eth_call", () => anvil.mine().then(() => undefined));
  const { block } = (await app.succeed("keeper once --json")).find({ type: "decision" });
  const { hash, number } = await anvil.block(block);
  for (const { params } of proxy.callsOf("eth_call")) {
    assert.ok([hash, number].includes(params[1].blockHash ?? params[1]), JSON.stringify(params));
  }
});

test("the key of the deployer, the team or the guardian is refused", async (t) => {
  const { proxy, app } = await startBusyMarket(t);
  await app.succeed("accept");
  for (const role of ["deployer", "team", "guardian"]) {
    const run = await app.run("keeper once", { ...LIVE, KEEPER_PRIVATE_KEY: accounts[role].key });
    run.expect(EXIT.USAGE, new RegExp(role));
  }
  assert.deepEqual(proxy.sent, []);
});

test("a live keeper needs an acceptance", async (t) => {
  const { proxy, app } = await startBusyMarket(t);
  (await app.run("keeper once", LIVE)).expect(EXIT.OPERATOR, /keepwatch accept/);
  await app.succeed("accept");
  assert.deepEqual(proxy.sent, []);
  await app.succeed("keeper once", LIVE);
  assert.equal(proxy.sent.length, 1);
});

test("a new lens stops new actions until accept, which needs no restart", async (t) => {
  const market = await startBusyMarket(t);
  const { anvil, cubit, proxy, app } = market;
  await app.succeed("accept");
  const keeper = await startKeeper(market, { ...LIVE, ACTIONS: "rebalance" });
  await keeper.step();
  const lens = await cubit.replaceLens();
  await cubit.buy("2");
  await anvil.mine(20);
  await keeper.step(2);
  assert.equal(await cubit.hook.read("canRebalance"), true);
  assert.equal(proxy.sent.length, 1);
  await keeper.waitForText(/keepwatch accept/);

  const { stdout } = await app.succeed("accept");
  assert.ok(stdout.includes(cubit.lens.address) && stdout.includes(lens.address), stdout);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 1, outcome: "success" }));
});

test("a lens of another hook fails the links", async (t) => {
  const { anvil, cubit, proxy, app } = await startBusyMarket(t);
  const { BountyLens } = compileFile("contracts/BountyLens.sol");
  const stray = await deploy(anvil, BountyLens, [(await deployCubit(anvil)).hook.address]);
  await cubit.registry.send("setLens", [stray.address], { from: accounts.team.address });

  (await app.run("accept")).expect(EXIT.USAGE, /lens\.hook\(\) == hook/);
  (await app.run("keeper once")).expect(EXIT.USAGE, /lens\.hook\(\) == hook/);
  assert.deepEqual(proxy.sent, []);
});

test("an unexpected revert is reported, and yields to the next action", async (t) => {
  const { cubit, proxy, app } = await startBusyMarket(t);
  await app.succeed("accept");
  const rebalance = toFunctionSelector("rebalance()");
  proxy.onCall("*", ({ params }) =>
    params?.[0]?.data === rebalance ? rpcError("execution reverted", 3, "0x12345678") : undefined,
  );
  const run = (await app.run("keeper once --json", LIVE)).expect(
    EXIT.FAULT,
    /rebalance.*0x12345678/,
  );
  assert.ok(run.find({ type: "receipt", action: "raiseFloor", outcome: "success" }));
  assert.deepEqual(await cubit.hook.events("Rebalanced"), []);
});
