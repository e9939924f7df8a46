// Sends whose outcome the relay does not learn.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EXIT } from "../support/keepwatch.mjs";
import { startPostgres } from "../support/postgres.mjs";
import {
  assertNotes,
  HELD,
  LOOKED_UP,
  REPEATED,
  startPublishing,
  upTo,
} from "../support/publishing.mjs";
import { xrpcError } from "../support/services/bluesky.mjs";
import { CUT, reply, SILENCE } from "../support/services/service.mjs";
import { slackError } from "../support/services/slack.mjs";
import { problem } from "../support/services/x.mjs";
import { until } from "../support/until.mjs";

const UNAIDED = [...REPEATED, ...LOOKED_UP];

const storeThen = (answer) => (take) => take() && answer;
const lose = () => reply(503);

/** The mocks forget their short-lived keys, so that only a lookup can prevent a double. */
async function start(t, kinds, env) {
  const setup = await startPublishing(t, kinds, env);
  for (const service of setup.services)
    Object.assign(service, { nonceLifetimeMs: 0, keyLifetimeMs: 0 });
  return setup;
}

test("a post appears once after a 504, a cut, silence, an unreadable reply or a loss", async (t) => {
  const { app, post, services } = await start(t, UNAIDED, { PUBLISH_TIMEOUT_MS: "1000" });
  const mishaps = [...[reply(504), CUT, SILENCE, reply(200, "<html>")].map(storeThen), lose];
  for (const service of services) {
    service.onSend = (take, { body }) => {
      const note = /Note (\d)/.exec(body)[1];
      const isFirst =
        service.sends.filter((send) => send.body.includes(`Note ${note}`)).length === 1;
      return isFirst && note <= mishaps.length ? mishaps[note - 1](take) : take();
    };
  }
  post(6);
  await app.succeed("relay once");
  assertNotes(services, upTo(6));
});

test("a post appears once when the relay is killed around its send", async (t) => {
  const { app, post, services } = await start(t, UNAIDED);
  for (const [i, mishap] of [storeThen(SILENCE), () => SILENCE].entries()) {
    const counts = services.map((service) => service.sends.length);
    for (const service of services) service.plan(mishap);
    post();
    const run = app.start("relay run");
    await until(() => services.every((service, j) => service.sends.length > counts[j]));
    await run.kill();
    await app.succeed("relay once");
    assertNotes(services, upTo(i + 1));
  }
});

test("a post that arrives after the first lookup is found, also across a restart", async (t) => {
  const { app, post, services } = await start(t, LOOKED_UP, { PUBLISH_SETTLE_MS: "1500" });
  const late = new Map();
  for (const service of services) {
    service.plan((take) => late.set(service, take) && SILENCE);
    service.onRead = (read, { path }) => {
      const answer = read();
      if (/tweets|messages|history|statuses/.test(path)) {
        late.get(service)?.();
        late.delete(service);
      }
      return answer;
    };
  }
  post(2);
  const run = app.start("relay run");
  await until(() => late.size === services.length);
  await run.kill();
  await app.succeed("relay once");
  assertNotes(services, [1, 2]);
});

test("a lookup reads on through pages and failures, and ignores a person's copy", async (t) => {
  const { app, post, services, discord, slack, x } = await start(t, LOOKED_UP);
  for (const service of services) {
    service.plan((take) => {
      take();
      for (const i of upTo(250)) service.store(`Chatter ${i}`);
      return CUT;
    });
  }
  const failOnce = (service, answer) => {
    service.onRead = (read, { query }) => {
      if (!query.cursor && !query.pagination_token) return read();
      service.onRead = (again) => again();
      return answer;
    };
  };
  failOnce(slack, slackError("internal_error"));
  failOnce(x, reply(200, { errors: [{ title: "Service Unavailable" }] }));
  discord.plan((take, { json }) => discord.store(`Look: ${json.content}`, { bot: false }) && CUT);
  post(2);
  await app.succeed("relay once");
  assertNotes(services, [1, 2]);
});

test("a history that cannot be read proves nothing", async (t) => {
  const { app, post, slack, discord } = await startPublishing(t, ["slack", "discord"]);
  slack.canReadHistory = discord.canReadHistory = false;
  slack.plan(storeThen(slackError("fatal_error")));
  discord.plan(storeThen(CUT));
  post(2);
  (await app.run("relay once")).expect(
    EXIT.OPERATOR,
    /slack: .*cannot be looked up.*missing_scope/,
  );
  assert.equal(slack.sends.length, 1);
  assert.equal(discord.sends[1].body, discord.sends[0].body, "repeated under its nonce");
  assertNotes([discord], [1, 2]);
});

test("X's refusal of a repeat as a duplicate is recorded with the first post's id", async (t) => {
  const { app, post, x } = await start(t, ["x"]);
  x.plan(storeThen(CUT));
  const lagging = reply(200, { meta: { result_count: 0 } });
  x.onRead = (read, { path }) => (x.sends.length < 2 && path.endsWith("tweets") ? lagging : read());
  const [key] = post();
  const run = await app.succeed("relay once --json");
  assert.deepEqual([x.sends.length, x.posts.length], [2, 1]);
  assert.equal(run.find({ type: "delivery", key, outcome: "posted" }).detail, x.posts[0].id);
});

