// Each service's pace, and whom its refusals blame.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EXIT } from "../support/keepwatch.mjs";
import { assertNotes, startPublishing, upTo } from "../support/publishing.mjs";
import { invalidForm } from "../support/services/discord.mjs";
import { reply, SILENCE } from "../support/services/service.mjs";
import { NOT_PERMITTED } from "../support/services/x.mjs";
import { until } from "../support/until.mjs";

const startPaced = (t, kinds) => startPublishing(t, kinds, {}, { paced: true });

test("Slack gets one post a second, also across runs and after a kill", async (t) => {
  const { app, post, slack } = await startPaced(t, ["slack"]);
  post(2);
  await app.succeed("relay once");
  slack.plan((take) => take() && SILENCE);
  post(2);
  const run = app.start("relay run");
  await until(() => slack.sends.length === 3);
  await run.kill();
  await app.succeed("relay once");
  assertNotes([slack], upTo(4));
});

test("Telegram gets twenty posts a minute, and delays no other destination", async (t) => {
  const { app, post, telegram, webhook } = await startPaced(t, ["telegram", "webhook"]);
  post(2);
  await app.succeed("relay once");
  assertNotes([telegram, webhook], [1, 2]);
  assert.equal(telegram.sends.length, 2);

  post(2);
  const run = app.start("relay run", { TELEGRAM_PAUSE_MS: "60000" });
  await until(() => webhook.posts.length === 4);
  (await run.stop()).expect(EXIT.DONE);
  assert.equal(telegram.sends.length, 2);
});

test("a budget that a header calls spent is not overdrawn, in this run or the next", async (t) => {
  const kinds = ["x", "discord", "bluesky", "mastodon"];
  const { app, post, services, x, discord, bluesky, mastodon } = await startPaced(t, kinds);
  const spend = (service, headers) => service.plan((take) => ({ ...take(), headers }));
  for (const service of [x, bluesky, mastodon]) {
    spend(service, service.limited(Date.now() + 3_600_000).headers);
  }
  spend(discord, { "x-ratelimit-remaining": "0", "x-ratelimit-reset-after": "3600.5" });
  post(2);
  await app.succeed("relay once");
  await app.succeed("relay once");
  for (const { name, sends } of services) assert.equal(sends.length, 1, name);
});

test("a wrong Bluesky password is soon left alone, and the right one works at once", async (t) => {
  const { app, post, bluesky } = await startPaced(t, ["bluesky"]);
  const once = () => app.run("relay once", { BLUESKY_APP_PASSWORD: "aaaa-bbbb-cccc-dddd" });
  post(2);
  for (let i = 0; i < 2; i++) (await once()).expect(EXIT.FAULT, /check .*BLUESKY_APP_PASSWORD/);
  for (let i = 0; i < 3; i++) (await once()).expect(EXIT.FAULT, /refused this handle and password/);
  assert.equal(bluesky.signIns, 2);
  await app.succeed("relay once");
  assertNotes([bluesky], [1, 2]);
});

test("frequent runs share Bluesky's sign-ins, and posts wait for the next one", async (t) => {
  const { app, post, bluesky, queues } = await startPaced(t, ["bluesky"]);
  for (let run = 0; run < 15; run++) {
    post();
    await app.succeed("relay once");
  }
  assert.equal(bluesky.signIns, 12);
  const [{ waiting, problem }] = await queues();
  assert.equal(waiting, 3);
  assert.match(problem, /ration of sign-ins is used up/);
});

test("Bluesky's last sign-in of the day still posts", async (t) => {
  const { app, post, bluesky } = await startPaced(t, ["bluesky"]);
  const { headers } = bluesky.limited(Date.now() + 3_600_000);
  bluesky.onRead = (read) => ({ ...read(), headers });
  post(3);
  await app.succeed("relay once");
  assertNotes([bluesky], upTo(3));
});

const VAGUE = {
  x: NOT_PERMITTED,
  webhook: reply(400),
  mastodon: reply(422, { error: "Unprocessable Entity" }),
};

/** `refuse(pattern)` makes each service refuse the matching posts without saying why. */
async function startVague(t) {
  const setup = await startPublishing(t, Object.keys(VAGUE));
  const refuse = (pattern) => {
    for (const service of setup.services) {
      service.onSend = (take, { body }) => (pattern?.test(body) ? VAGUE[service.name] : take());
    }
  };
  const assertQueues = async (waiting, parked) => {
    for (const queue of await setup.queues()) {
      assert.deepEqual([queue.waiting, queue.parked.length], [waiting, parked], queue.destination);
    }
  };
  return { ...setup, refuse, assertQueues };
}

test("a post that is refused vaguely is parked once another shows that the account works", async (t) => {
  const { app, post, services, refuse, assertQueues } = await startVague(t);
  refuse(/Note 1/);
  const [key] = post();
  (await app.run("relay once")).expect(EXIT.FAULT, /not permitted/);
  await assertQueues(1, 0);
  post(2);
  const run = await app.succeed("relay once --json");
  assert.equal(run.filter({ key, outcome: "parked" }).length, services.length);
  assertNotes(services, [2, 3]);
  await assertQueues(0, 1);
});

