// A Standard Webhooks receiver: it verifies with the reference library and drops repeated ids.
import { Webhook } from "standardwebhooks";
import { reply, secondsUntil, Service } from "./service.mjs";

const SECRET = `whsec_${Buffer.from("a receiver's key, 32 bytes long.").toString("base64")}`;

export class WebhookService extends Service {
  name = "webhook";
  secrets = [SECRET.slice("whsec_".length), "hook-path-0123456789"];
  refusal = reply(422, "unwelcome");
  #verifier = new Webhook(SECRET);
  #bodies = new Map();

  get env() {
    return { WEBHOOK_URL: `${this.url}/${this.secrets[1]}`, WEBHOOK_SECRET: SECRET };
  }

  check({ body, headers }) {
    try {
      this.#verifier.verify(body, headers);
    } catch (error) {
      return reply(400, error.message);
    }
    return this.revoked && reply(401);
  }

  send({ headers, body, json }) {
    const id = headers["webhook-id"];
    if (!this.#bodies.has(id)) {
      this.#bodies.set(id, body);
      this.store(json.text, { json });
    }
    return this.#bodies.get(id) === body ? reply(204) : reply(409, "another body under that id");
  }

  limited(untilMs) {
    return reply(429, "", { "retry-after": Math.ceil(secondsUntil(untilMs)) });
  }
}
