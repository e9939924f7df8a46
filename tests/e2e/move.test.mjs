// `move` and `backup`, on the state of a real keeper and relay.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { publishingTo } from "../support/cluster.mjs";
import { startJob } from "../support/job.mjs";
import { assertMined } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startLink, startPostgres } from "../support/postgres.mjs";
import { HANG } from "../support/proxy.mjs";
import { TelegramService } from "../support/services/telegram.mjs";

const postgres = await startPostgres({ after });

test("an open transaction and the relay's place go on in PostgreSQL", async (t) => {
  const telegram = await TelegramService.start(t);
  const { app, job, anvil, proxy } = await startJob(t, {
    env: { ...ON_SQLITE, ...publishingTo(telegram) },
    due: 1,
  });
  const moved = { DATABASE_URL: postgres.createDatabase() };
  await app.succeed("relay once");
  await app.succeed("keeper once");
  await anvil.finalize();
  await app.succeed("relay once");

  const sending = proxy.onNextCall("eth_sendRawTransaction", () => HANG);
  await job.send("setDue", [1]);
  const keeper = app.start("keeper run");
  await sending;
  (await app.run("move", moved)).expect(EXIT.LOCKED, /the keeper is running/);
  await keeper.kill();
  (await app.run("keeper once", moved)).expect(EXIT.USAGE, /run `keepwatch move`/);
  (await app.run("move")).expect(EXIT.USAGE, /set DATABASE_URL/);
  assert.ok((await app.succeed("move --json", moved)).find({ type: "move" }).rows > 0);

  for (const command of ["keeper once", "relay run", "accept", "status"]) {
    (await app.run(command)).expect(EXIT.USAGE, /has moved to PostgreSQL/);
  }
  const resumed = await app.succeed("keeper once --json", moved);
  assert.equal(resumed.find({ type: "receipt" }).hash, proxy.sent[1].hash);
  await assertMined(anvil, ["call", "call"]);
  await anvil.finalize();
  await app.succeed("relay once", moved);
  assert.deepEqual(
    telegram.texts.map((text) => /Run (\d+)/.exec(text)[1]),
    ["1", "2"],
  );
});

test("a move that is killed at any commit leaves at most one copy that can run", async (t) => {
  const { app } = await startJob(t, { env: ON_SQLITE, due: 1 });
  await app.succeed("keeper once");
  const moved = { DATABASE_URL: postgres.createDatabase() };
  const opens = async (env) =>
    Boolean((await app.run("status --json", env)).find({ type: "service" }));

  /** Kills a move when it first sends these words, and they arrive or not. */
  async function killAt(words, arrives) {
    const link = await startLink(t, moved.DATABASE_URL);
    const move = app.start("move", { DATABASE_URL: link.url });
    let heard = "";
    link.onRequest = (bytes) => {
      if (!words.test((heard += bytes))) return;
      process.kill(move.pid, "SIGKILL");
      link.onRequest = undefined;
      if (!arrives) link.reset();
    };
    assert.equal((await move.exit()).signal, "SIGKILL");
    return [await opens(), await opens(moved)];
  }

  assert.deepEqual(await killAt(/INSERT INTO receipt/, true), [true, false]);
  assert.deepEqual(await killAt(/SET presence = 'arriving'/, true), [true, false]);
  assert.deepEqual(await killAt(/SET presence = 'here'/, false), [false, false]);
  await app.succeed("move", moved);
  assert.deepEqual([await opens(), await opens(moved)], [false, true]);
  assert.equal(postgres.query(moved.DATABASE_URL, "SELECT count(*) FROM receipt"), "1");
});

test("backup copies a store that is in use, and overwrites nothing", async (t) => {
  const { app } = await startJob(t, { env: ON_SQLITE, due: 1 });
  const { hash } = await app.start("keeper run --json").waitFor({ type: "receipt" });
  const name = readdirSync(app.stateDir).find((file) => file.endsWith(".sqlite"));

  await app.succeed(`backup ${name}`);
  assert.ok((await app.succeed("status --json", { STATE_DIR: app.dir })).stdout.includes(hash));
  (await app.run(`backup ${name}`)).expect(EXIT.USAGE, /overwrites nothing/);
  (await app.run("backup other", { DATABASE_URL: postgres.createDatabase() })).expect(
    EXIT.USAGE,
    /pg_dump/,
  );
});
