// Calls that carry the chain's coin, and the functions `balance` and `encode`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { encodeAbiParameters, encodeFunctionData, parseAbiParameters, parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { assertMined, GWEI, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { rpcError } from "../support/proxy.mjs";
import { compileFile } from "../support/solc.mjs";
import { startWorld } from "../support/world.mjs";

const { Toll } = compileFile("tests/contracts/Toll.sol");
const WALLET = accounts.keeper.address;
const FEE = parseEther("0.01");
const env = { MAX_VALUE_ETH: "0.01" };

const one = (action) => ({
  actions: [{ name: "work", call: "job.pass()", value: "job.fee()", ...action }],
});
const workOf = (run) => verdict(run.find({ type: "decision" }), "work");
const totals = async (app) => (await app.succeed("status --json")).find({ type: "totals" });

test("value needs MAX_VALUE_ETH, and counts against the daily ceiling", async (t) => {
  const { anvil, app, once } = await startWorld(t, Toll, one());
  assert.match((await app.succeed("accept")).stdout, /work has a value, and MAX_VALUE_ETH is 0/);
  assert.match(workOf(await once()).reason, /would carry 0.01 ETH, over MAX_VALUE_ETH \(0\)/);

  const limits = { ...env, MAX_DAILY_SPEND_ETH: "0.025" };
  await once(limits);
  await once(limits);
  assert.match(workOf(await once(limits)).reason, /MAX_DAILY_SPEND_ETH leaves 0.004/);
  for (const { value } of await assertMined(anvil, ["call", "call"]))
    assert.equal(BigInt(value), FEE);
  const { gasPaid, valuePaid, spentInDay } = await totals(app);
  assert.equal(BigInt(valuePaid), 2n * FEE);
  assert.equal(BigInt(spentInDay), BigInt(gasPaid) + 2n * FEE);
});

test("a dry run shows the value without funds, and a live keeper wants them", async (t) => {
  const { anvil, app, once } = await startWorld(t, Toll, one(), { env });
  await anvil.rpc("anvil_setBalance", WALLET, toQuantity(FEE / 2n));
  await anvil.mine();
  const { eligible, value } = workOf(await once({ DRY_RUN: "true" }));
  assert.deepEqual({ eligible, value }, { eligible: true, value: String(FEE) });
  (await app.run("keeper once")).expect(EXIT.FAULT, /may cost 0.010\d* ETH.*fund it/);
});

test("the probe alone finds the gas of a call with value", async (t) => {
  const { anvil, proxy, once } = await startWorld(t, Toll, one(), { env });
  proxy.onCall("eth_estimateGas", () => rpcError("internal error"));
  const { gas } = workOf(await once());
  const [{ receipt }] = await assertMined(anvil, ["call"]);
  assert.ok(Math.abs(gas - Number(receipt.gasUsed)) < 500, `${gas} for ${receipt.gasUsed}`);
});

test("a reverted call spends only its gas", async (t) => {
  const world = await startWorld(t, Toll, one({ expected: "Closed" }), { env });
  const keeper = await startKeeper(world);
  const first = { maxFeePerGas: 100n * GWEI, maxPriorityFeePerGas: 100n * GWEI, gas: 100000 };
  await world.job.submit("setClosed", [true], first);
  await keeper.step();
  await assertMined(world.anvil, ["revert"]);
  const { gasPaid, valuePaid, spentInDay } = await totals(world.app);
  assert.deepEqual({ valuePaid, spentInDay }, { valuePaid: "0", spentInDay: gasPaid });
});

test("value is taken off the profit, and not off the measured bounty", async (t) => {
  const paid = one({ call: "job.earn()", bounty: "result" });
  const { app, once } = await startWorld(t, Toll, paid, { env });
  assert.match(workOf(await once({ MIN_PROFIT_ETH: "0.015" })).reason, /the profit of 0.009/);
  await once();
  assert.equal(BigInt((await totals(app)).bounties), 2n * FEE);
});

test("the acceptance binds the value, also where a param gives it", async (t) => {
  const profile = { params: { TOLL: "0.01 ether" }, ...one({ value: "TOLL" }) };
  const { app } = await startWorld(t, Toll, profile, { env });
  (await app.run("keeper once", { TOLL: "0.005" })).expect(EXIT.OPERATOR, /accept/);
});

test("value is refused for a function that is not payable, and as a fraction", async (t) => {
  const { app, writeProfile } = await startWorld(t, Toll, one({ call: "job.setFee(1)" }), {
    accept: false,
  });
  (await app.run("accept")).expect(EXIT.USAGE, /setFee\(uint256\) takes no value/);
  for (const value of ["0.01", "-1", "1e40"]) {
    writeProfile(one({ value }));
    (await app.run("accept")).expect(EXIT.FAULT, /no whole amount of wei/);
  }
});

test("a payment tops up an account, as long as the wallet's true balance allows", async (t) => {
  const poor = `0x${"12".repeat(20)}`;
  const when = `balance(${poor}) < 1 ether and balance(wallet) > 0.99 ether`;
  const topUp = one({ call: undefined, to: poor, data: "0x", value: "0.01 ether", when });
  const { anvil, once } = await startWorld(t, Toll, topUp, { env });
  await anvil.rpc("anvil_setBalance", WALLET, toQuantity(parseEther("1")));
  await anvil.mine();
  await once();
  assert.match(workOf(await once()).reason, /balance\(wallet\) > 0.99 ether is false \(989/);
  assert.equal(await anvil.balance(poor), FEE);
});

test("encode gives the bytes that viem gives", async (t) => {
  const call = "job.keep(encode(job.sample(), 'é', [job], int8(-3), encode(job.setFee(5))))";
  const { job, once } = await startWorld(t, Toll, one({ call, value: undefined }));
  await once();
  const expected = encodeAbiParameters(
    parseAbiParameters("(bytes32,int24[2],bytes),string,address[],int8,bytes"),
    [
      await job.read("sample"),
      "é",
      [job.address],
      -3,
      encodeFunctionData({ abi: Toll.abi, functionName: "setFee", args: [5n] }),
    ],
  );
  assert.equal(await job.read("kept"), expected);
});
