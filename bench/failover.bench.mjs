// PostgreSQL: how long a takeover takes, what it adds to a reaction, and what many deployments cost.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { accounts } from "../tests/support/accounts.mjs";
import { toQuantity } from "../tests/support/anvil.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { freeze, startCluster } from "../tests/support/cluster.mjs";
import { deployJob, JOB_BOUNTY } from "../tests/support/job.mjs";
import { startPostgres } from "../tests/support/postgres.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { assertDoneOnce, burst, pickJobs, startBoard } from "./board.mjs";
import { race, startContender } from "./contender.mjs";
import { startDelayProxy } from "./delay-proxy.mjs";
import { median, memoryOf, quantile } from "./measure.mjs";
import { mib, ms, printTable } from "./report.mjs";

const DATABASE_ROUND_TRIP_MS = 10;
const WARM_UPS = 3;

const random = seededRandom();
const sum = (values) => values.reduce((total, value) => total + value, 0);

async function takeovers(t, postgres, { quick }) {
  const leaseS = quick ? 2 : 15;
  const { launch } = await startCluster(t, postgres, { env: { LEASE_S: `${leaseS}` } });
  const rows = [];
  let leader = await launch("keeper");
  for (const [label, samples, fail] of [
    ["Stopped", quick ? 3 : 11, (run) => process.kill(run.pid, "SIGTERM")],
    ["Killed", quick ? 3 : 11, (run) => process.kill(run.pid, "SIGKILL")],
    ["Frozen", quick ? 1 : 3, freeze],
    ["Cut off", quick ? 1 : 3, (run) => run.link.cut()],
  ]) {
    const times = [];
    while (times.length < samples) {
      const standby = await launch("keeper");
      await sleep(random.int(0, 500));
      const started = performance.now();
      fail(leader);
      await standby.waitFor({ type: "decision" });
      times.push(performance.now() - started);
      await leader.kill();
      leader = standby;
    }
    rows.push([label, ms(median(times)), ms(Math.max(...times)), samples]);
  }
  printTable(`Takeover: from a failure to the standby's first decision, LEASE_S=${leaseS}`, [
    ["The leader is", "Median", "Worst", "Samples"],
    ...rows,
  ]);
}

/** Each store's label, and the URL of a new database. */
async function startStores(t, postgres) {
  const distant = new URL(postgres.createDatabase());
  distant.port = new URL((await startDelayProxy(t, distant, DATABASE_ROUND_TRIP_MS)).url).port;
  return [
    ["SQLite", undefined],
    ["PostgreSQL on loopback", postgres.createDatabase()],
    [`PostgreSQL at a ${DATABASE_ROUND_TRIP_MS} ms round trip`, distant.href],
  ];
}

/** `quiet` hears only the node, and the last commits may still be under way. */
const awaitCommits = () => sleep(20 * DATABASE_ROUND_TRIP_MS);

async function reactions(t, postgres, { quick }) {
  const samples = quick ? 9 : 61;
  const contenders = [];
  for (const [label, DATABASE_URL] of await startStores(t, postgres)) {
    contenders.push({
      ...(await startContender(t, "keepwatch", 0, { DATABASE_URL })),
      label,
      times: [],
    });
  }
  for (let i = -WARM_UPS; i < samples; i++) {
    for (const contender of contenders) {
      const time = await race(contender, JOB_BOUNTY);
      await awaitCommits();
      if (i >= 0) contender.times.push(time);
    }
  }
  for (const { job } of contenders)
    assert.equal(await job.read("executions"), BigInt(WARM_UPS + samples));
  printTable(`Keeper: head to transaction, node on loopback, ${samples} samples each`, [
    ["Store", "Median", "90th percentile"],
    ...contenders.map(({ label, times }) => [label, ms(median(times)), ms(quantile(times, 0.9))]),
  ]);
}

async function bursts(t, postgres, { quick }) {
  const [jobs, samples] = [10_000, quick ? 3 : 9];
  const rows = [];
  for (const [label, DATABASE_URL] of await startStores(t, postgres)) {
    const setup = { name: "keepwatch", client: "anvil", roundTripMs: 0, jobs };
    const keeper = await startBoard(t, { ...setup, settings: { DATABASE_URL } });
    const times = [];
    while (times.length < WARM_UPS + samples) {
      times.push(await burst(keeper, pickJobs(random, jobs)));
      await awaitCommits();
    }
    await assertDoneOnce(keeper);
    rows.push([label, ms(median(times.slice(WARM_UPS)))]);
  }
  printTable(`Keeper: 100 of 10,000 jobs fall due, node on loopback, ${samples} samples each`, [
    ["Store", "Median"],
    ...rows,
  ]);
}

async function manyDeployments(t, postgres, { quick }) {
  const count = quick ? 10 : 100;
  const { anvil, app, query } = await startCluster(t, postgres, { env: { POLL_MS: undefined } });
  await anvil.rpc("anvil_setBalance", accounts.deployer.address, toQuantity(10n ** 30n));
  const keepers = [];
  while (keepers.length < count) {
    const { manifest } = await deployJob(anvil);
    const env = {
      DEPLOYMENT: app.write(`${keepers.length}.json`, manifest),
      KEEPER_PRIVATE_KEY: random.hex(32),
      RPC_URL: anvil.url,
    };
    await app.succeed("accept", env);
    keepers.push(env);
  }
  const runs = keepers.map((env) => app.start("keeper run --json", env));
  for (let i = 0; i < 3; i++) {
    const head = await anvil.mine();
    for (const run of runs) await run.waitFor({ type: "decision", block: head });
  }
  const sessions = query(
    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'keepwatch%'",
  ).split("\n");
  const row = (label, pids) => {
    const memories = pids.map(memoryOf);
    const own = memories.map(({ ownMiB }) => ownMiB);
    return [
      label,
      pids.length,
      mib(median(memories.map(({ nowMiB }) => nowMiB))),
      mib(median(own)),
      mib(sum(own)),
    ];
  };
  printTable(`${count} deployments with a live keeper each, on one database`, [
    ["", "Count", "Resident, each", "Unshared, each", "Unshared, in all"],
    row(
      "Keepers",
      runs.map(({ pid }) => pid),
    ),
    row("Database connections", sessions),
  ]);
}

export default async function failover(t, options) {
  const postgres = await startPostgres(t, { fsync: "on", max_connections: 150 });
  for (const part of [takeovers, reactions, bursts, manyDeployments]) {
    if (!part.name.match(options.only)) continue;
    await withScope((scope) => part(scope, postgres, options));
  }
}
