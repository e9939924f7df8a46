// A JSON-RPC endpoint in front of anvil that misbehaves on demand, over HTTP and WebSocket.
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { keccak256, parseTransaction, recoverTransactionAddress } from "viem";
import { WebSocket, WebSocketServer } from "ws";
import { defer } from "./cleanup.mjs";
import { postJson, serve } from "./http.mjs";

/** Ends a whole request, whichever hook returns it. */
class Ending {
  constructor(finish) {
    this.finish = finish;
  }
}

/** Closes the connection without a reply. */
export const DROP = new Ending((response) => response.destroy());
/** Never replies. */
export const HANG = new Ending(() => {});
/** Leaves one call's reply out of its batch. */
export const OMIT = Symbol("omit");
/** A whole HTTP reply. A `body` that is no string is sent as JSON. */
export const httpReply = (status, body = "", headers = {}) =>
  new Ending((response) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
/** One call's error reply. */
export const rpcError = (message, code = -32000, data) => ({ error: { code, message, data } });

/** Starts a proxy. `options` set its public fields, which may also be changed at any time. */
export async function startProxy(t, anvil, options = {}) {
  const proxy = Object.assign(new FaultProxy(anvil), options);
  await proxy.listen(t);
  return proxy;
}

class FaultProxy {
  /** Added to each request's round trip. */
  delayMs = 0;
  /** A batch of more calls is refused; 0 refuses every batch. */
  batchLimit = Infinity;
  /** A batch's replies come last first. */
  reorder = false;
  /** What a replacement must add to both fees. anvil alone takes any higher fee cap. */
  replacementPercent = 10;
  replacementError = "replacement transaction underpriced";
  /** Subscriptions fall silent, while the socket still answers pings. */
  freezeHeads = false;
  /** Gives the list of results that a subscription sends in place of one, such as a head. */
  notify = (result) => [result];
  /** May answer an eth_subscribe with an rpcError, or hang up with DROP. */
  subscribe = () => {};

  /** What arrived, whatever became of it: `{ calls, batch, headers, path }` a request. */
  requests = [];
  /** Each call `{ method, params }` of those. */
  calls = [];
  /** Each transaction of those, parsed by viem, with its `hash` and `raw` bytes. */
  sent = [];
  /** After `hold()`: the best transaction of each nonce. */
  held = null;

  #anvil;
  #sockets;
  #requestHooks = new Set();
  #callHooks = new Set();

  constructor(anvil) {
    this.#anvil = anvil;
  }

  /**
   * Has `hook(request, forward)` answer each request: with a JSON body, DROP, HANG or an httpReply.
   * `forward()` gives the honest body, and returning nothing means that. To lose a reply, await
   * `forward()` and return DROP. Gives a function that removes the hook.
   */
  onRequest(hook) {
    this.#requestHooks.add(hook);
    return () => this.#requestHooks.delete(hook);
  }

  /**
   * The same for each call of `method` ("*": any). `hook(call, forward)` may also answer `{ result }`,
   * an rpcError or OMIT, and may pass `forward` a changed call.
   */
  onCall(method, hook) {
    const entry = { method, hook };
    this.#callHooks.add(entry);
    return () => this.#callHooks.delete(entry);
  }

  /** The same for the next call of `method` only. Resolves to that call once `hook` has answered. */
  onNextCall(method, hook = () => {}) {
    return new Promise((resolve) => {
      const remove = this.onCall(method, async (call, forward) => {
        if (!remove()) return forward();
        const reply = (await hook(call, forward)) ?? (await forward());
        resolve(call);
        return reply;
      });
    });
  }

  /** Removes every hook. */
  heal() {
    this.#requestHooks.clear();
    this.#callHooks.clear();
  }

  /** From now on, one wallet's transactions wait here, as in a pool that blocks pass over. */
  hold() {
    this.held = new Map();
  }

  /** Ends `hold()`, and hands anvil the held transactions, or else `transactions`. */
  async release(transactions = [...this.held.values()]) {
    this.held = null;
    for (const { raw } of transactions) await this.#anvil.rpc("eth_sendRawTransaction", raw);
  }

  callsOf(method) {
    return this.calls.filter((call) => call.method === method);
  }

  closeSockets() {
    this.#sockets.clients.forEach((socket) => socket.terminate());
  }

  async listen(t) {
    let closing = false;
    // A client that is killed mid-request, or anvil's end, is no failure; a hook's exception is.
    const tolerate = (error) => {
      if (!closing && !error.code?.startsWith?.("ECONN")) throw error;
    };
    const { server, url } = await serve(t, (incoming, response) =>
      this.#serveHttp(incoming, response).catch((error) => response.destroy() && tolerate(error)),
    );
    this.url = url;
    this.wsUrl = url.replace("http", "ws");
    this.#sockets = new WebSocketServer({ server });
    this.#sockets.on("connection", (socket, incoming) =>
      this.#serveSocket(socket, incoming, tolerate),
    );
    defer(t, () => {
      closing = true;
      this.closeSockets();
    });
  }

  async #serveHttp(incoming, response) {
    const reply = await this.#answer(this.#record(await json(incoming), incoming));
    (reply instanceof Ending ? reply : httpReply(200, reply)).finish(response);
  }

  #serveSocket(socket, incoming, tolerate) {
    const upstream = new WebSocket(this.#anvil.wsUrl);
    const opened = new Promise((resolve) => upstream.on("open", resolve));
    for (const [one, other] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      one.on("error", () => other.terminate()).on("close", () => other.terminate());
    }
    upstream.on("message", async (data) => {
      const { params, ...message } = JSON.parse(data);
      if (params && this.freezeHeads) return;
      await this.#oneWayDelay();
      if (!params) return socket.send(String(data));
      for (const result of this.notify(params.result))
        socket.send(JSON.stringify({ ...message, params: { ...params, result } }));
    });
    const relay = async (data) => {
      const request = this.#record(JSON.parse(data), incoming);
      if (/^eth_(un)?subscribe$/.test(request.calls[0].method)) {
        const refusal = this.subscribe(request.calls[0]);
        if (refusal === DROP) return socket.terminate();
        if (refusal) return socket.send(JSON.stringify({ id: request.calls[0].id, ...refusal }));
        await opened;
        return upstream.send(String(data));
      }
      const reply = await this.#answer(request);
      if (!(reply instanceof Ending)) socket.send(JSON.stringify(reply));
      else if (reply !== HANG) socket.terminate();
    };
    socket.on("message", (data) => relay(data).catch(tolerate));
  }

  #record(body, { headers, url }) {
    const request = { calls: [body].flat(), batch: Array.isArray(body), headers, path: url };
    this.requests.push(request);
    for (const call of request.calls) {
      this.calls.push(call);
      if (call.method === "eth_sendRawTransaction") this.sent.push(parseSigned(call.params[0]));
    }
    return request;
  }

  async #oneWayDelay() {
    if (this.delayMs > 0) await sleep(this.delayMs / 2);
  }

  async #answer(request) {
    await this.#oneWayDelay();
    const reply = await through([...this.#requestHooks], request, (it) => this.#answerCalls(it));
    await this.#oneWayDelay();
    return reply;
  }

  async #answerCalls({ calls, batch }) {
    if (batch && calls.length > this.batchLimit) {
      const refusal = rpcError(`maximum ${this.batchLimit} calls in 1 batch`, -32014);
      return { jsonrpc: "2.0", id: null, ...refusal };
    }
    const upstream = batcher(this.#anvil.url);
    const replies = await Promise.all(calls.map((call) => this.#answerCall(call, upstream)));
    const ending = replies.find((reply) => reply instanceof Ending);
    if (ending) return ending;
    const bodies = replies.flatMap((reply, index) =>
      reply === OMIT ? [] : [{ jsonrpc: "2.0", ...reply, id: calls[index].id }],
    );
    if (!batch) return bodies[0] ?? DROP;
    return this.reorder ? bodies.reverse() : bodies;
  }

  #answerCall(call, upstream) {
    const hooks = [...this.#callHooks].filter(({ method }) => [call.method, "*"].includes(method));
    const last = (it) =>
      it.method === "eth_sendRawTransaction" ? this.#submit(it, upstream) : upstream(it);
    return through(
      hooks.map(({ hook }) => hook),
      call,
      last,
    );
  }

  async #submit(call, upstream) {
    const offer = parseSigned(call.params[0]);
    const rival = this.held?.get(offer.nonce) ?? (await this.#pooledRival(offer));
    if (rival && rival.hash !== offer.hash && !outbids(offer, rival, this.replacementPercent)) {
      return rpcError(this.replacementError);
    }
    if (!this.held) return upstream(call);
    this.held.set(offer.nonce, offer);
    return rival?.hash === offer.hash ? rpcError("already known") : { result: offer.hash };
  }

  async #pooledRival({ raw, nonce }) {
    const sender = await recoverTransactionAddress({ serializedTransaction: raw });
    return (await this.#anvil.pooled(sender)).find((pooled) => Number(pooled.nonce) === nonce);
  }
}

function outbids(offer, rival, percent) {
  return ["maxFeePerGas", "maxPriorityFeePerGas"].every((field) => {
    const fee = (transaction) => BigInt(transaction[field] ?? transaction.gasPrice ?? 0);
    return fee(offer) * 100n >= fee(rival) * BigInt(100 + percent);
  });
}

function parseSigned(raw) {
  return { nonce: 0, ...parseTransaction(raw), hash: keccak256(raw), raw };
}

/** Passes `input` down a chain of hooks to `last`. Each link forwards at most once. */
async function through([hook, ...rest], input, last) {
  if (!hook) return last(input);
  let forwarded;
  const forward = (changed = input) => (forwarded ??= through(rest, changed, last));
  return (await hook(input, forward)) ?? forward();
}

/** Gives a function that sends one call. Calls made together travel as one batch, for speed. */
function batcher(url) {
  let calls = [];
  let replies;
  return async (call) => {
    if (calls.length === 0) {
      replies = new Promise(setImmediate).then(() => {
        const batch = calls;
        calls = [];
        return postJson(url, batch);
      });
    }
    const id = calls.push({ ...call, id: calls.length }) - 1;
    return (await replies).find((reply) => reply.id === id);
  };
}
