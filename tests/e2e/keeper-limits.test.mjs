// What the keeper may spend, and which answers of a contract let it send.
import assert from "node:assert/strict";
import { test } from "node:test";
import { formatEther, parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { Contract } from "../support/contract.mjs";
import { Behaviour, JOB_BOUNTY, startJob } from "../support/job.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { compileFile } from "../support/solc.mjs";

const WALLET = accounts.keeper.address;
const FEE_ORACLE = "0x420000000000000000000000000000000000000F";

/** Fails unless `keeper once` exits 0 without sending, for a reason that matches. */
async function assertWaits({ app, proxy }, env, reason) {
  const before = proxy.sent.length;
  const decision = (await app.succeed("keeper once --json", env)).find({ type: "decision" });
  assert.equal(decision.outcome, "idle");
  assert.match(verdict(decision, env.ACTIONS ?? "work").reason, reason);
  assert.equal(proxy.sent.length, before);
}

async function assertWorks({ app }, env) {
  const receipt = (await app.succeed("keeper once --json", env)).find({ type: "receipt" });
  assert.equal(receipt?.outcome, "success");
  return receipt;
}

test("MAX_GAS bounds the gas of a transaction", async (t) => {
  const world = await startJob(t, { due: 2 });
  await assertWaits(world, { MAX_GAS: "30000" }, /MAX_GAS/);
  await assertWorks(world, { MAX_GAS: "65000" });
  assert.ok(world.proxy.sent[0].gas <= 65000n);
});

test("MAX_FEE_GWEI bounds the fee cap", async (t) => {
  const world = await startJob(t, { due: 2, bounty: parseEther("0.1") });
  await setBaseFee(world.anvil, 20n * GWEI);
  await world.anvil.mine();
  await assertWaits(world, { MAX_FEE_GWEI: "15" }, /MAX_FEE_GWEI/);
  await assertWorks(world, { MAX_FEE_GWEI: "30" });
  assert.ok(world.proxy.sent[0].maxFeePerGas <= 30n * GWEI);
});

test("MIN_BOUNTY_ETH is a floor, to the wei", async (t) => {
  const world = await startJob(t, { due: 1 });
  await assertWaits(world, { MIN_BOUNTY_ETH: formatEther(JOB_BOUNTY + 1n) }, /MIN_BOUNTY_ETH/);
  await assertWorks(world, { MIN_BOUNTY_ETH: formatEther(JOB_BOUNTY) });
});

test("a bounty must cover its cost, unless MIN_PROFIT_ETH is negative", async (t) => {
  const world = await startJob(t, { due: 2, bounty: GWEI });
  await assertWaits(world, {}, /MIN_PROFIT_ETH/);
  await assertWorks(world, { MIN_PROFIT_ETH: "-0.001" });
  await world.job.send("setBounty", [JOB_BOUNTY]);
  await assertWaits(world, { MIN_PROFIT_ETH: formatEther(JOB_BOUNTY) }, /MIN_PROFIT_ETH/);
});

test("an unpaid action waits for a base fee within MAX_UNPAID_FEE_GWEI", async (t) => {
  const world = await startJob(t, { due: 1, bounty: 0n });
  await setBaseFee(world.anvil, 20n * GWEI);
  await world.anvil.mine();
  await assertWaits(world, { ACTIONS: "chore" }, /MAX_UNPAID_FEE_GWEI/);
  await world.anvil.mine(10);
  await assertWorks(world, { ACTIONS: "chore", MIN_BOUNTY_ETH: "1" });
});

test("dust that is due in every block cannot drain the wallet, even across a restart", async (t) => {
  const env = { ACTIONS: "chore", MAX_DAILY_SPEND_ETH: "0.0005" };
  const world = await startJob(t, { due: 1000, bounty: 0n, env });
  const before = await world.anvil.balance(WALLET);
  const keeper = await startKeeper(world);
  await keeper.step(25);
  await keeper.kill();

  await assertWaits(world, env, /MAX_DAILY_SPEND_ETH/);
  const spent = before - (await world.anvil.balance(WALLET));
  assert.ok(spent > parseEther("0.00025") && spent <= parseEther("0.0005"), `spent ${spent} wei`);
});

test("bounties received count against the day's spending", async (t) => {
  const world = await startJob(t, { due: 12, env: { MAX_DAILY_SPEND_ETH: "0.0004" } });
  await (await startKeeper(world)).step(12);
  assert.equal(await world.job.read("executions"), 12n);
});

test("an empty wallet is named, and work resumes once it is funded", async (t) => {
  const world = await startJob(t, { due: 1 });
  await world.anvil.rpc("anvil_setBalance", WALLET, "0x1");
  const keeper = await startKeeper(world);
  await keeper.step(2);
  await keeper.waitForText(/balance|funds/i);

  await world.anvil.rpc("anvil_setBalance", WALLET, toQuantity(parseEther("1")));
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 0, outcome: "success" }));
});

