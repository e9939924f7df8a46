// SIGHUP: what a running service takes from its files, what it refuses, and what it keeps.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { after, describe, test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { startCluster } from "../support/cluster.mjs";
import { JOB_PROFILE, deployJob, startJob } from "../support/job.mjs";
import { assertMined } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startMonitored, startReceiver } from "../support/monitor.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { until } from "../support/until.mjs";

const PROFILE = readFileSync(JOB_PROFILE, "utf8");
/** A read is part of what an acceptance binds. */
const withDue = (expression) => PROFILE.replace("due: job.due()", `due: ${expression}`);
const OUTCOMES = /has reloaded its files|not reloaded.*/g;

const dotenv = (env) =>
  Object.entries(env)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");

/** Moves a workspace's profile and settings into files. `app.edit` changes its .env. */
function useFiles(app, more = {}) {
  const { HOME, DATABASE_URL, ...settings } = { ...app.env, PROFILE: "profile.yaml", ...more };
  app.env = { HOME, DATABASE_URL };
  app.write("profile.yaml", PROFILE);
  app.edit = (changes) => app.write(".env", dotenv({ ...settings, ...changes }));
  app.edit({});
}

async function start(t, service, more) {
  const setup = await startJob(t, { accept: false });
  useFiles(setup.app, { METRICS_ADDR: "0", ...more });
  await setup.app.succeed("accept");
  const run = await startMonitored(setup.app, service, { METRICS_ADDR: undefined });
  await run.untilHealth(200);
  return { ...setup, run };
}

/** Sends SIGHUP, and gives what the log says of it. */
async function hangUp(run) {
  const outcomes = () => run.stderr.match(OUTCOMES) ?? [];
  const seen = outcomes().length;
  process.kill(run.pid, "SIGHUP");
  return until(() => outcomes()[seen], { what: run });
}

const reload = async (run) => assert.equal(await hangUp(run), "has reloaded its files");
const executions = (job, count) => until(async () => (await job.read("executions")) === count);
const changedFiles = async (app) =>
  (await app.succeed("status --json")).find({ type: "files_differ" })?.files;

