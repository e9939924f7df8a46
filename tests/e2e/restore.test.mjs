// A store that has gone back in time halts the relay by itself, and ordinary events do not.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { freeze, thaw } from "../support/cluster.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { HANG } from "../support/proxy.mjs";
import { notesOf, startPublishing, upTo } from "../support/publishing.mjs";
import { until } from "../support/until.mjs";

const postgres = await startPostgres({ after });

const HALTED = /halted \(restored\).*resolve halt (\d+)/;

/** A relay that has posted two notes to Telegram, which would show any repeat. */
async function startRelay(t, env) {
  const setup = await startPublishing(t, ["telegram"], env);
  const { app, node, telegram, post } = setup;
  let count = 0;
  const relay = {
    ...setup,
    shell: (script) => execFileSync("sh", ["-ec", script], { cwd: app.dir }),
    /** Settings of a machine that the relay has never run on. */
    elsewhere: { STATE_DIR: join(app.dir, "elsewhere") },

    /** Adds notes, and waits for a running relay to post them, or else runs one. */
    async publish(more, settings, { running = false } = {}) {
      post(more);
      count += more;
      if (running) await until(() => telegram.posts.length >= count);
      else await app.succeed("relay once", settings);
      assert.deepEqual(notesOf(telegram), upTo(count));
    },

    /** The relay halts, and after the answer it posts only what is new. */
    async assertHalts(settings, run) {
      const halted = run ?? (await app.run("relay once", settings)).expect(EXIT.OPERATOR, HALTED);
      const [, id] = await halted.waitForText(HALTED);
      assert.deepEqual(notesOf(telegram), upTo(count));
      await app.succeed(`resolve halt ${id} --from-block ${node.head + 1}`, settings);
      await relay.publish(1, settings, { running: Boolean(run) });
    },

    /** Waits until the store counts that many as posted. */
    posted: (total) => until(async () => (await setup.queues())[0].posted === total),

    async launch(settings) {
      const run = app.start("relay run", settings);
      await run.waitForText(/standing by|has started/);
      return run;
    },
  };
  await relay.publish(2);
  return relay;
}

const RUNNING = { running: true };

describe("a state folder", { concurrency: 2 }, () => {
  for (const restore of [
    "rm -r state; cp -r saved state",
    "rm -r state; cp -a saved state",
    "rm state/*; cp -a saved/* state",
    "cp saved/* state",
    "cp -a saved/. state",
    "cp -p saved/*.sqlite state",
    "rm -r state; mkdir state; cp saved/*.sqlite state",
    "mv state newer; mv saved state",
    "tar -C saved -c . | tar -C state -x",
  ]) {
    test(`halts the relay after: ${restore}`, async (t) => {
      const relay = await startRelay(t, ON_SQLITE);
      relay.shell("cp -a state saved");
      for (let times = 0; times < 2; times++) {
        await relay.publish(3);
        relay.shell(`cp -a saved kept; ${restore}; rm -rf saved newer; mv kept saved`);
        await relay.assertHalts();
      }
    });
  }

  test("goes on after a kill, a new owner, a rename and VACUUM", async (t) => {
    const relay = await startRelay(t, ON_SQLITE);
    const run = await relay.launch();
    await relay.publish(1, {}, RUNNING);
    await relay.posted(3);
    await run.kill();
    const owner = process.getuid() === 0 ? "nobody" : process.getuid();
    for (const change of [
      `chown -R ${owner} state; chmod -R g+rX state; touch state/*`,
      "sqlite3 state/*.sqlite VACUUM",
      "rm state/*.lock",
      "cp -a state saved; cp -a saved/. state", // A restore that loses nothing.
    ]) {
      relay.shell(change);
      await relay.publish(1);
    }
    relay.shell("mv state elsewhere");
    await relay.publish(1, relay.elsewhere);
  });

  test("moves to PostgreSQL without a halt, unless it was a copy", async (t) => {
    const relay = await startRelay(t, ON_SQLITE);
    relay.shell("cp -a state elsewhere");
    const moved = { DATABASE_URL: postgres.createDatabase() };
    await relay.app.succeed("move", moved);
    await relay.publish(3, moved);

    const copy = { ...relay.elsewhere, DATABASE_URL: postgres.createDatabase() };
    await relay.app.succeed("move", copy);
    await relay.assertHalts(copy);
  });

  test("that is a whole copy goes on where it was after --from-block 0", async (t) => {
    const relay = await startRelay(t, ON_SQLITE);
    relay.telegram.revoked = true;
    relay.post(2);
    (await relay.app.run("relay once")).expect(EXIT.FAULT);
    relay.telegram.revoked = false;
    relay.shell("cp -a state elsewhere");
    const [, id] = HALTED.exec((await relay.app.run("relay once", relay.elsewhere)).stderr);
    await relay.app.succeed(`resolve halt ${id} --from-block 0`, relay.elsewhere);
    await relay.app.succeed("relay once", relay.elsewhere);
    assert.deepEqual(notesOf(relay.telegram), upTo(4));
  });

  test("that was rolled back whole can be made to halt", async (t) => {
    const relay = await startRelay(t, ON_SQLITE);
    relay.shell("rm state/*.sent-*");
    await relay.assertHalts();
  });

  test("needs one answer, even if that comes before the relay starts", async (t) => {
    const relay = await startRelay(t, ON_SQLITE);
    relay.shell("mv state older; cp -a older state");
    const [, id] = HALTED.exec((await relay.app.run("relay once")).stderr);
    relay.shell("cp -a state elsewhere");
    await relay.app.succeed(
      `resolve halt ${id} --from-block ${relay.node.head + 1}`,
      relay.elsewhere,
    );
    await relay.publish(1, relay.elsewhere);
  });
});