test("an expected refusal is a normal result, and any other revert a fault", async (t) => {
  const world = await startJob(t, { due: 1 });
  await world.job.send("setBehaviour", [Behaviour.REFUSES]);
  await assertWaits(world, {}, /NotDue/);
  await world.job.send("setBehaviour", [Behaviour.BREAKS]);
  (await world.app.run("keeper once")).expect(EXIT.FAULT, /work.*Broken\(.*7\)/);
  assert.deepEqual(world.proxy.sent, []);
});

test("a receipt gives the gas paid and the bounty, and tells a call that did nothing", async (t) => {
  const world = await startJob(t, { due: 2 });
  const { anvil, job, proxy, app } = world;
  const before = await anvil.balance(WALLET);
  const { bounty, cost } = await assertWorks(world);
  assert.equal(BigInt(bounty), JOB_BOUNTY);
  assert.equal(BigInt(cost), before + JOB_BOUNTY - (await anvil.balance(WALLET)));

  proxy.onNextCall("eth_sendRawTransaction", async () => {
    await job.send("setBehaviour", [Behaviour.DOES_NOTHING]);
  });
  const receipt = (await app.run("keeper once --json")).find({ type: "receipt" });
  assert.deepEqual([receipt.outcome, receipt.bounty], ["no_effect", "0"]);
});

test("an action that keeps reverting on chain is tried less and less often", async (t) => {
  const world = await startJob(t, { due: 1 });
  await world.job.send("setBehaviour", [Behaviour.FAILS_WHEN_MINED]);
  const keeper = await startKeeper(world);
  await keeper.step(40);
  const reverts = keeper.filter({ type: "receipt", outcome: "reverted" }).length;
  assert.ok(reverts >= 2 && reverts <= 7, `${reverts} reverts in 40 blocks`);

  await world.job.send("setBehaviour", [Behaviour.WORKS]);
  await world.anvil.mine(100);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "success" }));
});

test("on an OP-stack chain the L1 and operator fees count, and must be known", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, proxy, app } = world;
  const { FeeOracle } = compileFile("tests/contracts/FeeOracle.sol");
  await anvil.rpc("anvil_setCode", FEE_ORACLE, FeeOracle.deployedBytecode);
  const oracle = new Contract(anvil, FeeOracle.abi, FEE_ORACLE);

  await oracle.send("set", [JOB_BOUNTY, 0n, false]);
  await assertWaits(world, {}, /MIN_PROFIT_ETH/);
  await oracle.send("set", [0n, JOB_BOUNTY, false]);
  await assertWaits(world, {}, /MIN_PROFIT_ETH/);
  await oracle.send("set", [0n, 0n, true]);
  (await app.run("keeper once")).expect(EXIT.FAULT, /oracle|L1/);
  assert.deepEqual(proxy.sent, []);

  const l1Fee = JOB_BOUNTY / 10n;
  await oracle.send("set", [l1Fee, 0n, false]);
  proxy.onCall("eth_getTransactionReceipt", async (_, forward) => {
    const { result } = await forward();
    return { result: result && { ...result, l1Fee: toQuantity(l1Fee) } };
  });
  const { cost } = await assertWorks(world);
  const [{ receipt }] = await assertMined(anvil, ["call"]);
  assert.equal(BigInt(cost), BigInt(receipt.gasUsed) * BigInt(receipt.effectiveGasPrice) + l1Fee);
});
