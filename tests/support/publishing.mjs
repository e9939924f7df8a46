// A publishing relay on the board of board.mjs, with mock services as its destinations.
import assert from "node:assert/strict";
import { BOARD, startBoard } from "./board.mjs";
import { projectPath } from "./paths.mjs";
import { eventEncoder } from "./scripted-node.mjs";
import { BlueskyService } from "./services/bluesky.mjs";
import { DiscordBotService, DiscordWebhookService } from "./services/discord.mjs";
import { MastodonService } from "./services/mastodon.mjs";
import { SlackService } from "./services/slack.mjs";
import { TelegramService } from "./services/telegram.mjs";
import { WebhookService } from "./services/webhook.mjs";
import { XService } from "./services/x.mjs";

const SERVICES = {
  webhook: WebhookService,
  x: XService,
  telegram: TelegramService,
  discord: DiscordBotService,
  discordWebhook: DiscordWebhookService,
  slack: SlackService,
  bluesky: BlueskyService,
  mastodon: MastodonService,
};

/** By what happens after an unclear send. One relay can have only one of the two Discords. */
export const REPEATED = ["webhook", "bluesky"];
export const LOOKED_UP = ["x", "discord", "slack", "mastodon"];
export const HELD = ["telegram", "discordWebhook"];
export const EVERY = [...REPEATED, ...LOOKED_UP, "telegram"];

/** The numbers of the notes that a service has, in its order. */
export const notesOf = (service) =>
  service.texts.flatMap((text) => /^Note (\d+)/.exec(text)?.[1] ?? []).map(Number);
export const upTo = (count) => Array.from({ length: count }, (_, i) => i + 1);

export function assertNotes(services, notes) {
  for (const service of services) assert.deepEqual(notesOf(service), notes, service.name);
}

/**
 * Starts a mock for each of `kinds`, given by kind and as the list `services`, and a relay that is
 * accepted and has its cursor. `post(count)` adds a block of notes and `emit(signature, ...values)`
 * a block with one event of tests/profiles/notices.yaml; both give the keys. `fields` are set on each mock.
 */
export async function startPublishing(t, kinds, env = {}, fields = {}) {
  const services = await Promise.all(kinds.map((kind) => SERVICES[kind].start(t, fields)));
  const board = await startBoard(t, {
    env: {
      PROFILE: projectPath("tests/profiles/notices.yaml"),
      DRY_RUN: "false",
      RELAY_PUBLISH: "true",
      PUBLISH_TO: services.map(({ name }) => name).join(),
      PUBLISH_SETTLE_MS: "100",
      ...Object.assign({}, ...services.map((service) => service.env)),
      ...env,
    },
  });
  const { app, node, note } = board;
  await app.succeed("accept");
  await app.succeed("relay once");
  return {
    ...board,
    ...Object.fromEntries(kinds.map((kind, i) => [kind, services[i]])),
    services,
    post: (count = 1) => note(node.head + 1, count),
    emit: (signature, ...values) =>
      node.emit(node.head + 1, [eventEncoder(`event ${signature}`)(BOARD, ...values)]),
    queues: async () => (await app.run("status --json")).filter({ type: "queue" }),
  };
}