describe("a PostgreSQL dump", () => {
  const reload = (url, dump) => postgres.load(url, `DROP SCHEMA keepwatch CASCADE;\n${dump}`);

  test("halts the relay on any machine, in the old database or a new server's", async (t) => {
    const DATABASE_URL = postgres.createDatabase();
    const relay = await startRelay(t, { DATABASE_URL });
    const dump = postgres.dump(DATABASE_URL);
    await relay.publish(3);
    reload(DATABASE_URL, dump);
    await relay.assertHalts(relay.elsewhere);
    await relay.publish(1); // The first machine's mark file asks for no second answer.

    const other = await startPostgres(t);
    const fresh = { DATABASE_URL: other.createDatabase(), STATE_DIR: "third" };
    other.load(fresh.DATABASE_URL, dump);
    await relay.assertHalts(fresh);
  });

  test("halts a relay that runs while it is loaded", async (t) => {
    const DATABASE_URL = postgres.createDatabase();
    const relay = await startRelay(t, { DATABASE_URL, LEASE_S: "3600" });
    const run = await relay.launch();
    await relay.publish(1, {}, RUNNING);
    await relay.posted(3);
    const dump = postgres.dump(DATABASE_URL);
    await relay.publish(3, {}, RUNNING);
    await relay.posted(6);
    postgres.load(DATABASE_URL, `BEGIN; DROP SCHEMA keepwatch CASCADE;\n${dump}\nCOMMIT;`);
    relay.post(1); // Whatever the relay takes to be next, it must not send it.
    await run.waitForText(HALTED);
    assert.deepEqual(notesOf(relay.telegram), upTo(6));
  });

  test("is not suspected after a crash, VACUUM FULL or a start without a disk", async (t) => {
    const server = await startPostgres(t);
    const DATABASE_URL = server.createDatabase();
    const relay = await startRelay(t, { DATABASE_URL });
    await server.stop("SIGQUIT");
    await server.start();
    await relay.publish(1, relay.elsewhere);
    server.query(DATABASE_URL, "VACUUM (FULL, FREEZE)");
    await relay.publish(1, { STATE_DIR: "manifest.json/state" });
    await relay.publish(1);
    server.query(DATABASE_URL, "UPDATE keepwatch.origin SET stamp = ''"); // As the manual says.
    await relay.assertHalts();
  });
});

