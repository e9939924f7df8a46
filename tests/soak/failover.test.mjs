// Three keepers and three relays on one database, through rounds of failures. ROUNDS and SEED vary it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { accounts } from "../support/accounts.mjs";
import { freeze, publishingTo, startCluster, thaw } from "../support/cluster.mjs";
import { assertMined } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { seededRandom } from "../support/random.mjs";
import { SlackService } from "../support/services/slack.mjs";
import { TelegramService } from "../support/services/telegram.mjs";
import { WebhookService } from "../support/services/webhook.mjs";
import { until } from "../support/until.mjs";

const ROUNDS = Number(process.env.ROUNDS ?? 200);
const INSTANCES = 3;
const BLOCK_MS = 100;
const TRAVEL_MS_MAX = 50;
const SETTLE_MS = 300;

const random = seededRandom();

/** Each fails `victim`, lets another instance take over where one must, and heals. */
const FAILURES = {
  async kill({ replace }, victim) {
    await victim.kill();
    await replace(victim);
  },
  async stop({ replace }, victim) {
    (await victim.stop()).expect(EXIT.DONE);
    await replace(victim);
  },
  async freeze({ leader }, victim) {
    freeze(victim);
    await leader(victim.service, victim);
    await sleep(random.int(0, 1000));
    thaw(victim);
  },
  async "freeze, and kill the successor"({ leader, replace }, victim) {
    freeze(victim);
    const successor = await leader(victim.service, victim);
    await successor.kill();
    await replace(successor);
    thaw(victim);
  },
  async cut({ leader }, victim) {
    victim.link.cut();
    await leader(victim.service, victim);
    await sleep(random.int(0, 1000));
    victim.link.mend();
  },
  reset: (_, victim) => victim.link.reset(),
  async "database restart"({ postgres }) {
    await postgres.stop(random.pick(["SIGINT", "SIGQUIT"]));
    await sleep(random.int(0, 1500));
    await postgres.start();
  },
};

/** Mines, and makes the job due once whenever it is not: a job done twice would revert. */
function startChain({ anvil, job }) {
  const chain = { offering: true, running: true, offered: 0 };
  chain.ended = (async () => {
    while (chain.running) {
      if (chain.offering && (await job.read("due")) === 0n) {
        await job.submit("setDue", [1]);
        chain.offered++;
      }
      await anvil.mine();
      await sleep(BLOCK_MS);
    }
  })();
  return chain;
}

const runsOf = (service) => service.texts.map((text) => Number(/Run (\d+)/.exec(text)[1]));

/** The operator, who looks at the channel before answering. Gives where posts were held. */
async function answerHeldPosts({ app }, services) {
  const held = (await app.run("status --json")).filter((line) => line.held);
  for (const queue of held) {
    await sleep(SETTLE_MS);
    const service = services.find(({ name }) => name === queue.destination);
    const isThere = runsOf(service).includes(Number(/Run (\d+)/.exec(queue.held_body)[1]));
    await app.run(["resolve", "post", service.name, queue.held, isThere ? "posted" : "retry"]);
  }
  return held.map(({ destination }) => destination);
}

test(`${ROUNDS} rounds of failures double no job, waste no nonce, and lose or double no post`, async (t) => {
  t.diagnostic(`SEED=${random.seed}`);
  // One for each answer to an unclear send: repeat it, look it up, hold it.
  const services = await Promise.all(
    [WebhookService, SlackService, TelegramService].map((kind) => kind.start(t)),
  );
  for (const service of services) {
    // Slow both ways, so that failures meet sends before and after they arrive.
    const travel = (value) => sleep(random.int(0, TRAVEL_MS_MAX), value);
    service.onSend = (take) => travel().then(take).then(travel);
  }
  const postgres = await startPostgres(t);
  const env = {
    ...publishingTo(...services),
    PUBLISH_SETTLE_MS: `${SETTLE_MS}`,
    LEASE_S: "1",
    MAX_DAILY_SPEND_ETH: "100",
  };
  const cluster = await startCluster(t, postgres, { env });
  const { anvil, job, app, leader } = cluster;
  await app.succeed("relay once");
  await anvil.automine(false);

  const instances = new Set();
  const launch = async (service) =>
    instances.add(Object.assign(await cluster.launch(service), { service }));
  const replace = (run) => instances.delete(run) && launch(run.service);
  for (let i = 0; i < INSTANCES; i++) await Promise.all(["keeper", "relay"].map(launch));

  const tally = {};
  const count = (name) => (tally[name] = (tally[name] ?? 0) + 1);
  const executions = async () => Number(await job.read("executions"));
  async function reach(runs) {
    await until(
      async () => {
        if (services.every(({ posts }) => posts.length >= runs)) return true;
        for (const run of instances) assert.ok(run.running, `${run}`);
        for (const name of await answerHeldPosts(cluster, services)) count(`held for ${name}`);
      },
      { what: `${runs} posts everywhere`, everyMs: BLOCK_MS },
    );
    for (const service of services) {
      assert.deepEqual(
        runsOf(service),
        service.posts.map((_, i) => i + 1),
        service.name,
      );
    }
  }

  const chain = startChain(cluster);
  try {
    for (let round = 0; round < ROUNDS; round++) {
      const name = random.pick(Object.keys(FAILURES));
      const victim = await leader(random.pick(["keeper", "relay"]));
      await sleep(random.int(0, 2 * BLOCK_MS));
      await FAILURES[name]({ postgres, leader, replace }, victim);
      count(name);
      await reach((await executions()) + 1);
    }
    chain.offering = false;
    await until(
      async () => (await executions()) === chain.offered && (await job.read("due")) === 0n,
    );
    await reach(chain.offered);
  } catch (error) {
    for (const run of instances) t.diagnostic(`pid ${run.pid}: ${run}`);
    throw error;
  } finally {
    chain.running = false;
    await chain.ended;
    t.diagnostic(`${chain.offered} jobs; ${JSON.stringify(tally)}`);
  }

  await assertMined(anvil, Array(chain.offered).fill("call"));
  assert.deepEqual(await anvil.pooled(accounts.keeper.address), []);
  for (const { posts } of services) assert.equal(posts.length, chain.offered);
  assert.equal(cluster.query("SELECT count(*) FROM halt"), "0");
});
