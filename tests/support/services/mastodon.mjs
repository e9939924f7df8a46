// Mastodon's REST API.
import { escapeHtml, graphemes, reply, Service } from "./service.mjs";

const TOKEN = "mastodon-token-0123";
const LINK = /https?:\/\/\S+/g;

const shown = ({ id, text, at }) => ({
  id,
  created_at: new Date(at).toISOString(),
  content: `<p>${escapeHtml(text).replace(LINK, '<a href="$&">link</a>')}</p>`,
});

export class MastodonService extends Service {
  name = "mastodon";
  secrets = [TOKEN];
  refusal = reply(422, { error: "Validation failed: Text character limit of 500 exceeded" });
  keyLifetimeMs = 3_600_000;
  pageSize = 40;

  get env() {
    return { MASTODON_URL: `${this.url}/`, MASTODON_TOKEN: TOKEN };
  }

  check({ headers }) {
    const isValid = !this.revoked && headers.authorization === `Bearer ${TOKEN}`;
    return !isValid && reply(401, { error: "The access token is invalid" });
  }

  send({ path, headers, json: { status } }) {
    if (path !== "/api/v1/statuses") return reply(404, { error: "Record not found" });
    if (graphemes(status.replace(LINK, "x".repeat(23))) > 500) return this.refusal;
    const key = headers["idempotency-key"];
    const since = Date.now() - this.keyLifetimeMs;
    const earlier = key && this.posts.find((post) => post.key === key && post.at > since);
    return reply(200, shown(earlier || this.store(status, { key })));
  }

  read({ path, query: { limit = 20, max_id = "9" } }) {
    if (path === "/api/v1/accounts/verify_credentials") return reply(200, { id: "14" });
    if (path !== "/api/v1/accounts/14/statuses") return reply(404, { error: "Record not found" });
    const all = this.posts.filter(({ id }) => id < max_id).reverse();
    return reply(200, all.slice(0, Math.min(limit, this.pageSize)).map(shown));
  }

  limited(untilMs) {
    const reset = new Date(untilMs).toISOString();
    const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset };
    return reply(429, { error: "Too many requests" }, headers);
  }
}
