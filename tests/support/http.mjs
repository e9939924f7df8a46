// Loopback servers, and a JSON-RPC client that costs less CPU than fetch.
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { defer } from "./cleanup.mjs";

const agent = new Agent({ keepAlive: true });

/** Serves `handler` on a free loopback port until the test ends. */
export async function serve(t, handler) {
  const server = createServer({ keepAliveTimeout: 0 }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(t, () => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}` };
}

/** A loopback port that was free a moment ago, for programs that cannot choose their own. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export async function postJson(url, body) {
  const headers = { "content-type": "application/json" };
  const sending = request(url, { method: "POST", agent, headers }).end(JSON.stringify(body));
  const [response] = await once(sending, "response");
  return json(response);
}

/** One JSON-RPC call. An error reply is thrown, with its `code` and `data`. */
export async function rpc(url, method, ...params) {
  const { result, error } = await postJson(url, { jsonrpc: "2.0", id: 1, method, params });
  if (error) throw Object.assign(new Error(), error, { message: `${method}: ${error.message}` });
  return result;
}
