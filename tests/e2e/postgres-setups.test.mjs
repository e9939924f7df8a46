// PostgreSQL as operators reach it. Replicas are in restore.test.mjs and failover.test.mjs.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { freeze, publishingTo } from "../support/cluster.mjs";
import { startJob } from "../support/job.mjs";
import { assertMined } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startPgbouncer, startTlsPostgres } from "../support/postgres.mjs";
import { TelegramService } from "../support/services/telegram.mjs";
import { createCertificate } from "../support/tls.mjs";

const postgres = await startTlsPostgres({ after });

/** Keeper and relay each do one piece of work with this database. */
async function serveOnce(t, DATABASE_URL) {
  const telegram = await TelegramService.start(t);
  const setup = await startJob(t, { due: 1, env: { DATABASE_URL, ...publishingTo(telegram) } });
  await setup.app.succeed("relay once");
  await setup.app.succeed("keeper once");
  await setup.anvil.finalize();
  await setup.app.succeed("relay once");
  assert.equal(telegram.posts.length, 1);
  return setup;
}

test("verify-full takes the right certificate, and no other CA or name", async (t) => {
  const url = postgres.createDatabase();
  const verified = (url, ca) => `${url}?sslmode=verify-full&sslrootcert=${ca}`;
  const { app, job } = await serveOnce(t, verified(url, postgres.certificate));
  const keeper = app.start("keeper run --json");
  await job.send("setDue", [1]);
  await keeper.waitFor({ type: "receipt", outcome: "success" });
  const sessions = `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
    WHERE application_name LIKE 'keepwatch %'`;
  assert.equal(postgres.query(url, sessions), "t");

  const otherName = verified(url.replace("127.0.0.1", "localhost"), postgres.certificate);
  for (const [DATABASE_URL, cause] of [
    [verified(url, createCertificate(app.dir).certificate), /certificate verify failed/],
    [`${otherName}&hostaddr=127.0.0.1`, /does not match host name/],
    [verified(url, "certs-2027/missing.pem"), /file "certs-2027\/missing.pem" does not exist/],
    [url.replace(/\/\w+$/, "/no_such_database"), /database "no_such_database" does not exist/],
  ]) {
    (await app.run("status", { DATABASE_URL })).expect(EXIT.FAULT, cause);
  }
});

test("through pgbouncer in session mode, a killed or frozen leader is replaced", async (t) => {
  const url = await startPgbouncer(t, postgres.createDatabase(), { pool_mode: "session" });
  const { app, job, anvil } = await serveOnce(t, url);
  let leader = app.start("keeper run --json", { LEASE_S: "3600" });
  await leader.waitForText(/has started/);
  for (const fail of [(run) => run.kill(), freeze]) {
    const standby = app.start("keeper run --json", { LEASE_S: "3" });
    await standby.waitForText(/standing by/);
    assert.match((await app.succeed("status")).stdout, new RegExp(`Standby +pid ${standby.pid} `));
    await fail(leader);
    await job.send("setDue", [1]);
    await standby.waitFor({ type: "receipt", outcome: "success" });
    leader = standby;
  }
  await assertMined(anvil, ["call", "call", "call"]);
});

test("a pool of one session is not mistaken for a shared one", async (t) => {
  const settings = { pool_mode: "session", default_pool_size: 1 };
  const DATABASE_URL = await startPgbouncer(t, postgres.createDatabase(), settings);
  await startJob(t, { env: { DATABASE_URL } });
});

for (const settings of [
  { pool_mode: "transaction" },
  { pool_mode: "transaction", default_pool_size: 1 },
  { pool_mode: "transaction", server_round_robin: 1, min_pool_size: 5 },
  { pool_mode: "statement" },
]) {
  test(`pgbouncer with ${JSON.stringify(settings)} is refused by name`, async (t) => {
    const url = postgres.createDatabase();
    const DATABASE_URL = await startPgbouncer(t, url, settings);
    const { app } = await startJob(t, { env: { DATABASE_URL }, accept: false });
    for (const command of ["accept", "keeper run", "relay once", "status"]) {
      (await app.run(command)).expect(
        EXIT.USAGE,
        /transaction mode.*pgbouncer.*pool_mode = session/,
      );
    }
    assert.equal(postgres.query(url, "SELECT to_regnamespace('keepwatch')"), "");
  });
}

test("a role that may not read the server's log position can still publish", async (t) => {
  const url = new URL(postgres.createDatabase());
  postgres.query(
    url.href,
    `CREATE ROLE hosted LOGIN PASSWORD 'hosted-password'; CREATE SCHEMA keepwatch AUTHORIZATION hosted;
     REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn() FROM PUBLIC`,
  );
  await serveOnce(t, Object.assign(url, { username: "hosted", password: "hosted-password" }).href);
  assert.equal(postgres.query(url.href, "SELECT timeline FROM origin"), "0");
});
