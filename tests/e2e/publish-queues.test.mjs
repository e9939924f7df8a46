// Limits, failures, refusals, reorgs and changes of destination.
import assert from "node:assert/strict";
import { test } from "node:test";
import { noteLog } from "../support/board.mjs";
import { freePort } from "../support/http.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { assertNotes, EVERY, startPublishing, upTo } from "../support/publishing.mjs";
import { reply, SILENCE } from "../support/services/service.mjs";
import { problem } from "../support/services/x.mjs";
import { until } from "../support/until.mjs";

test("40 posts with a 429 after every fifth all arrive, and no retry is early", async (t) => {
  const { app, post, services, discord, mastodon } = await startPublishing(t, EVERY);
  for (const service of services) {
    // The others state waits in whole seconds, so all but one of theirs are over at once.
    const durationMs = () => {
      if ([discord, mastodon].includes(service)) return 100;
      return service.posts.length === 5 ? 600 : -1000;
    };
    service.onSend = (take) => (service.sends.length % 6 ? take() : service.limit(durationMs()));
  }
  post(40);
  await app.succeed("relay once");
  assertNotes(services, upTo(40));
  for (const { name, early } of services) assert.equal(early.length, 0, name);
});

test("a stated wait outlasts a restart, and delays no other destination", async (t) => {
  const { app, post, x, telegram, slack, webhook } = await startPublishing(t, [
    "x",
    "telegram",
    "slack",
    "webhook",
  ]);
  const hourMs = 3_600_000;
  x.plan((take) => ({ ...take(), headers: x.limit(hourMs).headers }));
  telegram.plan(() => telegram.limit(hourMs));
  slack.plan(() => slack.limit(hourMs));
  post(3);
  await app.succeed("relay once");
  (await app.run("relay once")).expect(EXIT.DONE, /x: its rate limit is reached; posts wait/);
  assert.deepEqual(
    [x, telegram, slack].map(({ sends }) => sends.length),
    [1, 1, 1],
  );
  assertNotes([webhook], upTo(3));
});

test("a destination that hangs delays no other", async (t) => {
  const env = { PUBLISH_TIMEOUT_MS: "600000" };
  const { app, post, webhook, slack } = await startPublishing(t, ["webhook", "slack"], env);
  webhook.onSend = () => SILENCE;
  post(3);
  app.start("relay run");
  await until(() => slack.posts.length === 3 && webhook.sends.length === 1);
});

test("X's daily ceiling holds across restarts, and the rest wait", async (t) => {
  const { app, post, x, queues } = await startPublishing(t, ["x"], { X_MAX_POSTS_PER_DAY: "3" });
  post(2);
  await app.succeed("relay once");
  post(3);
  (await app.run("relay once")).expect(EXIT.DONE, /ceiling of 3 posts a day/);
  assertNotes([x], upTo(3));
  assert.equal((await queues())[0].waiting, 2);
  await app.succeed("relay once", { X_MAX_POSTS_PER_DAY: "5" });
  assertNotes([x], upTo(5));
});

test("a closed port, a dead token and spent credit are retried unaided", async (t) => {
  const { app, post, services, x, bluesky, telegram, queues } = await startPublishing(t, EVERY);
  const closed = { TELEGRAM_API_URL: `http://127.0.0.1:${await freePort()}` };
  for (const service of services) service.revoked = true;
  post();
  (await app.run("relay once", closed)).expect(EXIT.FAULT);
  for (const queue of await queues()) {
    assert.ok(queue.problem && !queue.held && queue.waiting === 1, queue.destination);
  }

  bluesky.revoked = false; // A password that stays refused is tried again only after hours.
  const run = app.start("relay run");
  await until(() => telegram.sends.length > 0);
  x.plan(() => problem(402, "CreditsDepleted"));
  for (const service of services) service.revoked = false;
  await until(() => services.every(({ posts }) => posts.length === 1));
  bluesky.sessions.clear();
  post();
  await until(() => services.every(({ posts }) => posts.length === 2));
  await run.stop();
  assertNotes(services, [1, 2]);
  assert.ok((await queues()).every((queue) => queue.problem === null));
});

