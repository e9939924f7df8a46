// 1,000 kills around sends, with every destination. KILLS and SEED change the count and the moments.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { EXIT } from "../support/keepwatch.mjs";
import { assertNotes, EVERY, notesOf, startPublishing, upTo } from "../support/publishing.mjs";
import { seededRandom } from "../support/random.mjs";
import { CUT } from "../support/services/service.mjs";
import { until } from "../support/until.mjs";

const KILLS = Number(process.env.KILLS ?? 1000);
const random = seededRandom();

/** Each stands in for one send. The other destinations are wherever the kill happens to find them. */
const MOMENTS = {
  "the send is lost": (take, kill) => kill().then(() => CUT),
  "the send arrives after the kill": (take, kill) => kill().then(take),
  "the reply is lost": (take, kill) => take() && kill().then(() => CUT),
  "the reply has just gone": (take, kill) => sleep(random.int(0, 3)).then(kill) && take(),
};

async function soak(t, kinds, kills) {
  const env = { PUBLISH_SETTLE_MS: "50", X_MAX_POSTS_PER_DAY: "1000000" };
  const { app, post, services, queues } = await startPublishing(t, kinds, env);
  const keys = [];
  const answers = { posted: 0, retry: 0 };

  async function answerHolds() {
    for (const { destination, held } of await queues()) {
      if (!held) continue;
      const service = services.find(({ name }) => name === destination);
      assert.ok(service.name === "telegram" || service.env.DISCORD_WEBHOOK_URL, destination);
      const answer = notesOf(service).includes(keys.indexOf(held) + 1) ? "posted" : "retry";
      await app.succeed(["resolve", "post", destination, held, answer]);
      answers[answer]++;
    }
  }

  for (let round = 0; round < kills; round++) {
    // Half the time the services' short-lived keys are no help.
    const lifetimeMs = random.pick([0, 60_000]);
    for (const service of services) {
      Object.assign(service, { nonceLifetimeMs: lifetimeMs, keyLifetimeMs: lifetimeMs });
    }
    keys.push(...post(random.int(1, 3)));
    const [name, moment] = random.pick(Object.entries(MOMENTS));
    const victim = services[round % services.length];
    const run = app.start("relay run");
    victim.plan((take) => moment(take, () => run.kill()));
    await until(async () => !run.running || answerHolds(), { what: `${victim.name}: ${name}` });
    assert.equal(run.signal, "SIGKILL", String(run));
  }

  await until(async () => {
    await answerHolds();
    return (await app.run("relay once")).status === EXIT.DONE;
  });
  assertNotes(services, upTo(keys.length));
  for (const { posted, waiting } of await queues()) {
    assert.deepEqual([posted, waiting], [keys.length, 0]);
  }
  t.diagnostic(
    `seed ${random.seed}: ${kills} kills, ${keys.length} posts to each of ${services.length}; ` +
      `holds answered: ${answers.posted} posted, ${answers.retry} retry`,
  );
}

test("no post is lost, doubled or out of order, with a Discord bot", (t) =>
  soak(t, EVERY, KILLS / 2));

test("the same with a Discord webhook", (t) => {
  const kinds = EVERY.map((kind) => (kind === "discord" ? "discordWebhook" : kind));
  return soak(t, kinds, KILLS / 2);
});