test("two equal texts both appear on X, and a 403 of another cause is a fault", async (t) => {
  const { app, emit, x, queues } = await start(t, ["x"]);
  emit("Styled()");
  emit("Styled()");
  x.onSend = () => problem(403, "Forbidden", "Your app lacks the permission to post.");
  (await app.run("relay once")).expect(EXIT.FAULT, /403.*lacks the permission/);
  const [{ waiting, parked, held }] = await queues();
  assert.deepEqual([waiting, parked, held], [2, [], null]);
  x.onSend = (take) => take();
  await app.succeed("relay once");
  assert.equal(x.posts.length, 2);
});

test("Bluesky's refusal of a used key counts as posted if the record is the same", async (t) => {
  const { app, post, bluesky } = await start(t, ["bluesky"]);
  bluesky.plan(storeThen(CUT), () => xrpcError("InvalidSwap"));
  post();
  const run = await app.succeed("relay once --json");
  assert.match(run.find({ outcome: "posted" }).detail, /^at:/);
  assertNotes([bluesky], [1]);
});

for (const kind of HELD) {
  test(`${kind} is held alone until the operator answers, which a running relay hears`, async (t) => {
    const { app, post, services, webhook, queues } = await start(t, [kind, "webhook"]);
    const [service] = services;
    const resolve = (key, answer) => app.run(["resolve", "post", service.name, key, answer]);
    service.plan(storeThen(reply(504)), lose, lose);
    const keys = post(4);
    const command = `keepwatch resolve post ${service.name} ${keys[0]} posted|retry|skip`;
    assert.ok((await app.run("relay once")).expect(EXIT.OPERATOR).stderr.includes(command));
    (await app.run("relay once")).expect(EXIT.OPERATOR);
    assert.ok((await app.run("status")).stdout.includes(command));
    assert.equal(service.sends.length, 1);
    assertNotes([webhook], upTo(4));
    (await resolve(keys[1], "skip")).expect(EXIT.OPERATOR, /never was held/);
    (await resolve(keys[0], "maybe")).expect(EXIT.USAGE, /expected posted, retry or skip/);

    const run = app.start("relay run --json");
    (await resolve(keys[0], "posted")).expect(EXIT.DONE);
    (await resolve(keys[0], "retry")).expect(EXIT.OPERATOR, /answered already/);
    await run.waitFor({ key: keys[1], outcome: "held" });
    (await resolve(keys[1], "skip")).expect(EXIT.DONE);
    await run.waitFor({ key: keys[2], outcome: "held" });
    (await resolve(keys[2], "retry")).expect(EXIT.DONE);
    await run.waitFor({ key: keys[3], destination: service.name });
    assertNotes([service], [1, 3, 4]);
    const [{ posted, waiting }] = await queues();
    assert.deepEqual([posted, waiting], [3, 0]);
    const history = (await app.run("export history --json")).stdout;
    assert.match(history, /skip: it was held after 1 unclear sends \(HTTP 503.*Note 2/);
  });
}

test("a policy resends or skips in the operator's place", async (t) => {
  const env = { TELEGRAM_IF_UNCLEAR: "resend", DISCORD_IF_UNCLEAR: "Skip" };
  const { app, post, services, telegram, discordWebhook } = await start(t, HELD, env);
  for (const service of services) service.plan(lose);
  post(2);
  (await app.run("relay once")).expect(EXIT.DONE, /discord: post \S+ is skipped/);
  assertNotes([telegram], [1, 2]);
  assertNotes([discordWebhook], [2]);
});

test("a send to another channel is held, since a lookup here could not see it", async (t) => {
  const { app, post, slack } = await start(t, ["slack"]);
  slack.plan(() => SILENCE);
  post();
  const run = app.start("relay run");
  await until(() => slack.sends.length === 1);
  await run.kill();
  slack.channel = "C999";
  (await app.run("relay once", slack.env)).expect(EXIT.OPERATOR, /another channel/);
  assert.equal(slack.sends.length, 1);
});

test("a stop lets the send in flight end, so nothing is held", async (t) => {
  const { app, post, telegram } = await start(t, ["telegram"]);
  post(2);
  const run = app.start("relay run");
  telegram.plan(async (take) => {
    process.kill(run.pid, "SIGTERM");
    await new Promise((resolve) => setTimeout(resolve, 100));
    return take();
  });
  (await run.exit()).expect(EXIT.DONE);
  await app.succeed("relay once");
  assertNotes([telegram], [1, 2]);
});

test("what a frozen leader may still send is held, even by a later successor", async (t) => {
  const postgres = await startPostgres(t);
  const env = { DATABASE_URL: postgres.createDatabase() };
  const { app, post, services, webhook, bluesky, slack, discord } = await start(
    t,
    [...REPEATED, "slack", "discord"],
    env,
  );
  const delayed = [];
  for (const service of [webhook, bluesky, slack])
    service.plan((take) => delayed.push(take) && SILENCE);
  discord.plan(storeThen(SILENCE));
  const [key] = post(2);
  const leader = app.start("relay run", { LEASE_S: "2" });
  await until(() => services.every(({ sends }) => sends.length === 1));
  process.kill(leader.pid, "SIGSTOP");

  const successor = app.start("relay run", { LEASE_S: "2", PUBLISH_SETTLE_MS: "600000" });
  await until(() => [webhook, bluesky, discord].every(({ posts }) => posts.length === 2));
  await successor.stop();
  (await app.run("relay once")).expect(EXIT.OPERATOR, /slack: .*a leader that fell silent/);
  for (const take of delayed) take();
  await app.succeed(`resolve post slack ${key} posted`);
  await app.succeed("relay once");
  assertNotes(services, [1, 2]);
});
