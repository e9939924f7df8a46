// Discord's HTTP API, as a bot and as a webhook see it.
import { reply, secondsUntil, Service } from "./service.mjs";

const TOKEN = "discord-token-0123456789";

const error = (status, code, message) => reply(status, { code, message });
export const invalidForm = (field, code, message) =>
  reply(400, {
    code: 50035,
    errors: { [field]: { _errors: [{ code, message }] } },
    message: "Invalid Form Body",
  });
const tooLong = (field, length) =>
  invalidForm(field, "BASE_TYPE_MAX_LENGTH", `Must be ${length} or fewer in length.`);
const ID_MAX = 2n ** 63n - 1n;
/** A reply if the first id in the path is too large to be one. */
const checkId = (field, path) =>
  BigInt(/\d+/.exec(path)[0]) > ID_MAX &&
  invalidForm(
    field,
    "NUMBER_TYPE_MAX",
    `snowflake value should be less than or equal to ${ID_MAX}.`,
  );
const shown = ({ id, text, at, bot = true }) => ({
  id,
  content: text,
  timestamp: new Date(at).toISOString().replace("Z", "000+00:00"),
  author: bot ? { id: "1", bot } : { id: "2" },
});

class Discord extends Service {
  name = "discord";
  secrets = [TOKEN];
  refusal = error(400, 200000, "Message was blocked by automatic moderation");

  create({ content, allowed_mentions }, fields) {
    if (content.length > 2000) return tooLong("content", 2000);
    const pings = allowed_mentions?.parse?.length !== 0 && /@everyone|@here|<@/.test(content);
    return reply(200, shown(this.store(content, { pings, ...fields })));
  }

  limited(untilMs) {
    const retry_after = secondsUntil(untilMs);
    return reply(429, { message: "You are being rate limited.", retry_after, global: false });
  }
}

export class DiscordBotService extends Discord {
  channel = "1555000111222333444";
  nonceLifetimeMs = 180_000;
  canReadHistory = true;

  get env() {
    return {
      DISCORD_API_URL: this.url,
      DISCORD_BOT_TOKEN: TOKEN,
      DISCORD_CHANNEL_ID: this.channel,
    };
  }

  check({ headers, path }) {
    if (!/^DiscordBot \(.+, .+\)$/.test(headers["user-agent"]))
      return reply(403, "error code: 1010");
    if (this.revoked || headers.authorization !== `Bot ${TOKEN}`) {
      return error(401, 0, "401: Unauthorized");
    }
    if (path === `/channels/${this.channel}/messages`) return undefined;
    return checkId("channel_id", path) || error(404, 10003, "Unknown Channel");
  }

  send({ json }) {
    const { nonce } = json;
    if (nonce?.length > 25) return tooLong("nonce", 25);
    const since = Date.now() - this.nonceLifetimeMs;
    const earlier = this.posts.find((post) => post.nonce === nonce && post.at > since);
    return earlier && json.enforce_nonce
      ? reply(200, shown(earlier))
      : this.create(json, { nonce });
  }

  read({ query: { limit = 50, before = "9" } }) {
    if (limit > 100) return invalidForm("limit", "NUMBER_TYPE_MAX", "Too large.");
    const visible = this.canReadHistory ? this.posts.filter(({ id }) => id < before) : [];
    return reply(200, visible.reverse().slice(0, limit).map(shown));
  }
}

export class DiscordWebhookService extends Discord {
  get env() {
    return { DISCORD_WEBHOOK_URL: `${this.url}/api/webhooks/77/${TOKEN}` };
  }

  check({ path }) {
    if (!path.startsWith("/api/webhooks/77/"))
      return checkId("webhook_id", path) || error(404, 10015, "Unknown Webhook");
    const isValid = !this.revoked && path === `/api/webhooks/77/${TOKEN}`;
    return !isValid && error(401, 50027, "Invalid Webhook Token");
  }

  send({ json, query }) {
    const created = this.create(json);
    return query.wait === "true" ? created : reply(204);
  }
}
