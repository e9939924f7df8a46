// Several instances on one PostgreSQL database.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { startPager, startPagerDuty } from "../support/alerts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { freeze, publishingTo, startCluster, thaw } from "../support/cluster.mjs";
import { freePort } from "../support/http.mjs";
import { deployJob } from "../support/job.mjs";
import { assertMined } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { DATABASE_PASSWORD, startPostgres } from "../support/postgres.mjs";
import { temporaryDirectory } from "../support/process.mjs";
import { HANG, httpReply, startProxy } from "../support/proxy.mjs";
import { SILENCE } from "../support/services/service.mjs";
import { SlackService } from "../support/services/slack.mjs";
import { TelegramService } from "../support/services/telegram.mjs";
import { WebhookService } from "../support/services/webhook.mjs";
import { until } from "../support/until.mjs";

const postgres = await startPostgres({ after });

/** With this, no test could wait for the lease to end. */
const LONG_LEASE = { LEASE_S: "3600" };
const SHORT_LEASE = { LEASE_S: "1" };

const executions = (job, count) => until(async () => (await job.read("executions")) === count);

test("one keeper leads, the others are seen to stand by, and `once` exits 4", async (t) => {
  const { app, job, anvil, launch } = await startCluster(t, postgres, { env: LONG_LEASE });
  const leader = await launch("keeper");
  const port = await freePort();
  const standby = await launch("keeper", { METRICS_ADDR: `${port}` });
  const page = async (path) => (await fetch(`http://127.0.0.1:${port}/${path}`)).text();

  assert.match(await page("healthz"), /^standby/);
  assert.match(await page("metrics"), /^keepwatch_standby 1$/m);
  const { stdout } = await app.succeed("status");
  assert.match(stdout, new RegExp(`running.*pid ${leader.pid} `));
  assert.match(stdout, new RegExp(`stand.*pid ${standby.pid} `, "i"));
  (await app.run("keeper once")).expect(EXIT.LOCKED, new RegExp(`pid ${leader.pid} `));

  (await leader.stop()).expect(EXIT.DONE);
  await job.send("setDue", [1]);
  await standby.waitFor({ type: "receipt", outcome: "success" });
  assert.match(await page("metrics"), /^keepwatch_standby 0$/m);
  await assertMined(anvil, ["call"]);
});

test("a killed keeper's standby sends the bytes that it had committed", async (t) => {
  const { job, anvil, proxy, launch } = await startCluster(t, postgres, { env: LONG_LEASE });
  const [leader, standby] = [await launch("keeper"), await launch("keeper")];
  const sending = proxy.onNextCall("eth_sendRawTransaction", () => HANG);
  await job.send("setDue", [1]);
  await sending;
  await leader.kill();

  await standby.waitFor({ type: "receipt", outcome: "success", hash: proxy.sent[0].hash });
  await assertMined(anvil, ["call"]);
});

for (const [name, fail, heal] of [
  ["frozen", freeze, thaw],
  ["cut off", ({ link }) => link.cut(), ({ link }) => link.mend()],
]) {
  test(`a keeper that is ${name} as it decides is replaced, and sends nothing`, async (t) => {
    const cluster = await startCluster(t, postgres);
    const { job, anvil, proxy, launch } = cluster;
    const leader = await launch("keeper", { ...SHORT_LEASE, RPC_URL: `${proxy.url}/old` });
    // It is told that the job is due only after it has failed.
    const failed = new Promise((resolve) => {
      const remove = proxy.onRequest(async ({ calls }, forward) => {
        const reply = await forward();
        const simulates = calls.some(({ method }) => /call|estimate|simulate/i.test(method));
        if (simulates && (await job.read("due")) > 0n && remove()) resolve(fail(leader));
        return reply;
      });
    });
    await job.send("setDue", [1]);
    await failed;
    const successor = await launch("keeper", LONG_LEASE);
    await successor.waitFor({ type: "receipt", outcome: "success" });

    heal(leader);
    await leader.waitForText(/lost the lead[^]*standing by/);
    const asked = proxy.requests
      .filter(({ path }) => path === "/old")
      .flatMap(({ calls }) => calls);
    assert.ok(asked.length > 0);
    assert.ok(asked.every(({ method }) => method !== "eth_sendRawTransaction"));
    assert.equal(cluster.query("SELECT count(*) FROM attempt"), "1");
    await assertMined(anvil, ["call"]);

    await leader.stop();
    await successor.stop();
    await cluster.app.succeed("keeper once");
    const { lines } = await cluster.app.succeed("export history --json");
    const wasSilent = lines.slice(-2).map(({ detail }) => detail.includes("fell silent"));
    assert.deepEqual(wasSilent, [true, false]);
  });
}

