// Telegram's Bot API.
import { reply, secondsUntil, Service } from "./service.mjs";

const TOKEN = "123456:telegram-bot-token";

const error = (code, description, parameters) =>
  reply(code, { ok: false, error_code: code, description, parameters });

export class TelegramService extends Service {
  name = "telegram";
  secrets = ["telegram-bot-token"];
  refusal = error(400, "Bad Request: message is too long");
  chat = "-1001234";

  get env() {
    return {
      TELEGRAM_API_URL: this.url,
      TELEGRAM_BOT_TOKEN: TOKEN,
      TELEGRAM_CHAT_ID: this.chat,
      TELEGRAM_PAUSE_MS: this.paced ? undefined : "0",
    };
  }

  check({ path }) {
    return (this.revoked || path !== `/bot${TOKEN}/sendMessage`) && error(401, "Unauthorized");
  }

  send({ json: { chat_id, text, parse_mode } }) {
    if (chat_id !== this.chat) return error(400, "Bad Request: chat not found");
    if (parse_mode) return error(400, "Bad Request: can't parse entities");
    if (text.length > 4096) return this.refusal;
    // Twenty a minute in a group.
    if (this.paced && this.postsWithin(3000) > 0) return this.limit(3000);
    this.store(text);
    return reply(200, { ok: true, result: { message_id: this.posts.length, text } });
  }

  limited(untilMs) {
    const retry_after = Math.ceil(secondsUntil(untilMs));
    return error(429, `Too Many Requests: retry after ${retry_after}`, { retry_after });
  }
}
