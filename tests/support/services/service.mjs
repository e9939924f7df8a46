// What the mock services share: a loopback server that keeps posts and misbehaves when told to.
import { text } from "node:stream/consumers";
import { serve } from "../http.mjs";

/** Instead of a reply: the connection is cut, or stays silent. */
export const CUT = Symbol("cut");
export const SILENCE = Symbol("silence");

export const reply = (status, body = "", headers = {}) => ({ status, body, headers });

/**
 * A subclass gives `name`, `env` (the settings that publish to it), `check(request)` (a reply unless
 * authorised), `isSend(request)`, `send(request)`, `read(request)`, and the service's own replies
 * `limited(untilMs)` and `refusal`. A mock whose service sets a pace keeps it only if it is `paced`;
 * otherwise its `env` tells the relay that it has none, as an operator of a look-alike would.
 */
export class Service {
  /** `{ id, text, at }`, oldest first; the text is as it was sent. */
  posts = [];
  /** Every send and every other request, taken or not. */
  sends = [];
  reads = [];
  /** Requests that came before a stated wait was over. */
  early = [];
  /** While true, every credential is wrong. */
  revoked = false;
  paced = false;
  /** Stands between each send and the service: it is given `take`, which gives the true reply. */
  onSend = (take) => take();
  onRead = (read) => read();
  #planned = [];
  #limitedUntil = 0;

  static async start(t, fields = {}) {
    const service = Object.assign(new this(), fields);
    const { url } = await serve(t, (...exchange) => service.#handle(...exchange));
    return Object.assign(service, { url });
  }

  get texts() {
    return this.posts.map((post) => post.text);
  }

  /** Like `onSend`, for one send each. */
  plan(...handlers) {
    this.#planned.push(...handlers);
  }

  /** Starts a rate limit, and gives the reply that states it. */
  limit(durationMs) {
    this.#limitedUntil = Date.now() + durationMs;
    return this.limited(this.#limitedUntil);
  }

  store(text, fields = {}) {
    const id = String(10n ** 18n + BigInt(this.posts.length));
    this.posts.push({ id, text, at: Date.now(), ...fields });
    return this.posts.at(-1);
  }

  /** How many posts were stored within the last `durationMs`. */
  postsWithin(durationMs) {
    return this.posts.filter(({ at }) => Date.now() - at < durationMs).length;
  }

  isSend(request) {
    return request.method === "POST";
  }

  read() {
    return reply(404);
  }

  async #handle(incoming, response) {
    const body = await text(incoming).catch(() => null);
    if (body === null) return;
    const { method, headers } = incoming;
    const url = new URL(incoming.url, this.url);
    const json = headers["content-type"]?.startsWith("application/json") && JSON.parse(body);
    const query = Object.fromEntries(url.searchParams);
    const answer = await this.#answer({
      method,
      headers,
      url,
      path: url.pathname,
      query,
      body,
      json,
    });
    if (answer === CUT) response.destroy();
    if (answer === CUT || answer === SILENCE) return;
    const content = typeof answer.body === "string" ? answer.body : JSON.stringify(answer.body);
    response.writeHead(answer.status, answer.headers).end(content);
  }

  #answer(request) {
    const isSend = this.isSend(request);
    (isSend ? this.sends : this.reads).push(request);
    if (Date.now() < this.#limitedUntil) {
      this.early.push(request);
      return this.limited(this.#limitedUntil);
    }
    const denial = this.check(request);
    if (denial) return denial;
    if (!isSend) return this.onRead(() => this.read(request), request);
    return (this.#planned.shift() ?? this.onSend)(() => this.send(request), request);
  }
}

export const secondsUntil = (ms) => Math.max(0, ms - Date.now()) / 1000;
export const unixSeconds = (ms) => String(Math.ceil(ms / 1000));
export const graphemes = (text) => [...new Intl.Segmenter().segment(text)].length;
export const escapeHtml = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
