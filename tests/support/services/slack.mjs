// Slack's Web API, whose errors come with HTTP 200.
import { reply, secondsUntil, Service } from "./service.mjs";

const TOKEN = "slack-bot-token-0123";

export const slackError = (error) => reply(200, { ok: false, error });
const stamp = ({ id, at }) => `${Math.floor(at / 1000)}.${id.slice(-6)}`;

export class SlackService extends Service {
  name = "slack";
  secrets = [TOKEN];
  refusal = slackError("msg_too_long");
  channel = "C0123456789";
  pageSize = 200;
  canReadHistory = true;

  get env() {
    return {
      SLACK_API_URL: this.url,
      SLACK_BOT_TOKEN: TOKEN,
      SLACK_CHANNEL: this.channel,
      SLACK_PAUSE_MS: this.paced ? undefined : "0",
    };
  }

  check({ headers, json, query }) {
    if (this.revoked || headers.authorization !== `Bearer ${TOKEN}`)
      return slackError("token_expired");
    return (json || query).channel !== this.channel && slackError("channel_not_found");
  }

  send({ path, json: { text, metadata, mrkdwn = true } }) {
    if (path !== "/chat.postMessage") return slackError("unknown_method");
    // Slack promises to keep one message a second, and may say `ok` to others.
    if (this.paced && this.postsWithin(1000) > 0) return reply(200, { ok: true, ts: "1.000000" });
    const isValid = /^[\w-]+$/.test(metadata?.event_type ?? "") && metadata.event_payload;
    const fields = { metadata: isValid ? metadata : undefined, mrkdwn, pings: /<[!@]/.test(text) };
    return reply(200, { ok: true, channel: this.channel, ts: stamp(this.store(text, fields)) });
  }

  read({ path, query: { oldest = 0, limit = 100, cursor, include_all_metadata } }) {
    if (path !== "/conversations.history") return slackError("unknown_method");
    if (!this.canReadHistory) return slackError("missing_scope");
    const before = cursor ? atob(cursor) : "9";
    const all = this.posts.filter(({ id, at }) => at > oldest * 1000 && id < before).reverse();
    const page = all.slice(0, Math.min(limit, this.pageSize));
    const has_more = all.length > page.length;
    const messages = page.map((post) => ({
      ts: stamp(post),
      text: post.text.replace(/https?:\S+/g, "<$&>"),
      metadata: include_all_metadata === "true" ? post.metadata : undefined,
    }));
    const next_cursor = has_more ? btoa(page.at(-1).id) : "";
    return reply(200, { ok: true, messages, has_more, response_metadata: { next_cursor } });
  }

  limited(untilMs) {
    const headers = { "retry-after": Math.ceil(secondsUntil(untilMs)) };
    return reply(429, { ok: false, error: "ratelimited" }, headers);
  }
}
