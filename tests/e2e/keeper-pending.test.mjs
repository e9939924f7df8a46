// A transaction's life between its first send and its final block.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { JOB_BOUNTY, startJob } from "../support/job.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper } from "../support/keeper.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";

const RIVAL = { from: accounts.rival.address };

const attempts = (keeper) => keeper.filter({ type: "attempt" });
const distinct = (sent) => [...new Map(sent.map((it) => [it.hash, it])).values()];

/** A keeper whose first call has been sent, but which no block includes. */
async function startStuck(t, options) {
  const world = await startJob(t, { due: 1, bounty: parseEther("0.01"), ...options });
  world.proxy.hold();
  const keeper = await startKeeper(world);
  assert.equal(world.proxy.held.size, 1);

  /** One block at this base fee, and the keeper's pass on it. */
  const stepAt = async (gwei, count = 1) => {
    for (let block = 0; block < count; block++) {
      await setBaseFee(world.anvil, BigInt(gwei) * GWEI);
      await keeper.step();
    }
  };
  return { ...world, keeper, stepAt, original: world.proxy.sent[0] };
}

test("with work always due, it acts in every block", async (t) => {
  const world = await startJob(t, { due: 100 });
  const keeper = await startKeeper(world);
  await keeper.step(10);
  const mined = await assertMined(world.anvil, Array(10).fill("call"));
  assert.equal(new Set(mined.map(({ blockNumber }) => blockNumber)).size, 10);
  assert.equal(distinct(world.proxy.sent).length, 11);
});

test("dropped bytes are sent again, and a fair price is not raised", async (t) => {
  const { anvil, proxy, keeper, original } = await startStuck(t);
  await keeper.step(8);
  await proxy.release([]);
  const receipt = await keeper.stepUntil(() => keeper.find({ type: "receipt" }));
  assert.equal(receipt.hash, original.hash);
  assert.equal(distinct(proxy.sent).length, 1);
  await assertMined(anvil, ["call"]);
});

test("when fees rise, both fields are raised after BUMP_AFTER_BLOCKS", async (t) => {
  const { anvil, proxy, keeper, stepAt, original } = await startStuck(t, {
    env: { BUMP_AFTER_BLOCKS: "4" },
  });
  await stepAt(10, 3);
  assert.equal(attempts(keeper).length, 1);
  await stepAt(10);
  const replacement = proxy.held.get(0);
  assert.notEqual(replacement.hash, original.hash);
  assert.ok(replacement.maxFeePerGas > 10n * GWEI);
  assert.equal(replacement.data, original.data);

  await proxy.release();
  await keeper.step();
  assert.equal(keeper.find({ type: "receipt" }).hash, replacement.hash);
  await assertMined(anvil, ["call"]);
});

test("bumps leave room under MAX_FEE_GWEI for a cancel", async (t) => {
  const { anvil, job, proxy, keeper, stepAt } = await startStuck(t, {
    env: { MAX_FEE_GWEI: "20", BUMP_AFTER_BLOCKS: "1" },
  });
  for (const gwei of [4, 6, 8, 10, 13, 16, 19, 25, 40]) await stepAt(gwei);
  assert.ok(attempts(keeper).length > 1);

  await setBaseFee(anvil, GWEI);
  await job.send("work", [], RIVAL);
  await keeper.stepUntil(() => proxy.held.get(0).to === accounts.keeper.address.toLowerCase());
  for (const { maxFeePerGas } of proxy.sent) assert.ok(maxFeePerGas <= 20n * GWEI);
});

test("a call is not bumped past what its bounty pays", async (t) => {
  const { proxy, stepAt } = await startStuck(t, { bounty: parseEther("0.001") });
  await stepAt(40, 8);
  assert.equal(distinct(proxy.sent).filter(({ data }) => data).length, 1);
});

test("a node that demands 25 % gets it, at one new attempt a block or fewer", async (t) => {
  const { proxy, keeper, stepAt, original } = await startStuck(t);
  proxy.replacementPercent = 25;
  proxy.replacementError = "INTERNAL_ERROR: could not replace existing tx";
  for (let blocks = 1; proxy.held.get(0).hash === original.hash; blocks++) {
    const before = attempts(keeper).length;
    await stepAt(3);
    assert.ok(attempts(keeper).length <= Math.min(before + 1, 5) && blocks < 20, `${keeper}`);
  }
  await proxy.release();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 0, outcome: "success" }));
});

test("the original is mined as its replacement goes out, and receipts come late", async (t) => {
  const { anvil, proxy, keeper, stepAt, original } = await startStuck(t);
  await stepAt(10, 3);
  assert.equal(attempts(keeper).length, 2);

  const showReceipts = proxy.onCall("eth_getTransactionReceipt", () => ({ result: null }));
  await setBaseFee(anvil, GWEI / 2n);
  await keeper.step();
  await proxy.release([original]);
  await keeper.step(5);
  showReceipts();

  const receipt = await keeper.stepUntil(() => keeper.find({ type: "receipt" }));
  assert.deepEqual([receipt.hash, receipt.outcome], [original.hash, "success"]);
  assert.ok(proxy.sent.every(({ nonce }) => nonce === 0));
  await assertMined(anvil, ["call"]);
});

