import assert from "node:assert/strict";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import { toQuantity } from "../support/anvil.mjs";
import { defer } from "../support/cleanup.mjs";
import { serve } from "../support/http.mjs";
import { startJob } from "../support/job.mjs";
import { startKeeper } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startTls } from "../support/tls.mjs";
import { until } from "../support/until.mjs";

const NEVER_POLL = { POLL_MS: "3600000" };

const polls = (proxy) =>
  proxy.callsOf("eth_getBlockByNumber").filter(({ params }) => params[0] === "latest").length;

/** A WebSocket node that confirms the subscription, then leaves the socket to `onSubscribed`. */
async function startStream(t, chainId, onSubscribed) {
  const { server, url } = await serve(t);
  const sockets = new WebSocketServer({ server });
  defer(t, () => sockets.clients.forEach((socket) => socket.terminate()));
  sockets.on("connection", (socket, request) => {
    socket.on("error", () => socket.terminate());
    socket.on("message", (data) => {
      const { id, method } = JSON.parse(data);
      socket.send(JSON.stringify({ id, result: toQuantity(chainId) }));
      if (method === "eth_subscribe") onSubscribed(socket, request);
    });
  });
  return url.replace("http", "ws");
}

const notice = (result) => JSON.stringify({ method: "eth_subscription", params: { result } });

for (const scheme of ["ws", "wss"]) {
  test(`heads come over ${scheme} without polling, also after the connection breaks`, async (t) => {
    const world = await startJob(t, { env: NEVER_POLL });
    const { proxy, anvil } = world;
    const { wsUrl, certificate } = scheme === "wss" ? await startTls(t, proxy.url) : proxy;
    const keeper = await startKeeper(world, { WS_URL: wsUrl, SSL_CERT_FILE: certificate });
    await keeper.waitForText(/subscribed/);
    await keeper.step(2);
    const before = polls(proxy);
    await keeper.step(3);
    assert.equal(polls(proxy), before);

    proxy.closeSockets();
    await anvil.mine();
    await keeper.catchUp();
    await keeper.waitForText(/connection closed[^]*subscribed/);
    await keeper.step(2);
    (await keeper.stop()).expect(EXIT.DONE);
  });
}

test("after a send, the next block is sought before the next poll is due", async (t) => {
  const { app } = await startJob(t, { due: 1, env: { POLL_MS: "4000", RECEIPT_TIMEOUT_S: "3" } });
  assert.ok((await app.succeed("keeper once --json")).find({ type: "receipt" }));
});

test("a frozen stream is replaced by polling, then by a new connection", async (t) => {
  const world = await startJob(t);
  const keeper = await startKeeper(world, { WS_URL: world.proxy.wsUrl });
  await keeper.waitForText(/subscribed/);
  await keeper.step(2);
  world.proxy.freezeHeads = true;
  await keeper.step(2);
  await keeper.waitForText(/lacks blocks that RPC_URL has[^]*subscribed/);
});

test("queued heads collapse to the newest, and pings are answered", async (t) => {
  const world = await startJob(t, { env: NEVER_POLL });
  const { anvil, proxy } = world;
  let socket, request;
  const url = await startStream(t, anvil.chainId, (...args) => ([socket, request] = args));
  const before = polls(proxy);
  const WS_URL = `${url.replace("//", "//user:p%40ss@")}/v2/key?a=b`;
  const keeper = await startKeeper(world, { WS_URL });
  await keeper.waitForText(/subscribed/);
  assert.equal(request.url, "/v2/key?a=b");
  assert.equal(request.headers.authorization, `Basic ${btoa("user:p@ss")}`);
  await until(() => polls(proxy) > before);
  await new Promise((resolve) => socket.once("pong", resolve).ping());

  const head = await anvil.mine(3);
  const blocks = await Promise.all([head - 2, head - 1, head].map((it) => anvil.block(it)));
  request.socket.cork();
  blocks.forEach((block) => socket.send(notice(block)));
  request.socket.uncork();
  await keeper.catchUp();
  const decided = keeper.filter({ type: "decision" }).map(({ block }) => block);
  assert.deepEqual([...new Set(decided)], [head - 3, head]);
});

test("polling serves whatever is wrong with the stream", async (t) => {
  const world = await startJob(t);
  const { chainId } = world.anvil;
  const answering = async (reply) => {
    const { server, url } = await serve(t);
    server.on("upgrade", (_, socket) => {
      socket.on("error", () => socket.destroy()).write(reply);
      defer(t, () => socket.destroy());
    });
    return url.replace("http", "ws");
  };
  const upgrade = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: no\r\n\r\n";
  const sending = (message) => startStream(t, chainId, (socket) => socket.send(message));
  for (const [WS_URL, warning] of [
    [await startStream(t, 5, assert.fail), /on chain 5/],
    [await sending(notice({ number: "0x1" })), /malformed head/],
    [await sending(" ".repeat(2 << 20)), /passed the limit/],
    [await answering("HTTP/1.1 401 No\r\n\r\n"), /HTTP 401/],
    [await answering(upgrade), /handshake is wrong/],
    [await answering(""), /^/],
    [(await startTls(t, world.proxy.url)).wsUrl, /certificate/],
  ]) {
    const keeper = await startKeeper(world, { WS_URL });
    await keeper.waitForText(warning);
    await keeper.step();
    (await keeper.stop()).expect(EXIT.DONE);
  }
});