test("each leader ends the alerts of the one before, and raises what still holds", async (t) => {
  const pagerDuty = await startPagerDuty(t);
  const env = { ...LONG_LEASE, ALERT_TO: "pagerduty", ...pagerDuty.env };
  const { anvil, job, launch } = await startCluster(t, postgres, { env });
  const fund = (wei) => anvil.rpc("anvil_setBalance", accounts.keeper.address, toQuantity(wei));
  const machines = [0, 1, 2].map(() => ({ STATE_DIR: temporaryDirectory(t) }));
  const triggers = () => pagerDuty.events.filter(({ payload }) => payload?.class === "low_gas");
  const onlyOpen = (number) =>
    until(() => [...pagerDuty.open].join() === triggers()[number]?.dedup_key);
  await fund(1n);
  const first = await launch("keeper", machines[0]);
  await onlyOpen(0);
  const second = await launch("keeper", machines[1]);
  await first.kill();
  await onlyOpen(1);

  // The first machine leads again, with a file that says that its alert is open.
  await second.stop();
  const again = await launch("keeper", machines[0]);
  await onlyOpen(2);

  await again.kill();
  await fund(10n ** 18n);
  await job.send("setDue", [1]);
  await launch("keeper", machines[2]);
  await until(() => pagerDuty.open.size === 0);
  assert.equal(triggers().length, 3);
});

test("a leader that thaws as a standby leaves its successor's alert open", async (t) => {
  const pager = await startPager(t);
  const { anvil, launch } = await startCluster(t, postgres, { env: pager.env });
  await anvil.rpc("anvil_setBalance", accounts.keeper.address, "0x1");
  const first = await launch("keeper", { LEASE_S: "2" });
  const { incident } = await pager.awaits("low_gas");
  await first.waitForText(/alerted webhook/);
  freeze(first);
  await launch("keeper", LONG_LEASE);
  assert.notEqual((await pager.awaits("low_gas")).incident, incident);
  thaw(first);
  for (let ends = 0; ends < 2; ends++) {
    const end = await pager.awaits("low_gas", "resolved");
    assert.equal(end.incident, incident);
    assert.match(end.text, /The lead has passed on/);
  }
});

/** A leading relay whose sends of one post hang, without having arrived, and its standby. */
async function startHangingRelay(t, env) {
  const services = [await SlackService.start(t), await WebhookService.start(t)];
  const cluster = await startCluster(t, postgres, { env: publishingTo(...services), due: 1 });
  await cluster.app.succeed("relay once");
  const leader = await cluster.launch("relay", env);
  for (const service of services) service.plan(() => SILENCE);
  await cluster.job.send("work");
  await cluster.anvil.finalize();
  await until(() => services.every(({ sends }) => sends.length > 0));
  return { ...cluster, leader, services };
}

test("a killed relay's standby looks its pending post up, and sends it", async (t) => {
  const { leader, launch, services } = await startHangingRelay(t, LONG_LEASE);
  await launch("relay", LONG_LEASE);
  await leader.kill();
  await until(() => services.every(({ posts }) => posts.length === 1));
});

test("a frozen relay's pending post is held, unless it has a lasting key", async (t) => {
  const { app, leader, launch, services } = await startHangingRelay(t, { LEASE_S: "2" });
  const [slack, webhook] = services;
  freeze(leader);
  await launch("relay", LONG_LEASE);
  const queue = await until(async () => (await app.run("status --json")).find(({ held }) => held));
  assert.equal(queue.destination, "slack");
  assert.match(queue.problem, /fell silent/);
  await until(() => webhook.posts.length === 1);
  assert.equal(slack.sends.length, 1);

  await leader.kill();
  await app.succeed(`resolve post slack ${queue.held} retry`);
  await until(() => slack.posts.length === 1);
});

