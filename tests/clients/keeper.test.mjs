// The keeper against real pools and real blocks.
import assert from "node:assert/strict";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { postJson } from "../support/http.mjs";
import { assertMined, GWEI, startKeeper } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { seededRandom } from "../support/random.mjs";
import { until } from "../support/until.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

const WALLET = accounts.keeper.address;
const BOUNTY = parseEther("0.01");
const RIVAL = { from: accounts.rival.address, gas: 150_000, maxPriorityFeePerGas: 5n * GWEI };

const succeeded = (keeper, nonce = 0) =>
  keeper.stepUntil(() => keeper.find({ type: "receipt", nonce, outcome: "success" }));

/** A keeper whose first call waits in the pool. */
async function startPending(client, options) {
  const world = await client.startJob({ due: 1, bounty: BOUNTY, ...options });
  const keeper = await startKeeper(world);
  const [original] = await world.node.pooled(WALLET);
  assert.equal(original.hash, keeper.find({ type: "attempt" }).hash);
  return { ...world, keeper, original };
}

scenario(
  "with heads over HTTP, it works in every block and keeps true books",
  async (t, client) => {
    const world = await client.startJob({ due: 4, bounty: BOUNTY });
    const { node, app } = world;
    const before = await node.balance(WALLET);
    const keeper = await startKeeper(world);
    await keeper.step(4);
    await assertMined(node, Array(4).fill("call"));
    (await keeper.stop()).expect(EXIT.DONE);
    assert.doesNotMatch(keeper.stderr, /warning|error/i);

    const totals = (await app.succeed("status --json")).find({ type: "totals" });
    assert.equal(BigInt(totals.bounties), 4n * BOUNTY);
    const costs = keeper.filter({ type: "receipt" }).map(({ cost }) => BigInt(cost));
    const spent = before + 4n * BOUNTY - (await node.balance(WALLET));
    assert.equal(
      costs.reduce((sum, cost) => sum + cost),
      spent,
    );
  },
);

scenario(
  "heads come over WebSocket without polling",
  async (t, client) => {
    const world = await client.startJob({ due: 3, bounty: BOUNTY });
    const keeper = await startKeeper(world, { WS_URL: world.node.wsUrl, POLL_MS: "3600000" });
    await keeper.waitForText(/subscribed/);
    await keeper.step(3);
    await assertMined(world.node, ["call", "call", "call"]);
  },
  { skip: { ethereumjs: "it has no eth_subscribe" } },
);

scenario("when full blocks raise the fees, the pool takes its bump", async (t, client) => {
  const { node, keeper, original } = await startPending(client);
  const replacement = await keeper.stepUntil(async () => {
    const [pooled] = await node.pooled(WALLET);
    if (pooled.hash !== original.hash) return pooled;
    await node.crowd();
  });
  assert.equal(replacement.input, original.input);
  assert.equal((await succeeded(keeper)).hash, replacement.hash);
  await assertMined(node, ["call"]);
});

scenario("when a rival does the job first, the pool takes its cancel", async (t, client) => {
  const { node, job, keeper, original } = await startPending(client);
  // The rival fits into the block, and leaves too little for the keeper's call.
  const gas = Number(original.gas);
  await node.crowd(gas);
  await job.submit("work", [], { ...RIVAL, gas });
  await keeper.step();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "cancelled" }));
  await job.send("setDue", [1]);
  await succeeded(keeper, 1);
  await assertMined(node, ["cancel", "call"]);
});

scenario("a race lost within one block costs a revert, and work goes on", async (t, client) => {
  const { node, job, keeper } = await startPending(client);
  await job.submit("work", [], RIVAL);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "reverted" }));
  await job.send("setDue", [1]);
  await succeeded(keeper, 1);
  await assertMined(node, ["revert", "call"]);
});

scenario(
  "a pool that wants 25 % more for a replacement gets it",
  async (t, client) => {
    const options = { node: { args: ["--txpool.pricebump=25"] } };
    const { node, job, keeper, original } = await startPending(client, options);
    await node.crowd(Number(original.gas));
    await job.submit("work", [], { ...RIVAL, gas: Number(original.gas) });
    await keeper.step();
    await keeper.stepUntil(async () => {
      if ((await node.pooled(WALLET))[0].hash !== original.hash) return true;
      await node.crowd();
    });
    await keeper.step();
    await assertMined(node, ["cancel"]);
  },
  onlyGeth("its bump is fixed at 10 %"),
);

