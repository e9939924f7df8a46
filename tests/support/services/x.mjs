// X's API v2. Signatures are checked by oauth-1.0a, and lengths by X's own twitter-text.
import { createHmac } from "node:crypto";
import OAuth from "oauth-1.0a";
import twitter from "twitter-text";
import { escapeHtml, reply, Service, unixSeconds } from "./service.mjs";

const USER_ID = "370001";
const CONSUMER = { key: "x-api-key-0123", secret: "x-api-secret+/&0123" };
const TOKEN = { key: `${USER_ID}-x-access-token`, secret: "x-access-secret=0123" };
const signer = new OAuth({
  consumer: CONSUMER,
  signature_method: "HMAC-SHA1",
  hash_function: (base, key) => createHmac("sha1", key).update(base).digest("base64"),
});

export const problem = (status, title, detail = title) =>
  reply(status, { title, detail, type: "about:blank", status });

/** What X says both of a post that it dislikes and of an account that may not post. */
export const NOT_PERMITTED = problem(
  403,
  "Forbidden",
  "You are not permitted to perform this action.",
);

export class XService extends Service {
  name = "x";
  secrets = [CONSUMER.key, CONSUMER.secret, TOKEN.key, TOKEN.secret];
  refusal = problem(403, "Forbidden", "Your Tweet text is too long.");
  pageSize = 100;
  #nonces = new Set();

  get env() {
    return {
      X_API_URL: this.url,
      X_API_KEY: CONSUMER.key,
      X_API_SECRET: CONSUMER.secret,
      X_ACCESS_TOKEN: TOKEN.key,
      X_ACCESS_SECRET: TOKEN.secret,
    };
  }

  check({ method, url, headers }) {
    const fields = [...(headers.authorization ?? "").matchAll(/(oauth_\w+)="([^"]*)"/g)];
    const { oauth_signature: signature, ...oauth } = Object.fromEntries(
      fields.map(([, name, value]) => [name, decodeURIComponent(value)]),
    );
    const isValid =
      signature ===
        signer.getSignature({ method, url: url.href, data: {} }, TOKEN.secret, { ...oauth }) &&
      oauth.oauth_consumer_key === CONSUMER.key &&
      oauth.oauth_token === TOKEN.key &&
      Math.abs(oauth.oauth_timestamp - Date.now() / 1000) < 300 &&
      !this.#nonces.has(oauth.oauth_nonce);
    this.#nonces.add(oauth.oauth_nonce);
    return (this.revoked || !isValid) && problem(401, "Unauthorized");
  }

  send({ path, json: { text } }) {
    if (path !== "/2/tweets") return problem(404, "Not Found");
    if (!twitter.parseTweet(text).valid) return this.refusal;
    if (this.texts.includes(text)) {
      const detail = "You are not allowed to create a Tweet with duplicate content.";
      return problem(403, "Forbidden", detail);
    }
    return reply(201, { data: shown(this.store(text)) });
  }

  read({ path, query }) {
    if (path === "/2/users/me") return reply(200, { data: { id: USER_ID, username: "relay" } });
    if (path !== `/2/users/${USER_ID}/tweets`) return problem(404, "Not Found");
    const size = Number(query.max_results ?? 10);
    const since = query.start_time ? Date.parse(query.start_time) : 0;
    if (size < 5 || size > 100 || Number.isNaN(since)) return problem(400, "Invalid Request");
    const before = query.pagination_token ?? "9";
    const all = this.posts.filter(({ id, at }) => at >= since && id < before).reverse();
    const data = all.slice(0, Math.min(size, this.pageSize)).map(shown);
    const next_token = all.length > data.length ? data.at(-1).id : undefined;
    const meta = { result_count: data.length, next_token };
    return reply(200, data.length > 0 ? { data, meta } : { meta });
  }

  limited(untilMs) {
    const headers = { "x-rate-limit-remaining": "0", "x-rate-limit-reset": unixSeconds(untilMs) };
    return { ...problem(429, "Too Many Requests"), headers };
  }
}

function shown({ id, text }) {
  const shortened = twitter
    .extractUrls(text)
    .reduce((rest, url) => rest.replace(url, "https://t.co/0123456789"), text);
  return { id, text: escapeHtml(shortened) };
}