test("when a rival does the job, a cancel takes the nonce and the next job runs", async (t) => {
  const { anvil, job, proxy, keeper, stepAt } = await startStuck(t);
  await job.send("work", [], RIVAL);
  await stepAt(10, 5);
  assert.deepEqual(
    [
      ...new Set(
        attempts(keeper)
          .slice(1)
          .map(({ kind }) => kind),
      ),
    ],
    ["cancel"],
  );

  await proxy.release();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 0, outcome: "cancelled" }));
  await job.send("setDue", [1]);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 1, outcome: "success" }));
  await assertMined(anvil, ["cancel", "call"]);
});

test("a call whose bounty falls to dust is cancelled, but not one that still pays", async (t) => {
  const { anvil, job, proxy, keeper } = await startStuck(t);
  await job.send("setBounty", [parseEther("0.005")]);
  await keeper.catchUp();
  assert.equal(attempts(keeper).length, 1);
  await job.send("setBounty", [1n]);
  await keeper.catchUp();
  await proxy.release();
  await keeper.step();
  await assertMined(anvil, ["cancel"]);
});

test("a lower MAX_GAS frees a nonce whose gas limit the node refuses", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, proxy } = world;
  proxy.onCall("eth_sendRawTransaction", () =>
    proxy.sent.at(-1).gas > 65000n ? rpcError("transaction gas limit too high") : undefined,
  );
  const first = await startKeeper(world);
  await first.waitForText(/gas limit too high/);
  await first.stop();
  await (await startKeeper(world, { MAX_GAS: "65000" })).step(2);
  await assertMined(anvil, ["call"]);
});

test("after a revision change the open call is never bumped, and nothing new starts", async (t) => {
  const { anvil, job, proxy, keeper, stepAt } = await startStuck(t, { due: 5 });
  await job.send("revise");
  await stepAt(10, 6);
  assert.equal(keeper.filter({ type: "attempt", kind: "call" }).length, 1);

  await setBaseFee(anvil, GWEI / 2n);
  await keeper.step();
  await proxy.release();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 0 }));
  await keeper.step(3);
  assert.ok(proxy.sent.every(({ nonce }) => nonce === 0));
});

for (const [stillDue, expected] of [
  [3, ["call", "call", "call"]],
  [1, ["call", "cancel", "cancel"]],
]) {
  test(`three nonces reorged away, with ${stillDue} of their jobs left, settle in order`, async (t) => {
    const world = await startJob(t, { due: 3, node: { slotsInAnEpoch: 16 } });
    const { anvil, job, proxy } = world;
    const keeper = await startKeeper(world);
    await keeper.step(3);
    await assertMined(anvil, ["call", "call", "call"]);

    process.kill(keeper.pid, "SIGSTOP");
    await anvil.rpc("anvil_reorg", 3, []);
    await job.send("setDue", [stillDue]);
    const sentBefore = proxy.sent.length;
    process.kill(keeper.pid, "SIGCONT");
    await keeper.catchUp();
    await keeper.stepUntil(async () => (await anvil.nonce(accounts.keeper.address)) >= 3);
    await keeper.step(2);

    await assertMined(anvil, expected);
    const nonces = proxy.sent.slice(sentBefore).map(({ nonce }) => nonce);
    assert.deepEqual(nonces, nonces.toSorted());
  });
}

test("with SEND_URL, calls go only there, and a stale one is cancelled there and its nonce passes on", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, job, proxy, app } = world;
  const builder = await startProxy(t, anvil);
  builder.hold();
  const keeper = await startKeeper(world, { SEND_URL: builder.url });

  // A private endpoint includes neither calls that revert nor cancels.
  await job.send("work", [], RIVAL);
  await keeper.step(4);
  assert.deepEqual(
    builder.sent.map(({ to, data }) => (data ? "call" : to)),
    ["call", accounts.keeper.address.toLowerCase()],
  );
  await builder.release([]);
  await job.send("setDue", [1]);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "success" }));

  await assertMined(anvil, ["call"]);
  assert.deepEqual(proxy.sent, []);
  assert.equal(builder.calls.length, builder.sent.length);
  const journaled = attempts(keeper).map(({ hash }) => hash);
  assert.ok(builder.sent.every(({ hash, nonce }) => nonce === 0 && journaled.includes(hash)));
  assert.equal((await app.succeed("status --json")).find({ type: "nonces" }).next, 1);
});