test("a run of such posts is parked, and those after it go out in order", async (t) => {
  const { app, post, services, refuse, assertQueues } = await startVague(t);
  refuse(/Note [123]/);
  post(7);
  await until(async () => (await app.run("relay once")).status === EXIT.DONE);
  assertNotes(services, [4, 5, 6, 7]);
  await assertQueues(0, 3);
});

test("while every post is refused vaguely none is parked, and they keep their order", async (t) => {
  const { app, post, services, refuse, assertQueues } = await startVague(t);
  refuse(/Note/);
  post(4);
  for (let run = 0; run < 5; run++) (await app.run("relay once")).expect(EXIT.FAULT);
  await assertQueues(4, 0);
  refuse(null);
  await app.succeed("relay once");
  assertNotes(services, upTo(4));
});

test("a post that was refused vaguely only once is late, not parked", async (t) => {
  const { app, post, services, assertQueues } = await startVague(t);
  for (const service of services) service.plan(() => VAGUE[service.name]);
  post(3);
  await app.succeed("relay once");
  assertNotes(services, [2, 1, 3]);
  await assertQueues(0, 0);
});

test("a kill during the post that tests the account doubles nothing", async (t) => {
  const { app, post, services, refuse, assertQueues } = await startVague(t);
  refuse(/Note 1/);
  for (const service of services) {
    service.plan(service.onSend, (take) => take() && SILENCE);
  }
  post(3);
  const run = app.start("relay run");
  await until(() => services.every(({ posts }) => posts.length === 1));
  await run.kill();
  await app.succeed("relay once");
  assertNotes(services, [2, 3]);
  await assertQueues(0, 1);
});

test("a refusal that names the content parks the post at once", async (t) => {
  const { app, post, discord, webhook } = await startPublishing(t, ["discord", "webhook"]);
  discord.plan(() => invalidForm("content", "BASE_TYPE_MAX_LENGTH", "Must be 2000 or fewer."));
  webhook.plan(() => reply(400, "unwelcome content"));
  post();
  assert.equal((await app.succeed("relay once --json")).filter({ outcome: "parked" }).length, 2);
});

const OTHER_SECRET = `whsec_${Buffer.alloc(32).toString("base64")}`;
const MISTAKES = {
  discord: [
    ["DISCORD_CHANNEL_ID", (id) => `${id}5`],
    ["DISCORD_CHANNEL_ID", (id) => id.slice(1)],
    ["DISCORD_BOT_TOKEN", (token) => `${token}a`],
  ],
  discordWebhook: [
    ["DISCORD_WEBHOOK_URL", (url) => url.replace("/77/", `/${"7".repeat(20)}/`)],
    ["DISCORD_WEBHOOK_URL", (url) => url.replace("/77/", "/78/")],
    ["DISCORD_WEBHOOK_URL", (url) => `${url}a`],
  ],
  telegram: [
    ["TELEGRAM_CHAT_ID", (id) => id.slice(1)],
    ["TELEGRAM_BOT_TOKEN", (token) => `${token}a`],
  ],
  slack: [
    ["SLACK_CHANNEL", (id) => `${id}A`],
    ["SLACK_BOT_TOKEN", (token) => `${token}a`],
  ],
  mastodon: [
    ["MASTODON_URL", (url) => `${url}@relay`],
    ["MASTODON_TOKEN", (token) => `${token}a`],
  ],
  x: [["X_ACCESS_SECRET", (secret) => `${secret}a`]],
  bluesky: [["BLUESKY_HANDLE", (handle) => `${handle}a`]],
  webhook: [["WEBHOOK_SECRET", () => OTHER_SECRET]],
};

for (const [kind, mistakes] of Object.entries(MISTAKES)) {
  test(`${kind}: a wrong setting is a fault that names it, and the posts wait`, async (t) => {
    const { app, post, services } = await startPublishing(t, [kind]);
    post(3);
    for (const [setting, spoil] of mistakes) {
      const run = await app.run("relay once", { [setting]: spoil(services[0].env[setting]) });
      run.expect(EXIT.FAULT, new RegExp(`check [^:]*${setting}`));
    }
    await app.succeed("relay once");
    assertNotes(services, upTo(3));
  });
}

test("a webhook whose secret changes in mid-run parks nothing", async (t) => {
  const { app, post, webhook } = await startPublishing(t, ["webhook"]);
  post(5);
  for (const refusal of [reply(400), reply(422, "Invalid signature")]) {
    webhook.plan((take) => take());
    webhook.onSend = () => refusal;
    (await app.run("relay once")).expect(EXIT.FAULT);
  }
  webhook.onSend = (take) => take();
  await app.succeed("relay once");
  assertNotes([webhook], upTo(5));
});

test("a webhook that is gone is not called again and again", async (t) => {
  const kinds = ["webhook", "discordWebhook", "slack"];
  const { app, post, webhook, discordWebhook, slack } = await startPublishing(t, kinds);
  webhook.onSend = () => reply(410);
  discordWebhook.onSend = () => reply(404, { code: 10015, message: "Unknown Webhook" });
  slack.revoked = true;
  post();
  app.start("relay run");
  await until(() => slack.sends.length === 3 && webhook.sends[0] && discordWebhook.sends[0]);
  assert.deepEqual([webhook.sends.length, discordWebhook.sends.length], [1, 1]);
});