describe("a PostgreSQL replica", () => {
  /** A relay whose URL lists a primary and its replica, which has the first two posts. */
  async function startReplicated(t, options) {
    const primary = await startPostgres(t);
    const url = primary.createDatabase();
    const replica = await primary.startReplica(options);
    const DATABASE_URL = url.replace(/\/(?=\w+$)/, `,127.0.0.1:${replica.port}/`);
    const relay = await startRelay(t, { DATABASE_URL, LEASE_S: "2" });
    return Object.assign(relay, {
      /** From now on, the replica gets nothing. */
      async lag() {
        await primary.awaitReplica(replica);
        replica.link.cut();
      },
      async promote() {
        await primary.stop("SIGQUIT");
        assert.equal(replica.admin("SELECT pg_promote()"), "t");
      },
    });
  }

  test("that lags halts the running relay when it is promoted", async (t) => {
    const relay = await startReplicated(t);
    const run = await relay.launch({ STATE_DIR: "manifest.json/state" }); // Memory alone.
    await relay.lag();
    await relay.publish(3, {}, RUNNING);
    await relay.promote();
    await relay.assertHalts({}, run);
  });

  for (const machine of ["the same", "another"]) {
    test(`that lags halts a relay that starts later on ${machine} machine`, async (t) => {
      const relay = await startReplicated(t);
      await relay.lag();
      await relay.publish(3);
      await relay.promote();
      await relay.assertHalts(machine === "another" ? relay.elsewhere : {});
    });
  }

  test("that lags halts the standby of a leader that died with the primary", async (t) => {
    const relay = await startReplicated(t);
    const [leader, standby] = [await relay.launch(), await relay.launch(relay.elsewhere)];
    await relay.lag();
    freeze(standby); // It sees none of these posts.
    await relay.publish(3, {}, RUNNING);
    await leader.kill();
    await relay.promote();
    thaw(standby);
    await relay.assertHalts(relay.elsewhere, standby);
  });

  test("that has every post lets the running relay go on", async (t) => {
    const relay = await startReplicated(t);
    const run = await relay.launch();
    await relay.publish(3, {}, RUNNING);
    await relay.posted(5);
    await relay.lag();
    await relay.promote();
    await run.waitForText(/lost the lead/);
    await relay.publish(1, {}, RUNNING);
  });

  test("that is synchronous lets a running relay go on", async (t) => {
    const relay = await startReplicated(t, { synchronous: true });
    const run = await relay.launch();
    await relay.publish(3, {}, RUNNING);
    await relay.posted(5);
    await relay.promote();
    await run.waitForText(/lost the lead/);
    await relay.publish(1, {}, RUNNING);
  });

  test("that is synchronous lets a relay start later on another machine", async (t) => {
    const relay = await startReplicated(t, { synchronous: true });
    await relay.publish(3);
    await relay.promote();
    await relay.publish(1, relay.elsewhere);
  });
});

describe("a copy of PostgreSQL's files", () => {
  async function startCopied(t) {
    const server = await startPostgres(t);
    const url = new URL(server.createDatabase());
    await server.startReplica({ synchronous: true });
    const relay = await startRelay(t, { DATABASE_URL: url.href });
    const copy = await server.copy({ synchronous_standby_names: "", restore_command: "false" });
    await relay.publish(3);
    url.port = copy.port;
    return { relay, copy, restored: { DATABASE_URL: url.href } };
  }

  test("that is recovered halts the relay on any machine", async (t) => {
    const { relay, copy, restored } = await startCopied(t);
    writeFileSync(join(copy.folder, "data/recovery.signal"), "");
    await copy.start();
    await until(() => copy.admin("SELECT pg_is_in_recovery()") === "f");
    await relay.assertHalts({ ...restored, ...relay.elsewhere });
  });

  test("that is simply started is given away by a standby's mark file", async (t) => {
    const { relay, copy, restored } = await startCopied(t);
    await copy.start();
    relay.proxy.onRequest(() => HANG); // Keeps the leader from sending until the standby is there.
    const unaware = await relay.launch({ ...restored, ...relay.elsewhere, RPC_TIMEOUT_MS: "200" });
    await relay.launch(restored);
    await unaware.waitForText(HALTED);
  });
});