test("a private call that went stale is signed anew when its job is due again", async (t) => {
  const { anvil, job, app } = await startJob(t, { due: 1 });
  const builder = await startProxy(t, anvil);
  app.env.SEND_URL = builder.url;
  builder.onCall("eth_sendRawTransaction", () => {
    const { raw, hash, data } = builder.sent.at(-1);
    return raw === builder.sent[0].raw || !data ? { result: hash } : undefined;
  });
  const first = app.start("keeper once --json");
  await first.waitFor({ type: "attempt" });
  await first.kill();
  await job.send("work", [], RIVAL);
  await app.succeed("keeper once");
  await job.send("setDue", [1]);
  await app.succeed("keeper once");
  await assertMined(anvil, ["call"]);
});

test("a receipt is still followed when the node calls its head final", async (t) => {
  const { anvil, app } = await startJob(t, { due: 1, node: { slotsInAnEpoch: 0 } });
  await anvil.mine(40);
  await app.succeed("keeper once");
  await anvil.rpc("anvil_reorg", 1, []);
  assert.ok((await app.succeed("keeper once --json")).find({ type: "reorg" }));
  await assertMined(anvil, ["call"]);
});

test("bumps stop at three times the fresh quote, whatever the node demands", async (t) => {
  const { proxy, keeper, stepAt } = await startStuck(t, { env: { BUMP_AFTER_BLOCKS: "1" } });
  proxy.replacementPercent = 10_000;
  await stepAt(3, 25);
  const quote = (2n * 3n + 1n) * GWEI;
  assert.ok(distinct(proxy.sent).length > 2);
  for (const { maxFeePerGas } of proxy.sent) assert.ok(maxFeePerGas <= 3n * quote);
  await keeper.waitForText(/still refuses 0x\w+ as underpriced/);
});

test("a spent daily ceiling does not block a cancel", async (t) => {
  const world = await startStuck(t);
  const { anvil, job, proxy } = world;
  await world.keeper.kill();
  await job.send("work", [], RIVAL);
  const keeper = await startKeeper(world, { MAX_DAILY_SPEND_ETH: "0" });
  await proxy.release();
  await keeper.step();
  await assertMined(anvil, ["cancel"]);
});

test("a call that wins against its own cancel is reported as what it was", async (t) => {
  const { anvil, job, proxy, keeper, original } = await startStuck(t);
  await job.send("work", [], RIVAL);
  await keeper.stepUntil(() => keeper.find({ type: "attempt", kind: "cancel" }));
  await job.send("setDue", [1]);
  await keeper.catchUp();
  await proxy.release([original]);
  await keeper.step();
  assert.ok(keeper.find({ type: "receipt", hash: original.hash, outcome: "success" }));
  await assertMined(anvil, ["call"]);
});

test("a call that a reorg moves to another block is counted once", async (t) => {
  const world = await startJob(t, { due: 1, node: { slotsInAnEpoch: 16 } });
  const { anvil, proxy, app } = world;
  await app.succeed("keeper once");
  await anvil.mine();
  await anvil.rpc("anvil_reorg", 2, [[proxy.sent[0].raw, 1]]);
  await app.succeed("keeper once");

  const [{ blockNumber }] = await assertMined(anvil, ["call"]);
  const status = await app.succeed("status --json");
  const shown = status
    .filter({ type: "transaction" })
    .map(({ block, outcome }) => [block, outcome]);
  assert.deepEqual(shown, [[Number(blockNumber), "success"]]);
  assert.equal(status.find({ type: "totals" }).bounties, String(JOB_BOUNTY));
});

test("a receipt is believed only once its block is on the chain", async (t) => {
  const world = await startJob(t, { due: 5 });
  const { proxy } = world;
  const believe = proxy.onCall("eth_getTransactionReceipt", async (_, forward) => {
    const { result } = await forward();
    return { result: result && { ...result, blockHash: `0x${"ab".repeat(32)}` } };
  });
  const keeper = await startKeeper(world);
  await keeper.step(3);
  assert.deepEqual(keeper.filter({ type: "receipt" }), []);
  believe();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 1 }));
});

test("a receipt is followed until its block is final", async (t) => {
  const world = await startJob(t, { due: 1, node: { slotsInAnEpoch: 4 } });
  const keeper = await startKeeper(world);
  const state = async () =>
    (await world.app.succeed("status --json")).find({ type: "transaction" }).state;
  await keeper.step(2);
  assert.equal(await state(), "mined");
  await world.anvil.mine(64);
  await keeper.step(2);
  assert.equal(await state(), "final");
});

test("when a block's first transaction takes the job, ours reverts and work goes on", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, job } = world;
  const keeper = await startKeeper(world);
  await job.submit("work", [], { ...RIVAL, gas: 100_000, gasPrice: 50n * GWEI });
  await keeper.step();
  await job.send("setDue", [1]);
  await keeper.catchUp();
  await keeper.step();
  await assertMined(anvil, ["revert", "call"]);
  assert.deepEqual(
    keeper.filter({ type: "receipt" }).map(({ outcome }) => outcome),
    ["reverted", "success"],
  );
});
