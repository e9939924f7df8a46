import assert from "node:assert/strict";
import { test } from "node:test";
import { toQuantity } from "../support/anvil.mjs";
import { freePort } from "../support/http.mjs";
import { startJob } from "../support/job.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { HANG, httpReply, rpcError, startProxy } from "../support/proxy.mjs";
import { startTls } from "../support/tls.mjs";
import { until } from "../support/until.mjs";

/** A job whose keeper prefers `first` to the usual `proxy`. */
async function startTwoEndpoints(t, options) {
  const world = await startJob(t, options);
  const first = await startProxy(t, world.anvil);
  world.app.env.RPC_URL = `${first.url},${world.proxy.url}`;
  return { ...world, first };
}

test("reads fail over, and return to the preferred endpoint", async (t) => {
  const world = await startTwoEndpoints(t);
  const { first, proxy, job } = world;
  const keeper = await startKeeper(world);
  first.onRequest(() => httpReply(502, "Bad Gateway"));
  await keeper.waitForText(/passing over endpoint 1 .*HTTP 502/);
  await job.send("setDue", [1]);
  await keeper.stepUntil(() => keeper.find({ type: "receipt", outcome: "success" }));

  first.heal();
  await keeper.waitForText(/reading from endpoint 1/);
  const reads = proxy.callsOf("eth_call").length;
  await keeper.step();
  assert.equal(proxy.callsOf("eth_call").length, reads);
});

test("an endpoint on another chain gets no read and no transaction", async (t) => {
  const { anvil, app, first } = await startTwoEndpoints(t, { due: 1 });
  first.onCall("eth_chainId", () => ({ result: "0x5" }));
  (await app.run("keeper once", { RPC_URL: first.url })).expect(EXIT.USAGE, /on chain 5/);
  (await app.run("keeper once")).expect(EXIT.DONE, /passing over endpoint 1 .*on chain 5/);
  assert.deepEqual([...first.callsOf("eth_call"), ...first.sent], []);
  await assertMined(anvil, ["call"]);
});

test("an endpoint that is stuck on an old block is passed over", async (t) => {
  const world = await startTwoEndpoints(t);
  const keeper = await startKeeper(world);
  const stuck = toQuantity(await world.anvil.blockNumber());
  world.first.onCall("eth_blockNumber", () => ({ result: stuck }));
  world.first.onCall("eth_getBlockByNumber", (call, forward) =>
    forward({ ...call, params: [stuck, false] }),
  );
  await world.anvil.mine(5);
  await keeper.catchUp();
  await keeper.waitForText(/passing over endpoint 1 .*blocks behind/);
});

test("a receipt that the preferred endpoint lacks is found at another", async (t) => {
  const { app, first } = await startTwoEndpoints(t, { due: 1 });
  first.onCall("eth_getTransactionReceipt", () => ({ result: null }));
  assert.ok((await app.succeed("keeper once --json")).find({ type: "receipt" }));
});

test("sends go to every endpoint, and one that hangs holds nothing up", async (t) => {
  const world = await startTwoEndpoints(t, { env: { RPC_TIMEOUT_MS: "600000" } });
  const { first, proxy, job, anvil } = world;
  first.onCall("eth_sendRawTransaction", () => HANG);
  const keeper = await startKeeper(world);
  await job.send("setDue", [2]);
  await keeper.stepUntil(() => keeper.filter({ type: "receipt" }).length === 2);
  const mined = await assertMined(anvil, ["call", "call"]);
  for (const { hash } of mined) {
    await until(() => [first, proxy].every(({ sent }) => sent.some((it) => it.hash === hash)));
  }
  (await keeper.stop()).expect(EXIT.DONE);
});

test("Retry-After is obeyed", async (t) => {
  const { app, proxy } = await startJob(t);
  const arrivals = [];
  proxy.onRequest(() => {
    if (arrivals.push(performance.now()) === 1) return httpReply(429, "", { "retry-after": "1" });
  });
  await app.succeed("keeper once");
  assert.ok(arrivals[1] - arrivals[0] >= 1000);
});

test("an endpoint that fails is named with the cause, but without its key", async (t) => {
  const { app, proxy } = await startJob(t);
  const key = "Key0123456789";
  for (const [reply, cause, env] of [
    [httpReply(200, " ".repeat(33 << 20)), /passed the limit/],
    [httpReply(401, `bad key ${key}`), /HTTP 401 \(check the URL and its key\)/],
    [httpReply(200, "<html>"), /without a JSON-RPC answer/],
    [HANG, /timed out/, { RPC_TIMEOUT_MS: "200" }],
    [HANG, /Failed to connect/, { RPC_URL: `http://127.0.0.1:${await freePort()}/${key}` }],
  ]) {
    proxy.heal();
    proxy.onRequest(() => reply);
    const run = await app.run("keeper once", { RPC_URL: `${proxy.url}/${key}`, ...env });
    assert.ok(!run.expect(EXIT.FAULT, cause).stderr.includes(key));
  }
});

test("a stop request ends the wait for a silent endpoint", async (t) => {
  const world = await startJob(t, { env: { RPC_TIMEOUT_MS: "600000" } });
  const keeper = await startKeeper(world);
  await world.proxy.onNextCall("*", () => HANG);
  (await keeper.stop()).expect(EXIT.DONE);
});

test("https needs a trusted certificate for the right name", async (t) => {
  const { app, proxy } = await startJob(t);
  const tls = await startTls(t, proxy.url);
  const misnamed = await startTls(t, proxy.url, { name: "DNS:other.test" });
  const run = (RPC_URL, SSL_CERT_FILE) => app.run("keeper once", { RPC_URL, SSL_CERT_FILE });
  (await run(tls.url)).expect(EXIT.FAULT, /certificate.*SSL_CERT_FILE/);
  (await run(misnamed.url, misnamed.certificate)).expect(EXIT.FAULT, /subject name/);
  (await run(tls.url, tls.certificate)).expect(EXIT.DONE);
});

test("the relay goes on where dropped state is a bare internal error, as on Besu", async (t) => {
  const { anvil, job, proxy, app } = await startJob(t, { due: 1, env: { DRY_RUN: "true" } });
  await job.send("work");
  await anvil.finalize();
  const { hash, number } = await anvil.block("finalized");
  proxy.onCall("eth_call", ({ params: [, block] }) =>
    block.blockHash === hash || block === number ? rpcError("Internal error", -32603) : undefined,
  );
  const run = (await app.run("relay once --json")).expect(EXIT.DONE, /keeps no state/);
  assert.equal(run.filter({ type: "post" }).length, 1);
});

test("a node that cannot parse the finalized tag, as IoTeX 2.4, is told of FINALITY", async (t) => {
  const { proxy, app } = await startJob(t, { env: { DRY_RUN: "true" } });
  const refusal = rpcError('strconv.ParseUint: parsing "finalized": invalid syntax', -32603);
  proxy.onCall("eth_getBlockByNumber", ({ params: [tag] }) =>
    tag === "finalized" ? refusal : undefined,
  );
  (await app.run("relay once")).expect(EXIT.USAGE, /set FINALITY to a number/);
  await app.succeed("relay once", { FINALITY: "0" });
});
