// A loopback TCP proxy that behaves like distance: bytes take half a round trip each way, and a new
// connection costs one round trip more.
import { EventEmitter, once } from "node:events";
import { connect, createServer } from "node:net";
import { defer } from "../tests/support/cleanup.mjs";

/**
 * Emits "request" as bytes reach the server, with their connection, and "reply" as bytes leave it.
 * Has `url`, `wsUrl`, and the connections whose HTTP reply is `awaited`.
 */
export async function startDelayProxy(t, serverUrl, roundTripMs) {
  const proxy = new EventEmitter();
  const [sockets, awaited] = [new Set(), new Set()];
  const { hostname: host, port } = new URL(serverUrl);
  const later = (action) => (roundTripMs > 0 ? setTimeout(action, roundTripMs / 2) : action());

  const server = createServer({ noDelay: true, pauseOnConnect: true }, (client) => {
    const upstream = connect({ host, port, noDelay: true });
    client.on("data", (bytes) =>
      later(() => {
        if (bytes.toString("latin1", 0, 4) === "POST") awaited.add(client);
        proxy.emit("request", bytes, client);
        upstream.write(bytes);
      }),
    );
    upstream.on("data", (bytes) => {
      awaited.delete(client);
      proxy.emit("reply", bytes);
      later(() => client.write(bytes));
    });
    upstream.on("close", () => awaited.delete(client));
    for (const [one, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(one);
      one.on("error", () => one.destroy());
      one.on("close", () => sockets.delete(one) && later(() => other.end()));
    }
    later(() => later(() => client.resume()));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(t, () => server.close() && sockets.forEach((socket) => socket.destroy()));

  const address = `127.0.0.1:${server.address().port}`;
  return Object.assign(proxy, { awaited, url: `http://${address}`, wsUrl: `ws://${address}` });
}
