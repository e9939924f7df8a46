import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import { describe, test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { defer } from "../support/cleanup.mjs";
import { serve } from "../support/http.mjs";
import { Behaviour, startJob } from "../support/job.mjs";
import { EXIT, ON_SQLITE, createWorkspace } from "../support/keepwatch.mjs";
import { startMonitored, startReceiver } from "../support/monitor.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { HANG, httpReply, rpcError } from "../support/proxy.mjs";
import { until } from "../support/until.mjs";

const WALLET = accounts.keeper.address;
const WORK_WAIT = 'action_wait_seconds{action="work"}';

async function assertCleanMetrics(service) {
  const { text } = await service.get("metrics");
  execFileSync("promtool", ["check", "metrics"], { input: text });
  return text;
}

const sum = (samples, name) =>
  Object.entries(samples).reduce(
    (total, [key, value]) => total + (key.startsWith(name) ? value : 0),
    0,
  );

describe("monitoring", { concurrency: 3 }, () => {
  test("a keeper's metrics follow its work, and its log is quiet while idle", async (t) => {
    const { anvil, job, proxy, app } = await startJob(t);
    const keeper = await startMonitored(app, "keeper", {
      RPC_URL: `${proxy.url}/v2/s3cr3t-api-key`,
    });
    assert.equal(await keeper.untilHealth(200), "ok\n");

    proxy.hold();
    await job.send("setDue", [1]);
    await keeper.untilMetrics(
      (m) => m.pending_transactions === 1 && m.pending_transaction_age_seconds > 0,
    );
    await proxy.release();
    const settled = await keeper.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 1);
    assert.equal(settled.pending_transactions + settled.pending_transaction_age_seconds, 0);
    assert.ok(
      Math.abs(settled.wallet_balance_ether - Number(await anvil.balance(WALLET)) / 1e18) < 1e-9,
    );

    await keeper.waitForText(/Receipt.*\n/);
    const said = keeper.stderr + keeper.stdout;
    for (let i = 0; i < 3; i++) {
      const head = await anvil.mine();
      await keeper.untilMetrics((m) => m.last_block === head);
    }
    assert.equal(keeper.stderr + keeper.stdout, said);

    await job.send("setBehaviour", [Behaviour.BREAKS]);
    await job.send("setDue", [1]);
    await keeper.untilMetrics((m) => m.simulation_errors_total > 0);
    await keeper.untilHealth(200, /warning: .*Broken/);
    proxy.onRequest(() => httpReply(500, "no such key: s3cr3t-api-key"));
    await keeper.untilMetrics((m) => sum(m, "rpc_errors_total") > 0);

    const text = await assertCleanMetrics(keeper);
    assert.match(
      text,
      new RegExp(`profile_info{service="keeper",mode="live",profile="job".*${WALLET}`),
    );
    for (const path of ["metrics", "healthz", "status.json"]) {
      assert.doesNotMatch((await keeper.get(path)).text, /s3cr3t/);
    }
    (await keeper.stop()).expect(EXIT.DONE);
  });

  test("a service that is stuck in a call, or gets no new block, turns unhealthy", async (t) => {
    const { anvil, proxy, app } = await startJob(t, { env: { MAX_BLOCK_AGE_S: "1" } });
    await anvil.mine(); // A chain that makes empty blocks is not merely quiet.
    const keeper = await startMonitored(app, "keeper", { RPC_TIMEOUT_MS: "50000" });
    const relay = await startMonitored(app, "relay");
    await keeper.untilHealth(503, /stalled/);
    await relay.untilHealth(503, /stalled: no new block/);
    await until(async () => (await anvil.mine()) && (await keeper.get("healthz")).status === 200);
    proxy.onRequest(() => HANG);
    await anvil.mine();
    await keeper.untilHealth(503, /stalled/);
    await keeper.untilMetrics((m) => m.last_block_age_seconds > 1 && m.healthy === 0);
  });

  test("a missing acceptance, drift and a halt each show until they end", async (t) => {
    const { anvil, job, proxy, app } = await startJob(t, { accept: false });
    const keeper = await startMonitored(app, "keeper", { DRIFT_CHECK_S: "1" });
    await keeper.untilHealth(503, /not accepted/);
    await app.succeed("accept");
    await keeper.untilHealth(200);

    await job.send("revise");
    await keeper.untilHealth(503, /revision moved/);
    await keeper.untilMetrics((m) => m.awaits_acceptance === 1 && m.config_drift === 1);
    await app.succeed("accept");
    await keeper.untilMetrics((m) => m.healthy === 1 && m.config_drift === 0);

    const whileMining = (holds) =>
      until(async () => (await anvil.mine()) && holds(await keeper.metrics()), { everyMs: 100 });
    const mend = proxy.onCall("eth_chainId", () => ({ result: "0x5" }));
    await whileMining((m) => m.config_drift === 1 && m.healthy === 0);
    mend();
    await whileMining((m) => m.healthy === 1);

    await job.send("setDue", [1]);
    await keeper.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 1);
    await anvil.transact({ from: WALLET, to: WALLET });
    await job.send("setDue", [1]);
    const [, id] = /resolve halt (\d+)/.exec(await keeper.untilHealth(503, /halted/));
    const head = await anvil.mine();
    await keeper.untilMetrics(
      (m) => m.last_block === head && m.halted === 1 && m.wallet_balance_ether > 0,
    );
    await app.succeed(`resolve halt ${id}`);
    await keeper.untilMetrics((m) => m.halted === 0 && m.healthy === 1);
  });

  test("a start that ends in a halt is recorded, and shows the acceptance as it is", async (t) => {
    const { anvil, app } = await startJob(t, { due: 2 });
    await app.succeed("keeper once");
    await anvil.transact({ from: WALLET, to: WALLET });
    const halting = (await app.run("keeper once --json")).expect(EXIT.OPERATOR);
    assert.equal(halting.find({ type: "identity" }).accepted, true);
    (await app.run("keeper once")).expect(EXIT.OPERATOR);
    assert.equal((await app.succeed("export history --json")).filter({ kind: "start" }).length, 3);
  });

  test("an action that an empty wallet holds back does not look idle", async (t) => {
    const { anvil, app } = await startJob(t, { due: 1 });
    await anvil.rpc("anvil_setBalance", WALLET, "0x1");
    await anvil.mine();
    const keeper = await startMonitored(app, "keeper");
    await keeper.untilMetrics((m) => m[WORK_WAIT] > 0.1 && m.wallet_actions_left === 0);
    await keeper.untilHealth(200, /warning: low on gas.* 0 more actions/);
    await anvil.rpc("anvil_setBalance", WALLET, toQuantity(10n ** 18n));
    await anvil.mine();
    await keeper.untilMetrics((m) => m[WORK_WAIT] === 0 && m.wallet_actions_left > 20);
    assert.equal(keeper.stderr.match(/low on gas/g).length, 1);

    const dryRun = await startMonitored(app, "keeper", { DRY_RUN: "true" });
    await dryRun.untilMetrics((m) => Math.round(m.wallet_balance_ether) === 1);
  });

  test("a relay shows waiting posts and its lag apart from finality", async (t) => {
    const { anvil, job, proxy, app } = await startJob(t, { due: 1 });
    const receiver = await startReceiver(t);
    await anvil.finalize();
    const relay = await startMonitored(app, "relay", receiver.env);
    await relay.untilHealth(200);

    const mend = proxy.onCall("eth_getLogs", () => rpcError("internal error", -32603));
    await job.send("work");
    await anvil.finalize();
    await relay.untilMetrics((m) => m.relay_lag_blocks > 0 && m.finalized_block > m.last_block);
    receiver.status = 503;
    mend();
    await relay.untilMetrics(
      (m) => m.pending_posts === 1 && sum(m, "destination_wait") > 0 && m.relay_lag_blocks === 0,
    );
    await relay.untilHealth(200, /warning: webhook/);
    await assertCleanMetrics(relay);
    receiver.status = 200;
    await relay.untilMetrics((m) => m.pending_posts === 0 && sum(m, "destination_posts") === 1);

    const frozen = await anvil.block("finalized");
    proxy.onCall("eth_getBlockByNumber", ({ params }) =>
      params[0] === "finalized" ? { result: frozen } : undefined,
    );
    const stalled = await until(
      async () => {
        await anvil.mine();
        const m = await relay.metrics();
        return m.finality_age_seconds > m.last_block_age_seconds + 0.5 && m;
      },
      { everyMs: 100 },
    );
    assert.equal(stalled.relay_lag_blocks, 0);
    (await relay.stop()).expect(EXIT.DONE);
  });

  test("a post that has waited OVERDUE_S makes the relay unhealthy until it is sent", async (t) => {
    const { anvil, job, app } = await startJob(t, { due: 1 });
    const receiver = await startReceiver(t);
    receiver.status = 503;
    await anvil.finalize();
    const relay = await startMonitored(app, "relay", { ...receiver.env, OVERDUE_S: "1" });
    await relay.untilHealth(200);
    await job.send("work");
    await anvil.finalize();
    await relay.untilHealth(503, /^unhealthy\nwebhook: a post is overdue.*503/);
    assert.equal((await relay.metrics()).healthy, 0);
    receiver.status = 200;
    await relay.untilHealth(200);
    (await relay.stop()).expect(EXIT.DONE);
  });

  test("a held post makes the relay unhealthy until it is answered", async (t) => {
    const { anvil, job, app } = await startJob(t, { due: 1 });
    const telegram = await serve(t, (_, response) => response.writeHead(504).end());
    await anvil.finalize();
    const relay = await startMonitored(app, "relay", {
      RELAY_PUBLISH: "true",
      PUBLISH_TO: "telegram",
      PUBLISH_SETTLE_MS: "10",
      TELEGRAM_API_URL: telegram.url,
      TELEGRAM_BOT_TOKEN: "123456:test-token",
      TELEGRAM_CHAT_ID: "1",
      LOG_FORMAT: "json",
    });
    await relay.untilHealth(200);
    await job.send("work");
    await anvil.finalize();
    const [key] = /0x\w{64}:\d+/.exec(await relay.untilHealth(503, /telegram: post .* is held/));
    assert.equal(sum(await relay.metrics(), "destination_held"), 1);
    await app.succeed(`resolve post telegram ${key} posted`);
    await relay.untilHealth(200);

    const { kind, digest, revision } = (await app.succeed("export history --json")).lines.at(-1);
    assert.match(`${kind} ${digest} ${revision}`, /^resolve \w{16,} 0$/);
    await relay.stop();
    assert.equal(relay.stdout, "");
    const messages = relay.stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).message);
    assert.equal(messages.filter((message) => /Worked.*Run 1 paid/.test(message)).length, 1);
  });

  test("a standby says so, leads when it must, and is unhealthy without its database", async (t) => {
    const postgres = await startPostgres(t);
    const env = { DATABASE_URL: postgres.createDatabase(), RPC_TIMEOUT_MS: "120000" };
    const { anvil, proxy, app } = await startJob(t, { env, due: 1 });
    const first = await startMonitored(app, "keeper");
    await first.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 1);
    assert.equal(JSON.parse((await first.get("status.json")).text).stored.receipts.length, 1);
    const second = await startMonitored(app, "keeper");
    await second.untilHealth(503, new RegExp(`^standby\n.*${first.pid}`));
    await second.untilMetrics(
      (m) => m.standby === 1 && m.healthy === 1 && !("last_block_age_seconds" in m),
    );
    await assertCleanMetrics(second);

    await first.kill();
    await second.untilHealth(200, /^ok/);
    const third = await startMonitored(app, "keeper");
    await third.untilHealth(503, /^standby/);
    const stuck = proxy.onNextCall("eth_call", () => HANG);
    await anvil.mine();
    await stuck;
    await postgres.stop();
    await second.untilHealth(503, /neither leading/);
    await third.untilHealth(503, /^unhealthy\n.*store/);
  });

  test("status asks a silent node once, however many wallets it shows", async (t) => {
    const { anvil, proxy, app } = await startJob(t, { due: 2, env: (await startReceiver(t)).env });
    await app.succeed("keeper once");
    await app.succeed("keeper once", { KEEPER_PRIVATE_KEY: accounts.rival.key });
    await anvil.finalize();
    assert.match((await app.succeed("relay once --from-block 0")).stdout, /posted 0x\w+:0\n/);

    proxy.onRequest(() => HANG);
    const RPC_URL = `${proxy.url}/silent`;
    const { stdout } = await app.succeed("status", { RPC_URL, RPC_TIMEOUT_MS: "200" });
    assert.equal(stdout.match(/the chain's are unknown: no answer/g).length, 2);
    assert.ok(proxy.requests.filter(({ path }) => path === "/silent").length <= 1);
    assert.match(stdout, /\nrelay, live\n( {2}.*\n)+ {2}webhook +2 posted, 0 waiting\n$/);
  });

  test("slow clients delay neither the keeper nor a scraper", async (t) => {
    const { job, app } = await startJob(t);
    const keeper = await startMonitored(app, "keeper");
    const { port } = new URL(keeper.url);
    for (let i = 0; i < 100; i++) {
      const socket = connect(port, "127.0.0.1").on("error", () => {});
      defer(t, () => socket.destroy());
      await once(socket, "connect");
      socket.write(
        i % 2 ? "GET /metrics HTTP/1.1\r\nHo" : "GET /page.js HTTP/1.1\r\nHost: a\r\n\r\n",
      );
      const trickle = setInterval(() => socket.write("s"), 1000);
      defer(t, () => clearInterval(trickle));
    }
    await job.send("setDue", [1]);
    await keeper.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 1);

    assert.equal((await keeper.get("healthz", { method: "HEAD" })).status, 200);
    assert.equal((await keeper.get("", { method: "POST", body: "x" })).status, 405);
    assert.equal((await keeper.get("absent")).status, 404);
    (await keeper.stop()).expect(EXIT.DONE);
  });

  test("the log is coloured on a terminal, unless NO_COLOR is set", async (t) => {
    const app = createWorkspace(t);
    const via = ["sh", "-c", 'exec script -qec "$0 $1" /dev/null'];
    const coloured = async (env) =>
      (await app.run("status", env, { via })).stdout.includes("\x1b[31merror:");
    assert.deepEqual([await coloured({}), await coloured({ NO_COLOR: "1" })], [true, false]);
    assert.match((await app.run("status")).stderr, /^error: /);
  });

  test("METRICS_ADDR is loopback unless it says otherwise, and a wrong one is named", async (t) => {
    const { app } = await startJob(t, { env: ON_SQLITE });
    const keeper = await startMonitored(app, "keeper");
    const { hostname, port: METRICS_ADDR } = new URL(keeper.url);
    assert.equal(hostname, "127.0.0.1");
    (await app.run("keeper run", { METRICS_ADDR })).expect(EXIT.LOCKED);
    (await app.run("relay run", { METRICS_ADDR })).expect(EXIT.FAULT, /a port of its own/);
    await app.succeed("relay once", { METRICS_ADDR });
    for (const wrong of ["localhost", "70000", "::1:80", "http://localhost:80"]) {
      (await app.run("relay run", { METRICS_ADDR: wrong })).expect(EXIT.USAGE, /METRICS_ADDR/);
    }
    if (
      Object.values(networkInterfaces())
        .flat()
        .some(({ address }) => address === "::1")
    ) {
      const relay = await startMonitored(app, "relay", { METRICS_ADDR: "[::1]:0" });
      assert.match(relay.url, /\[::1\]/);
      await relay.untilHealth(200);
    }
  });
});