describe("reload", { concurrency: 3 }, () => {
  test("a raised limit frees a job, and `status` shows the file until then", async (t) => {
    const { app, job, run } = await start(t, "keeper", { MIN_BOUNTY_ETH: "5" });
    await job.send("setDue", [1]);
    await run.waitForText(/MIN_BOUNTY_ETH/);
    app.write("profile.yaml", `# A comment changes nothing.\n${PROFILE}`);
    assert.equal(await changedFiles(app), undefined);

    app.edit({ MIN_BOUNTY_ETH: "0" });
    assert.deepEqual(await changedFiles(app), [".env"]);
    assert.match((await app.succeed("status")).stdout, /differ from what runs: \.env/);
    await reload(run);
    await executions(job, 1n);
    await until(async () => !(await changedFiles(app)));
    assert.match((await app.succeed("export history")).stdout, /,reload,keeper,/);
    (await run.stop()).expect(EXIT.DONE);
  });

  test("an edited profile needs `accept`, before the reload or after it", async (t) => {
    const { anvil, app, job, run } = await start(t, "keeper");
    app.write("profile.yaml", withDue("job.due() - 1"));
    assert.deepEqual(await changedFiles(app), ["profile.yaml"]);
    await reload(run);
    await job.send("setDue", [2]);
    await run.untilHealth(503, /not accepted/);
    await assertMined(anvil, []);
    await app.succeed("accept");
    await executions(job, 1n);

    app.write("profile.yaml", withDue("job.due() * 2"));
    await app.succeed("accept");
    await assertMined(anvil, ["call"]);
    await reload(run);
    await executions(job, 2n);
    await run.untilHealth(200, /^ok\n$/);
  });

  test("bad files and fixed settings are refused by name, and the old ones work on", async (t) => {
    const { anvil, app, job, run } = await start(t, "keeper");
    const other = await deployJob(anvil);
    const manifest = (changes) => app.write("manifest.json", { ...job.manifest, ...changes });
    const wrongLink = `${PROFILE}checks: [job.revision() == 77]\n`;
    for (const [spoil, message] of [
      [() => app.write("profile.yaml", "name: [oops"), /profile\.yaml:\d/],
      [() => app.write("profile.yaml", wrongLink), /revision\(\) == 77/],
      [() => rmSync(`${app.dir}/.env`), /cannot read \.env/],
      [() => manifest({ chainId: 5 }), /the chainId has changed/],
      [() => manifest({ job: other.address }), /the core contract has changed/],
      [() => app.edit({ MAX_FEE_GWEI: "lots" }), /MAX_FEE_GWEI is "lots"/],
      [() => app.edit({ MAX_FEE_GWIE: "1" }), /did you mean MAX_FEE_GWEI/],
      [() => app.edit({ RPC_URL: `${run.url}no-node` }), /127\.0\.0\.1/],
      [() => app.edit({ KEEPER_PRIVATE_KEY: accounts.deployer.key }), /key has changed/],
      ...Object.entries({
        DRY_RUN: "true",
        STATE_DIR: "elsewhere",
        METRICS_ADDR: "off",
        KEEPER_KEYSTORE: "gas",
      }).map(([name, value]) => [() => app.edit({ [name]: value }), RegExp(`${name} has changed`)]),
    ]) {
      spoil();
      assert.match(await hangUp(run), message);
      assert.match(await run.untilHealth(200, message), /^warning: not reloaded/m);
      app.write("profile.yaml", PROFILE);
      manifest({});
      app.edit({});
    }
    await job.send("setDue", [1]);
    await executions(job, 1n);
    await reload(run);
    await run.untilHealth(200, /^ok\n$/);
    assert.ok(!run.stderr.includes(accounts.deployer.key.slice(2)));
    (await run.stop()).expect(EXIT.DONE);
  });

  test("`status`, `jobs` and `why` show what runs while the profile has a mistake", async (t) => {
    const { anvil, app, job, run } = await start(t, "keeper", { MIN_BOUNTY_ETH: "5" });
    await job.send("setDue", [1]);
    await until(async () => /held back/.test((await app.succeed("jobs")).stdout));
    const second = await deployJob(anvil);
    app.write("second.json", second.manifest);
    const other = app.start("keeper run", {
      DEPLOYMENT: "second.json",
      PROFILE: JOB_PROFILE,
      DRY_RUN: "true",
    });
    await other.waitForText(/has started/);

    for (const text of ["name: [oops", withDue("job.dew()")]) {
      app.write("profile.yaml", text);
      for (const [command, result] of [
        ["status", /keeper, live[^]*running since[^]*1 held back/],
        ["jobs work", /^work +held back .*MIN_BOUNTY_ETH/m],
        ["why work", /^Now +held back/m],
      ]) {
        const { stdout, stderr } = await app.succeed(command);
        assert.match(stdout, result);
        assert.doesNotMatch(stdout, /dry run|not accepted/);
        assert.match(stderr, /the profile does not load.*profile\.yaml:\d/);
      }
    }
    (await app.run("accept")).expect(EXIT.USAGE, /profile\.yaml:\d/);

    // With two candidates, or with nothing running, the mistake is all that it can tell.
    app.write("both.json", { ...job.manifest, more: [second.address] });
    (await app.run("status", { DEPLOYMENT: "both.json" })).expect(EXIT.USAGE, /profile\.yaml:\d/);
    (await run.stop()).expect(EXIT.DONE);
    (await app.run("status")).expect(EXIT.USAGE, /profile\.yaml:\d/);
  });

  test("an open transaction and the counters outlast a reload that adds an action", async (t) => {
    const { anvil, app, job, proxy, run } = await start(t, "keeper");
    const receipts = (count) =>
      run.untilMetrics((m) => m['receipts_total{outcome="success"}'] === count);
    await job.send("setDue", [1]);
    await receipts(1);
    proxy.hold();
    await job.send("setDue", [1]);
    await run.untilMetrics((m) => m.pending_transactions === 1);
    const added = "  - { name: later, when: due > 99, call: job.work() }\nannounce:";
    app.write("profile.yaml", PROFILE.replace("announce:", added));
    await app.succeed("accept");
    await reload(run);
    await run.untilMetrics((m) => m['action_overdue{action="later"}'] === 0);
    await proxy.release();
    await receipts(2);
    await assertMined(anvil, ["call", "call"]);
  });

  test("settings and secrets that came through pipes stay as they were", async (t) => {
    const { app, job } = await startJob(t);
    const script = `RPC_URL_FILE=/dev/fd/8 KEEPER_PRIVATE_KEY_FILE=/dev/fd/9 exec "$@" \
      --env-file <(echo MIN_BOUNTY_ETH=5) 8< <(echo $URL) 9< <(echo $KEY)`;
    const { RPC_URL: URL, KEEPER_PRIVATE_KEY: KEY } = app.env;
    const env = { URL, KEY, RPC_URL: undefined, KEEPER_PRIVATE_KEY: undefined };
    const run = app.start("keeper run", env, { via: ["bash", "-c", script, "bash"] });
    await run.waitForText(/has started/);
    await reload(run);
    await reload(run);
    await job.send("setDue", [1]);
    await run.waitForText(/MIN_BOUNTY_ETH/);
  });

  test("a relay keeps its queue, and takes a new address and wording", async (t) => {
    const [broken, working] = [await startReceiver(t), await startReceiver(t)];
    broken.status = 503;
    const { anvil, app, job, run } = await start(t, "relay", { ...broken.env, FINALITY: "0" });
    await job.send("setDue", [2]);
    await job.send("work");
    await run.untilHealth(200, /warning: webhook/);

    app.edit({ RELAY_PUBLISH: "false" });
    assert.match(await hangUp(run), /RELAY_PUBLISH has changed/);
    app.edit({ WEBHOOK_URL: working.url });
    app.write("profile.yaml", PROFILE.slice(0, PROFILE.indexOf("announce:")));
    assert.match(await hangUp(run), /no `announce` entry/);
    app.write("profile.yaml", PROFILE.replace('"Run ', '"Round '));
    await app.succeed("accept");
    await reload(run);
    await job.send("work");
    await anvil.mine();
    await until(() => working.bodies.length === 2);
    const texts = working.bodies.map((body) => /R\w+ \d/.exec(JSON.stringify(body))[0]);
    assert.deepEqual(texts, ["Run 1", "Round 2"]);
    (await run.stop()).expect(EXIT.DONE);
  });

  for (const service of ["keeper", "relay"])
    test(`a ${service} that is watched through many reloads does not grow`, async (t) => {
      const receiver = await startReceiver(t);
      const { app, run } = await start(t, service, { ...receiver.env, FINALITY: "0" });
      const padding = Array.from({ length: 1000 }, (_, i) => `OTHER_${i}=${"x".repeat(500)}\n`);
      const settings = readFileSync(`${app.dir}/.env`, "utf8") + padding.join("");
      const residentKb = () =>
        Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${run.pid}/status`, "utf8"))[1]);
      let watching = true;
      const watcher = (async () => {
        while (watching) {
          assert.equal((await run.get("healthz")).status, 200);
          await run.get("status.json");
        }
      })();
      const rounds = async (count) => {
        for (let i = 0; i < count; i++) {
          app.write(".env", settings + (i % 2 ? "FINALITY=never\n" : ""));
          assert.match(await hangUp(run), i % 2 ? /FINALITY/ : /has reloaded/);
        }
        return residentKb();
      };
      const [before, later] = [await rounds(6), await rounds(20)];
      watching = false;
      await watcher;
      // Each setup takes over 1 MB here. A sanitizer holds freed memory back.
      if (!process.env.KEEPWATCH) assert.ok(later - before < 4000, `${before} to ${later} kB`);
      (await run.stop()).expect(EXIT.DONE);
    });
});

const postgres = await startPostgres({ after });

test("a leader keeps its lead, and a standby later leads with what it reloaded", async (t) => {
  const env = { LEASE_S: "3600", MIN_BOUNTY_ETH: "5" };
  const { app, job, launch, leader: findLeader } = await startCluster(t, postgres, { env });
  useFiles(app);
  const [leader, standby] = [await launch("keeper"), await launch("keeper")];
  await job.send("setDue", [1]);
  await reload(leader);
  app.edit({ MIN_BOUNTY_ETH: "0" });
  await reload(standby);
  assert.equal(await findLeader("keeper"), leader);
  assert.equal(await job.read("executions"), 0n);

  (await leader.stop()).expect(EXIT.DONE);
  await standby.waitFor({ type: "receipt", outcome: "success" });
  (await standby.stop()).expect(EXIT.DONE);
});
