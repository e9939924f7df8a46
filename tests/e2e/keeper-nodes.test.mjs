// The same decisions from every kind of node, and none from a node that does not answer.
import assert from "node:assert/strict";
import { test } from "node:test";
import { toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { freePort } from "../support/http.mjs";
import { Behaviour, startJob } from "../support/job.mjs";
import { assertMined, GWEI, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { HANG, httpReply, OMIT, rpcError, startProxy } from "../support/proxy.mjs";
import { until } from "../support/until.mjs";

const WORK = toFunctionSelector("work()");
const NOT_DUE = toFunctionSelector("NotDue()");
const DRY = { DRY_RUN: "true" };

const simulatesWork = ({ params }) => (params?.[0]?.data ?? params?.[0]?.input) === WORK;

test("an expected revert is recognised in every client's shape", async (t) => {
  const { job, proxy, app } = await startJob(t, { due: 1 });
  await job.send("setBehaviour", [Behaviour.REFUSES]);
  let reply;
  proxy.onCall("*", (call) => (simulatesWork(call) ? reply : undefined));

  for (const [client, shape] of Object.entries({
    geth: rpcError("execution reverted", 3, NOT_DUE),
    Besu: rpcError("Execution reverted", -32000, NOT_DUE),
    Nethermind: rpcError("execution reverted: revert", 3, NOT_DUE),
    "Nethermind before 2025": rpcError("VM execution error.", -32015, `Reverted ${NOT_DUE}`),
    "older Nethermind": rpcError(
      "VM execution error.",
      -32015,
      `err: ${NOT_DUE} (supplied gas 36000000)`,
    ),
    Hardhat: rpcError("Error: VM Exception while processing transaction", -32603, {
      data: NOT_DUE,
    }),
    Ganache: rpcError("VM Exception while processing transaction: revert", -32000, {
      hash: `0x${"ab".repeat(32)}`,
      result: NOT_DUE,
    }),
  })) {
    reply = shape;
    const decision = (await app.succeed("keeper once --json")).find({ type: "decision" });
    assert.match(verdict(decision, "work").reason, /NotDue/, client);
  }

  reply = rpcError("Internal error", -32603);
  (await app.run("keeper once")).expect(EXIT.FAULT, /Internal error/);
  assert.deepEqual(proxy.sent, []);
});

for (const [what, quirk] of Object.entries({
  "allows 3 calls a batch": (proxy) => (proxy.batchLimit = 3),
  "allows no batch": (proxy) => (proxy.batchLimit = 0),
  "reorders replies": (proxy) => (proxy.reorder = true),
  "omits a reply of each batch": (proxy) =>
    proxy.onRequest(async ({ calls }, forward) =>
      calls.length > 1 ? (await forward()).slice(1) : undefined,
    ),
})) {
  test(`an endpoint that ${what} brings the same decision`, async (t) => {
    const { anvil, proxy, app } = await startJob(t, { due: 1 });
    const decide = async () =>
      (await app.succeed("keeper once --json", DRY)).find({ type: "decision" });
    const expected = await decide();
    quirk(proxy);
    assert.deepEqual(await decide(), expected);
    await app.succeed("keeper once");
    await assertMined(anvil, ["call"]);
  });
}

for (const [what, reply] of Object.entries({ omitted: OMIT, null: { result: null }, late: HANG })) {
  test(`a simulation whose answer is ${what} authorises nothing`, async (t) => {
    const { proxy, app } = await startJob(t, { due: 1 });
    proxy.onCall("*", (call) => (simulatesWork(call) ? reply : undefined));
    (await app.run("keeper once", { RPC_TIMEOUT_MS: "300" })).expect(EXIT.FAULT);
    assert.deepEqual(proxy.sent, []);
  });
}

test("run outlives a node's outage", async (t) => {
  const world = await startJob(t);
  const { anvil, job, proxy } = world;
  const keeper = await startKeeper(world);
  proxy.onRequest(() => httpReply(502, "Bad Gateway"));
  await job.send("setDue", [1]);
  await keeper.waitForText(/502/);
  proxy.heal();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "success" }));
  await assertMined(anvil, ["call"]);
});