scenario(
  "a pool's least tip is met, though the node suggests less",
  async (t, client) => {
    const node = { args: [`--txpool.pricelimit=${GWEI}`] };
    const world = await client.startJob({ bounty: BOUNTY, due: 1, node });
    // A backend with a lower floor gives the quote.
    world.proxy.onCall("eth_maxPriorityFeePerGas", () => ({ result: "0x989680" }));
    const keeper = await startKeeper(world, { RPC_URL: world.proxy.url });
    await succeeded(keeper);
    assert.ok(world.proxy.sent[0].maxPriorityFeePerGas < GWEI);
    await assertMined(world.node, ["call"]);
  },
  onlyGeth("it has no least tip for transactions that come by RPC"),
);

scenario("while receipts are not indexed, nothing is sent twice", async (t, client) => {
  const world = await client.startJob({ due: 2, bounty: BOUNTY });
  const { node, proxy } = world;
  // A backend that has indexed nothing yet: geth says so, and the others find no receipt.
  const fresh = await client.start();
  const catchUp = proxy.onCall("eth_getTransactionReceipt", (call) => postJson(fresh.url, call));
  const keeper = await startKeeper(world, { RPC_URL: proxy.url });
  for (let block = 0; block < 3; block++) {
    const asked = proxy.callsOf("eth_getTransactionReceipt").length;
    await node.mine();
    await until(() => proxy.callsOf("eth_getTransactionReceipt").length > asked);
  }
  assert.deepEqual(keeper.filter({ type: "receipt" }), []);
  catchUp();
  await succeeded(keeper, 1);
  await assertMined(node, ["call", "call"]);
});

scenario("a call that a reorg takes away is mined again, and counted once", async (t, client) => {
  const world = await client.startJob({ bounty: BOUNTY, node: { finalityLag: 32 } });
  const { node, job, app } = world;
  await job.send("setDue", [1]);
  await node.automine(false);
  const fork = await node.checkpoint();
  const keeper = await startKeeper(world);
  const first = await succeeded(keeper);

  process.kill(keeper.pid, "SIGSTOP");
  await node.reorg(fork);
  assert.equal(await node.nonce(WALLET), 0);
  await node.mine();
  process.kill(keeper.pid, "SIGCONT");
  await keeper.stepUntil(() => keeper.filter({ type: "receipt" }).length === 2);
  const [{ hash, blockNumber }] = await assertMined(node, ["call"]);
  assert.equal(hash, first.hash);
  const status = await app.succeed("status --json");
  assert.equal(status.find({ type: "transaction" }).block, Number(blockNumber));
  assert.equal(BigInt(status.find({ type: "totals" }).bounties), BOUNTY);
});

scenario("kills double no job and skip no nonce", async (t, client) => {
  const JOBS = 6;
  const world = await client.startJob({ due: JOBS, bounty: BOUNTY });
  const { node, job, app, proxy } = world;
  await node.automine(false);
  const random = seededRandom();
  for (let kills = 0; kills < 2 * JOBS && (await job.read("due")) > 0n; kills++) {
    const keeper = app.start("keeper run --json", { RPC_URL: proxy.url });
    // The kill comes while the bytes are on their way, and half of the time they arrive.
    await proxy.onNextCall("eth_sendRawTransaction", async (call) => {
      await keeper.kill();
      if (random.chance(0.5)) await postJson(node.url, call);
      return { result: null };
    });
    await node.mine();
  }
  const keeper = await startKeeper(world);
  await keeper.stepUntil(async () => (await job.read("due")) === 0n);
  await keeper.step();
  await assertMined(node, Array(JOBS).fill("call"));
  const totals = (await app.succeed("status --json")).find({ type: "totals" });
  assert.equal(BigInt(totals.bounties), BigInt(JOBS) * BOUNTY);
});
