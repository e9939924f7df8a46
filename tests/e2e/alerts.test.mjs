import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { text as readText } from "node:stream/consumers";
import { describe, test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import {
  forAlerts,
  startHeartbeat,
  startPager,
  startPagerDuty,
  startSmtp,
} from "../support/alerts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { serve } from "../support/http.mjs";
import { Behaviour, JOB_PROFILE, startJob } from "../support/job.mjs";
import { EXIT, ON_SQLITE, createWorkspace } from "../support/keepwatch.mjs";
import { startMonitored, startReceiver } from "../support/monitor.mjs";
import { temporaryDirectory } from "../support/process.mjs";
import { HANG, httpReply } from "../support/proxy.mjs";
import { startPublishing } from "../support/publishing.mjs";
import { DiscordBotService } from "../support/services/discord.mjs";
import { reply } from "../support/services/service.mjs";
import { SlackService } from "../support/services/slack.mjs";
import { TelegramService } from "../support/services/telegram.mjs";
import { WebhookService } from "../support/services/webhook.mjs";
import { compileFile } from "../support/solc.mjs";
import { createCertificate } from "../support/tls.mjs";
import { until } from "../support/until.mjs";
import { startWorld } from "../support/world.mjs";

const { address } = accounts.deployer;
const offline = (t, env) =>
  createWorkspace(t, {
    manifest: { chainId: 31337, deployBlock: 0, job: address, deployer: address },
    env: { PROFILE: JOB_PROFILE, ...env },
  });
const fund = (anvil, wei) =>
  anvil.rpc("anvil_setBalance", accounts.keeper.address, toQuantity(wei));

describe("alert test", () => {
  test("reaches every destination, and leaves no incident open", async (t) => {
    const [pagerDuty, smtp] = [await startPagerDuty(t), await startSmtp(t)];
    const chats = await Promise.all(
      [WebhookService, SlackService, TelegramService, DiscordBotService].map((it) => it.start(t)),
    );
    const app = offline(t, {
      ALERT_TO: "pagerduty, Email, webhook, slack, telegram, discord",
      ...Object.assign({}, pagerDuty.env, smtp.env, ...chats.map((it) => forAlerts(it.env))),
    });
    assert.equal((await app.succeed("alert test --json")).filter({ delivered: true }).length, 6);
    for (const chat of chats) {
      assert.match(chat.texts.join("|"), /^FIRING test \(dry run\)[^|]+\|RESOLVED[^|]+$/);
    }
    assert.deepEqual([pagerDuty.events.length, pagerDuty.open.size], [2, 0]);
    assert.deepEqual(smtp.mails[0].to, ["a@example.org", "b@example.org"]);
    assert.match(smtp.mails[0].raw, /^Subject: FIRING test[^]*\r\n\r\n[^]*Nothing is wrong/m);

    const refused = await app.run("alert test", { ALERT_PAGERDUTY_KEY: "f".repeat(32) });
    refused.expect(EXIT.FAULT, /1 of 6 destinations/);
    assert.match(refused.stdout, /pagerduty +failed: check ALERT_PAGERDUTY_KEY/);
  });

  test("names a wrong setting, and never takes the relay's", async (t) => {
    const [channel, smtp] = [await startReceiver(t), await startSmtp(t)];
    const app = offline(t, { ...channel.env, ...smtp.env });
    for (const [env, message] of [
      [{}, /ALERT_TO is not set/],
      [{ ALERT_TO: "webhook" }, /ALERT_WEBHOOK_URL is not set/],
      [{ ALERT_TO: "pagerdty" }, /did you mean pagerduty/],
      [{ ALERT_TO: "pagerduty", ALERT_PAGERDUTY_KEY: "u+a-key-for-the-REST" }, /32 characters/],
      [{ ALERT_TO: "x" }, /takes no alerts/],
      [{ ALERT_TO: "email", ALERT_EMAIL_TO: "Ops <a@example.org>" }, /ALERT_EMAIL_TO .* bare/],
      [{ ALERT_TO: "email", ALERT_SMTP_URL: smtp.address }, /ALERT_SMTP_URL .* smtp:/],
    ]) {
      (await app.run("alert test", env)).expect(EXIT.USAGE, message);
    }
    assert.deepEqual(channel.bodies, []);
  });

  test("e-mail signs in over TLS, and refuses to go without it", async (t) => {
    const host = "127.0.0.2"; // Not one of the names that may do without TLS.
    const tls = createCertificate(temporaryDirectory(t), `IP:${host}`);
    const app = offline(t, { ALERT_TO: "email", SSL_CERT_FILE: tls.certificate });
    for (const scheme of ["smtp", "smtps"]) {
      const smtp = await startSmtp(t, { host, tls, secure: scheme === "smtps" });
      const send = (password, env) =>
        app.run("alert test", {
          ...smtp.env,
          ALERT_SMTP_URL: `${scheme}://ops:${password}@${smtp.address}`,
          ...env,
        });
      (await send("p%40ssw0rd-1")).expect(EXIT.DONE);
      assert.match((await send("wrong-password")).stdout, /check ALERT_SMTP_URL: Login denied/);
      (await send("p%40ssw0rd-1", { SSL_CERT_FILE: undefined })).expect(EXIT.FAULT);
      assert.deepEqual(
        smtp.mails.map(({ secure }) => secure),
        [true, true],
      );
    }
    const plain = await startSmtp(t, { host });
    assert.match((await app.run("alert test", plain.env)).stdout, /STARTTLS/);
    assert.deepEqual(plain.mails, []);
  });
});

describe("alerts", { concurrency: 4 }, () => {
  test("an empty wallet is told once, across kills and a receiver that is down", async (t) => {
    const pager = await startPager(t);
    const { anvil, job, app } = await startJob(t, { due: 1, env: pager.env });
    await fund(anvil, 1n);
    pager.status = 503;
    const first = app.start("keeper run");
    await first.waitForText(/webhook has not taken an alert/);
    await first.kill();

    pager.status = 200;
    const second = app.start("keeper run");
    await second.waitForText(/alerted webhook: FIRING low_gas/);
    await second.kill();
    const firing = await pager.awaits("low_gas");
    assert.match(
      firing.text,
      /^FIRING low_gas: keeper of .*\nlow on gas.*\nRun: keepwatch status$/,
    );

    await fund(anvil, 10n ** 18n);
    app.start("keeper run");
    assert.equal((await pager.awaits("low_gas", "resolved")).incident, firing.incident);
    assert.equal(pager.bodies.length, 2);
    assert.equal(await job.read("executions"), 1n);
  });

  test("a dry run that is stuck on its node says so, past a destination that hangs", async (t) => {
    const [pager, pagerDuty] = [await startPager(t), await startPagerDuty(t)];
    const { url } = await serve(t, () => {});
    const { anvil, proxy, app } = await startJob(t, { env: { ...pager.env, ...pagerDuty.env } });
    const keeper = app.start("keeper run --json", {
      DRY_RUN: "true",
      ALERT_TO: "pagerduty,webhook",
      ALERT_PAGERDUTY_API_URL: url,
      ALERT_TIMEOUT_MS: "600000",
      RPC_TIMEOUT_MS: "600000",
      MAX_BLOCK_AGE_S: "2",
    });
    await keeper.waitFor({ type: "decision" });
    proxy.onRequest(() => HANG);
    await anvil.mine();
    const { text, dryRun } = await pager.awaits("stalled");
    assert.match(text, /^FIRING stalled \(dry run\)/);
    assert.equal(dryRun, true);
    await keeper.kill();
  });

  test("a store that cannot be written is an alert", async (t) => {
    const pager = await startPager(t);
    const { anvil, job, app } = await startJob(t, { env: { ...pager.env, ...ON_SQLITE } });
    const keeper = app.start("keeper run --json");
    await keeper.waitFor({ type: "decision" });
    const limit = (bytes) => execFileSync("prlimit", [`--pid=${keeper.pid}`, `--fsize=${bytes}:`]);
    limit(0);
    await job.send("setDue", [1]);
    assert.match((await pager.awaits("store_unwritable")).text, /cannot be written: .*sqlite/);
    limit("unlimited");
    await anvil.mine();
    await pager.awaits("store_unwritable", "resolved");
    assert.equal(pager.bodies.length, 2);
  });

  test("the heartbeat waits for health, and a reload turns alerts on", async (t) => {
    const [pager, heartbeat] = [await startPager(t), await startHeartbeat(t)];
    const { anvil, job, app } = await startJob(t, { due: 1, env: { OVERDUE_S: "1" } });
    await job.send("setBehaviour", [Behaviour.BREAKS]);
    const keeper = app.start("keeper run --json");
    await keeper.waitFor({ type: "decision" });
    await until(async () => (await anvil.mine()) && /overdue/.test(keeper.stderr), {
      everyMs: 200,
    });
    const lines = Object.entries({ ...pager.env, HEARTBEAT_URL: heartbeat.url });
    app.write(".env", lines.map((line) => line.join("=")).join("\n"));
    process.kill(keeper.pid, "SIGHUP");
    assert.match((await pager.awaits("job_overdue")).text, /work.*\nRun: keepwatch jobs/);
    process.kill(keeper.pid, "SIGHUP");
    await keeper.waitForText(/reloaded[^]*reloaded/);
    assert.equal(heartbeat.beats, 0);

    await job.send("setBehaviour", [Behaviour.WORKS]);
    await pager.awaits("job_overdue", "resolved");
    await until(() => heartbeat.beats);
    assert.equal(pager.bodies.length, 2);
    (await keeper.stop()).expect(EXIT.DONE);
  });

  test("a second overdue action wakes again, and so do many more jobs of the first", async (t) => {
    const pager = await startPager(t);
    const actions = [
      { name: "list", for_each: "range(20)", when: "job.due(item)", call: "job.finish(item)" },
      { name: "single", when: "job.due(99)", call: "job.finish(99)" },
    ];
    const { Tasks } = compileFile("tests/contracts/Traps.sol");
    const env = { ...pager.env, OVERDUE_S: "1", MAX_GAS: "21001" };
    const { anvil, job, app } = await startWorld(t, Tasks, { actions }, { env });
    await job.send("setDue", [3, true]);
    app.start("keeper run");
    const first = await pager.awaits("job_overdue");
    assert.match(first.text, /\nlist\[3\] is overdue/);
    await job.send("setDue", [99, true]);
    const second = await pager.awaits("job_overdue");
    assert.match(second.text, /\nsingle is overdue/);
    assert.notEqual(second.incident, first.incident);

    await job.send("setDue", [99, false]);
    for (let id = 4; id < 20; id++) await job.send("setDue", [id, true]);
    assert.equal((await pager.awaits("job_overdue", "resolved")).incident, second.incident);
    await anvil.mine();
    assert.match((await pager.awaits("job_overdue")).text, /\n17 jobs of list are overdue/);
    assert.equal(pager.bodies.length, 4);
  });

  test("a post that is held right after another has an alert of its own", async (t) => {
    const pager = await startPager(t);
    const { app, post, telegram } = await startPublishing(t, ["telegram"], pager.env);
    const keys = post(2);
    keys.forEach(() => telegram.plan(() => reply(503)));
    app.start("relay run");
    for (const key of keys) {
      const { text } = await pager.awaits("post_held");
      assert.ok(
        text.includes(`Run: keepwatch resolve post telegram ${key} posted|retry|skip`),
        text,
      );
      await app.succeed(`resolve post telegram ${key} skip`);
    }
  });

  test("PagerDuty is tried again after 429, 500 or no answer, within its limits", async (t) => {
    const pagerDuty = await startPagerDuty(t);
    pagerDuty.refusals.push(429, 0, 500);
    const alerts = [{ name: "n".repeat(64), when: true, text: "é".repeat(2000) }];
    const profile = { name: "p".repeat(64), alerts, actions: [] };
    const { Tasks } = compileFile("tests/contracts/Traps.sol");
    profile.actions.push({ name: "work", when: "job.due(1)", call: "job.finish(1)" });
    const env = { ALERT_TO: "pagerduty", ...pagerDuty.env };
    const { app } = await startWorld(t, Tasks, profile, { env });
    await app.start("keeper run").waitForText(/alerted pagerduty/);
    assert.deepEqual([pagerDuty.refusals, pagerDuty.events.length], [[], 1]);
    assert.match(pagerDuty.events[0].payload.summary, /: é{200,}[^é]*$/);
  });

  test("an alert that a mail filter refuses holds back no later one", async (t) => {
    const [refused, taken] = [[], []];
    const smtp = await startSmtp(t, {
      async onData(stream, session, done) {
        const raw = await readText(stream);
        const isSpam = /free money/.test(raw);
        (isSpam ? refused : taken).push(raw);
        done(isSpam ? Object.assign(new Error("Spam"), { responseCode: 554 }) : null);
      },
    });
    const profile = {
      alerts: [
        { name: "first", when: true, text: "free money" },
        { name: "second", when: "job.due(2)" },
      ],
      actions: [{ name: "work", when: "job.due(1)", call: "job.finish(1)" }],
    };
    const { Tasks } = compileFile("tests/contracts/Traps.sol");
    const env = { ALERT_TO: "email", ...smtp.env };
    const { app, job } = await startWorld(t, Tasks, profile, { env });
    app.start("keeper run");
    await until(() => refused.length);
    await job.send("setDue", [2, true]);
    await until(() => taken.length);
    assert.match(taken[0], /^Subject: FIRING second/m);
    const tries = refused.length;
    await until(() => refused.length > tries);
  });

  test("the heartbeat stays away while an alert has reached nobody", async (t) => {
    const [pagerDuty, heartbeat] = [await startPagerDuty(t), await startHeartbeat(t)];
    const { anvil, app } = await startJob(t, { env: { ALERT_TO: "pagerduty", ...pagerDuty.env } });
    await fund(anvil, 1n);
    pagerDuty.refusals.push(...Array(100).fill(403));
    const keeper = await startMonitored(app, "keeper");
    await keeper.waitForText(/pagerduty has not taken an alert/);
    app.write(".env", `HEARTBEAT_URL=${heartbeat.url}`);
    process.kill(keeper.pid, "SIGHUP");
    await keeper.waitForText(/has reloaded/);
    const left = pagerDuty.refusals.length;
    await until(() => pagerDuty.refusals.length <= left - 3);
    await keeper.untilHealth(200, /low on gas/);
    assert.equal(heartbeat.beats, 0);

    pagerDuty.refusals.length = 0;
    await until(() => heartbeat.beats);
    assert.equal(pagerDuty.open.size, 1);
  });

  test("a reload while the node is down does not end an overdue job's alert", async (t) => {
    const pager = await startPager(t);
    const env = { ...pager.env, OVERDUE_S: "1" };
    const { job, proxy, app } = await startJob(t, { due: 1, env });
    await job.send("setBehaviour", [Behaviour.BREAKS]);
    const keeper = await startMonitored(app, "keeper");
    await pager.awaits("job_overdue");
    proxy.onRequest(() => httpReply(503, "down"));
    await keeper.untilHealth(503, /HTTP 503/);
    // The stall is noticed later than a wrong end would be sent.
    app.write(".env", "MAX_BLOCK_AGE_S=12");
    process.kill(keeper.pid, "SIGHUP");
    await keeper.waitForText(/has reloaded/);
    await pager.awaits("stalled");
    assert.deepEqual(pager.statesOf("job_overdue"), ["firing"]);
    assert.equal((await keeper.metrics())['action_overdue{action="work"}'], 1);
  });

  test("a service that cannot start says so once", async (t) => {
    const pager = await startPager(t);
    const { port } = await serve(t, () => {});
    const { app } = await startJob(t, { env: pager.env });
    for (let starts = 0; starts < 3; starts++) {
      assert.notEqual((await app.run("keeper run", { METRICS_ADDR: `${port}` })).status, 0);
    }
    assert.deepEqual(pager.statesOf("exited"), ["firing"]);
    assert.match(pager.bodies[0].text, /METRICS_ADDR/);
    app.start("keeper run");
    await pager.awaits("exited", "resolved");
  });

  test("a relay's overdue post names its destination", async (t) => {
    const pager = await startPager(t);
    const { app, post, telegram } = await startPublishing(t, ["telegram"], pager.env);
    telegram.revoked = true;
    post();
    app.start("relay run", { OVERDUE_S: "1" });
    assert.match((await pager.awaits("post_overdue")).text, /relay of .*\ntelegram: a post is/);
    (await app.run("relay once", { PUBLISH_TO: "email" })).expect(EXIT.USAGE, /no destination/);
  });
});