test("with the database down nothing is sent, and then work resumes unaided", async (t) => {
  const webhook = await WebhookService.start(t);
  const { app, job, anvil, proxy, launch } = await startCluster(t, postgres, {
    env: publishingTo(webhook),
  });
  await app.succeed("relay once");
  const runs = [await launch("keeper"), await launch("relay")];

  await postgres.stop();
  try {
    await job.send("setDue", [2]);
    await job.send("work");
    await anvil.finalize();
    runs.push(app.start("keeper run --json"));
    for (const run of runs) await run.waitForText(/cannot reach PostgreSQL/);
    runs.push((await app.run("keeper once")).expect(EXIT.FAULT, /cannot reach PostgreSQL/));
    assert.deepEqual([proxy.sent, webhook.sends], [[], []]);
  } finally {
    await postgres.start();
  }

  await executions(job, 2n);
  await anvil.finalize();
  await until(() => webhook.posts.length === 2);
  await assertMined(anvil, ["call"]);
  for (const run of runs) assert.ok(!`${run.stdout}${run.stderr}`.includes(DATABASE_PASSWORD));
});

/** A path to the node for one instance, which fails while `down` is set. */
async function startNodePath(t, anvil) {
  const path = await startProxy(t, anvil);
  path.onRequest((request, forward) => (path.down ? httpReply(502) : forward()));
  return path;
}

for (const service of ["keeper", "relay"]) {
  test(`a ${service} that reaches no node leaves the lead to a standby that does`, async (t) => {
    const telegram = await TelegramService.start(t);
    const { app, job, anvil, launch, leader, query } = await startCluster(t, postgres, {
      env: { LEASE_S: "2", ...publishingTo(telegram) },
    });
    await app.succeed("relay once");
    const [paths, runs] = [[], []];
    for (let i = 0; i < 3; i++) {
      paths.push(await startNodePath(t, anvil));
      runs.push(await launch(service, { RPC_URL: paths[i].url }));
    }
    assert.deepEqual([paths[1].requests, paths[2].requests], [[], []]);

    // While no instance reaches a node, the leader stays.
    for (const path of paths) path.down = true;
    await until(() => paths.every(({ requests }) => requests.length > 3));
    assert.match(runs[0].stderr, /reaches no node/);
    assert.equal(await leader(service), runs[0]);

    paths[2].down = false;
    assert.equal(await leader(service, runs[0]), runs[2]);
    await job.send("setDue", [1]);
    if (service === "relay") await job.send("work");
    await executions(job, 1n);
    await anvil.finalize();
    if (service === "relay") await until(() => telegram.posts.length === 1);
    await runs[0].waitForText(/leaves the lead[^]*standing by/);
    assert.equal(query("SELECT count(*) FROM history WHERE detail LIKE '%fell silent%'"), "0");
  });
}

test("a keeper's open transaction survives the promotion of a synchronous replica", async (t) => {
  const primary = await startPostgres(t);
  const { app, url, job, anvil, proxy } = await startCluster(t, primary);
  const replica = await primary.startReplica({ synchronous: true });
  const DATABASE_URL = url.replace(/\/(?=\w+$)/, `,127.0.0.1:${replica.port}/`);
  const keeper = app.start("keeper run --json", { DATABASE_URL });
  proxy.hold();
  await job.send("setDue", [1]);
  await until(() => proxy.held.size === 1);
  await primary.stop("SIGQUIT");
  replica.admin("SELECT pg_promote()");
  await keeper.waitForText(/lost the lead[^]*resuming/);
  await proxy.release();
  await keeper.waitFor({ type: "receipt", outcome: "success", hash: proxy.sent[0].hash });
  await assertMined(anvil, ["call"]);
});

test("deployments share a database, but not a live wallet", async (t) => {
  const { app, anvil, launch } = await startCluster(t, postgres);
  const other = await deployJob(anvil, { due: 1 });
  const env = { DEPLOYMENT: app.write("other.json", other.manifest) };
  await app.succeed("accept", env);
  await launch("keeper");

  (await app.run("keeper run", env)).expect(EXIT.LOCKED, /another deployment.*uses wallet/);
  await app.succeed("keeper once", { ...env, DRY_RUN: "true" });
  await app.succeed("keeper once", { ...env, KEEPER_PRIVATE_KEY: accounts.rival.key });
  await executions(other, 1n);
});