test("a dead endpoint is passed over, and a send goes to all the others", async (t) => {
  const { anvil, proxy, app } = await startJob(t, { due: 1 });
  const second = await startProxy(t, anvil);
  const dead = `http://127.0.0.1:${await freePort()}`;
  await app.succeed("keeper once", { RPC_URL: [dead, proxy.url, second.url].join() });
  const [{ hash }] = await assertMined(anvil, ["call"]);
  assert.deepEqual([proxy.sent[0].hash, second.sent[0].hash], [hash, hash]);
});

test("no decision rests on a block older than the last receipt", async (t) => {
  const { anvil, proxy, app } = await startJob(t, { due: 1 });
  const stale = await anvil.blockNumber();
  await app.succeed("keeper once");

  const lagging = (param) => (["latest", "pending"].includes(param) ? toQuantity(stale) : param);
  proxy.onCall("*", (call, forward) => forward({ ...call, params: call.params?.map(lagging) }));
  await app.run("keeper once", { RECEIPT_TIMEOUT_S: "1" });
  assert.ok(proxy.sent.every(({ nonce }) => nonce === 0));
  proxy.heal();
  await app.succeed("keeper once");
  await assertMined(anvil, ["call"]);
});

test("a head that steps back for a moment starts nothing", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, job, proxy } = world;
  const stale = toQuantity(await anvil.blockNumber());
  await job.send("work", [], { from: accounts.rival.address });
  await anvil.mine();
  const keeper = await startKeeper(world);
  await proxy.onNextCall("eth_getBlockByNumber", (call, forward) =>
    forward({ ...call, params: [stale, false] }),
  );
  await keeper.step();
  assert.deepEqual(proxy.sent, []);
});

test("a pause for a lagging node ends when it catches up, without a new block", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, proxy, app } = world;
  const stale = toQuantity((await anvil.blockNumber()) - 1);
  await app.succeed("keeper once");
  const keeper = await startKeeper(world);
  proxy.onCall("eth_getBlockByNumber", (call, forward) =>
    forward({ ...call, params: [stale, false] }),
  );
  await keeper.next({ status: "paused" });
  proxy.heal();
  await keeper.next({ status: "idle" });
});

test("without eth_maxPriorityFeePerGas, however that is said, the gas price serves", async (t) => {
  const { proxy, app } = await startJob(t, { due: 1 });
  for (const reply of [
    rpcError("Method not found", -32601),
    rpcError("unknown method"),
    { result: null },
    httpReply(403, { id: null, ...rpcError("method not allowed") }),
  ]) {
    proxy.heal();
    proxy.onCall("eth_maxPriorityFeePerGas", () => reply);
    assert.ok((await app.succeed("keeper once --json", DRY)).find({ outcome: "would_send" }));
  }
});

test("a node whose eth_estimateGas takes no block serves too", async (t) => {
  const { proxy, app } = await startJob(t, { due: 1 });
  const refusal = rpcError("too many arguments, want at most 1", -32602);
  proxy.onCall("eth_estimateGas", ({ params }) => (params.length > 1 ? refusal : undefined));
  assert.ok((await app.succeed("keeper once --json")).find({ outcome: "success" }));
});

test("a node that has not reached the deployment is named as the cause", async (t) => {
  const { anvil, app } = await startJob(t);
  await anvil.rpc("anvil_rollback", 1);
  (await app.run("keeper once")).expect(EXIT.USAGE, /before the manifest's deployBlock/);
});

test("polling takes over when the head stream freezes", async (t) => {
  const world = await startJob(t);
  const { anvil, job, proxy } = world;
  const keeper = await startKeeper(world, { WS_URL: proxy.wsUrl });
  await until(() => proxy.callsOf("eth_subscribe").length > 0);
  await keeper.step(2);

  proxy.freezeHeads = true;
  await job.send("setDue", [1]);
  await keeper.waitFor({ type: "attempt" });
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "success" }));
  await assertMined(anvil, ["call"]);
});

test("a chain without a base fee gets a legacy transaction that names the chain", async (t) => {
  const { anvil, proxy, app } = await startJob(t, {
    due: 1,
    node: { args: ["--hardfork=berlin"] },
    gasPrice: 2n * GWEI,
  });
  await app.succeed("keeper once");
  await assertMined(anvil, ["call"]);
  assert.deepEqual([proxy.sent[0].type, proxy.sent[0].chainId], ["legacy", anvil.chainId]);
});