test("a refused post is parked and reported, the queue goes on, and it can be retried", async (t) => {
  const { app, post, services, queues } = await startPublishing(t, EVERY);
  for (const service of services) service.plan(() => service.refusal);
  const [key] = post(2);
  const run = await app.succeed("relay once --json");
  assert.equal(run.filter({ key, outcome: "parked" }).length, services.length);
  assertNotes(services, [2]);
  assert.ok(
    (await app.run("status")).stdout.includes(`keepwatch resolve post x ${key} retry|skip`),
  );

  for (const { name } of services) await app.succeed(`resolve post ${name} ${key} retry`);
  await app.succeed("relay once");
  assertNotes(services, [2, 1]);
  assert.ok((await queues()).every(({ parked, posted }) => parked.length === 0 && posted === 2));
});

test("a post that keeps failing blocks its queue until it is skipped", async (t) => {
  const { app, post, webhook } = await startPublishing(t, ["webhook"]);
  webhook.onSend = (take, { json }) => (json.text === "Note 1" ? reply(403) : take());
  const [key] = post(2);
  (await app.run("relay once")).expect(EXIT.FAULT, /HTTP 403/);
  (await app.run(`resolve post webhook ${key} posted`)).expect(EXIT.OPERATOR, /relay's hands/);
  await app.succeed(`resolve post webhook ${key} skip`);
  await app.succeed("relay once");
  assertNotes([webhook], [2]);
});

test("a destination that is added, or taken out and added again, starts from now", async (t) => {
  const alone = { PUBLISH_TO: "webhook" };
  const both = { PUBLISH_TO: "webhook,slack" };
  const { app, post, webhook, slack, queues } = await startPublishing(
    t,
    ["webhook", "slack"],
    alone,
  );
  for (const env of [alone, both, both, alone]) {
    post();
    await app.succeed("relay once", env);
  }
  assert.equal((await queues()).length, 1);
  post();
  (await app.run("relay once", both)).expect(EXIT.DONE, /slack is back .* without 1 earlier/);
  post();
  await app.succeed("relay once", both);
  assertNotes([webhook], upTo(6));
  assertNotes([slack], [3, 6]);
});

/** Each destination is left at another stage of the first post; then its block is reorged away. */
async function reorgDuringSends(t) {
  const kinds = ["webhook", "bluesky", "slack", "mastodon", "telegram", "x"];
  const setup = await startPublishing(t, kinds, { FINALITY: "1" });
  const { app, node, post, services, webhook, bluesky, slack, mastodon, telegram, x } = setup;
  for (const service of [webhook, slack]) service.plan((take) => take() && SILENCE);
  for (const service of [bluesky, mastodon]) service.plan(() => SILENCE);
  telegram.onSend = () => reply(401);
  const [key] = post();
  const block = node.head++;
  const run = app.start("relay run --json");
  await run.waitFor({ destination: "x", outcome: "posted" });
  await until(() => services.every(({ sends }) => sends.length > 0));
  await until(async () => (await setup.queues()).some(({ problem }) => problem));
  await run.kill();
  telegram.onSend = (take) => take();
  node.reorg(block);
  node.head += 2;
  return { ...setup, hash: key.split(":")[0], had: [webhook, slack, x] };
}

test("a reorged post goes out nowhere new, and once everywhere when its event returns", async (t) => {
  const { app, node, services, had, hash } = await reorgDuringSends(t);
  const env = { TELEGRAM_IF_UNCLEAR: "resend" };
  await app.succeed("relay once", env);
  for (const service of services) assertNotes([service], had.includes(service) ? [1] : []);

  node.emit(node.head + 1, [noteLog(2)]);
  node.emit(node.head, [noteLog(1)], { hash });
  node.head++;
  await app.succeed("relay once", env);
  for (const service of services) assertNotes([service], had.includes(service) ? [1, 2] : [2, 1]);
});

test("an event that inherits another's key in a reorg is not taken for a repeat", async (t) => {
  const kinds = ["webhook", "discord", "mastodon"];
  const { app, node, services } = await startPublishing(t, kinds, { FINALITY: "1" });
  const block = node.head + 1;
  const [key] = node.emit(block, [{ ...noteLog(1), index: 1 }]);
  node.head++;
  await app.succeed("relay once");
  node.reorg(block);
  const [, inherited] = node.emit(block, [noteLog(1), noteLog(2)], { hash: key.split(":")[0] });
  assert.equal(inherited, key);
  node.head++;
  await app.succeed("relay once");
  assertNotes(services, [1, 2]);
});
