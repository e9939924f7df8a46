// Time-outs, kills, foreign transactions and failing disks.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { deployJob, startJob } from "../support/job.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { DROP, HANG, httpReply, rpcError } from "../support/proxy.mjs";

const WALLET = accounts.keeper.address;
const SEND = "eth_sendRawTransaction";

const stateFiles = (app) =>
  readdirSync(app.stateDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** Kills `keeper once` during its first send, which reaches the node only if `delivered`. */
async function killWhileSending({ app, proxy }, { delivered }) {
  const sending = proxy.onNextCall(SEND, async (_, forward) => {
    if (delivered) await forward();
    return HANG;
  });
  const keeper = app.start("keeper once");
  await sending;
  await keeper.kill();
  return proxy.sent.at(-1);
}

test("after a receipt time-out, the next run resumes that transaction and starts no other", async (t) => {
  const { anvil, proxy, app } = await startJob(t, { due: 5 });
  await anvil.automine(false);
  const first = await app.run("keeper once", { RECEIPT_TIMEOUT_S: "1" });
  const [{ hash }] = proxy.sent;
  assert.ok(first.expect(EXIT.FAULT, /no receipt/).stdout.includes(hash));

  await anvil.mine();
  const second = await app.succeed("keeper once --json");
  assert.ok(second.find({ type: "receipt", hash, nonce: 0, outcome: "success" }));
  assert.ok(proxy.sent.every((sent) => sent.hash === hash));
});

test("once outwaits a short outage, however fast it polls", async (t) => {
  const { anvil, proxy, app } = await startJob(t, { due: 1, env: { POLL_MS: "1" } });
  await anvil.automine(false);
  const keeper = app.start("keeper once --json");
  await keeper.waitFor({ type: "attempt" });
  let failures = 0;
  proxy.onRequest(() => (failures++ < 20 ? httpReply(502) : undefined));
  await anvil.mine();
  (await keeper.exit()).expect(EXIT.DONE);
});

test("once asks for an operator when a moved revision holds up its open call", async (t) => {
  const world = await startJob(t, { due: 1 });
  await killWhileSending(world, { delivered: false });
  await world.job.send("revise");
  const run = await world.app.run("keeper once", { RECEIPT_TIMEOUT_S: "1" });
  run.expect(EXIT.OPERATOR, /revision moved/);
});

test("a send whose reply is lost runs once, and is reported with its hash", async (t) => {
  const { anvil, proxy, app } = await startJob(t, { due: 5 });
  proxy.onCall(SEND, async (_, forward) =>
    proxy.sent.length > 1 ? rpcError("already mined") : (await forward(), DROP),
  );
  const run = await app.succeed("keeper once --json");
  const [{ hash }] = await assertMined(anvil, ["call"]);
  assert.ok(run.find({ type: "receipt", hash, outcome: "success" }));
});

for (const delivered of [true, false]) {
  test(`killed during a send that ${delivered ? "arrived" : "was lost"}, it runs once`, async (t) => {
    const world = await startJob(t, { due: 5 });
    const { hash } = await killWhileSending(world, { delivered });
    assert.ok((await world.app.succeed("status --json")).find({ type: "transaction", hash }));
    if (delivered) world.proxy.onCall(SEND, () => rpcError("already mined"));

    const run = await world.app.succeed("keeper once --json");
    assert.ok(run.find({ type: "receipt", hash, nonce: 0, outcome: "success" }));
    await assertMined(world.anvil, ["call"]);
  });
}

test("after 20 blocks of refused sends and a kill, work resumes at the next nonce", async (t) => {
  const world = await startJob(t, { due: 2 });
  const { anvil, proxy } = world;
  proxy.onCall(SEND, () => httpReply(503));
  const first = await startKeeper(world);
  await first.step(20);
  await first.kill();
  assert.ok(proxy.sent.length > 1 && proxy.sent.every(({ nonce }) => nonce === 0));

  const second = await startKeeper(world);
  await second.waitForText(/resuming work at nonce 0/);
  proxy.heal();
  await second.stepUntil(() => second.find({ type: "receipt", nonce: 1 }));
  await assertMined(anvil, ["call", "call"]);
});

test("a foreign transaction at the open nonce halts the keeper until resolve", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, proxy, app } = world;
  await killWhileSending(world, { delivered: false });
  const { transactionHash } = await anvil.transact({ from: WALLET, to: accounts.rival.address });
  await anvil.mine(10);

  for (let restarts = 0; restarts < 2; restarts++) {
    const run = await app.run("keeper once");
    run.expect(EXIT.OPERATOR, new RegExp(transactionHash));
    run.expect(EXIT.OPERATOR, /confirmed\D+1\b.*pending\D+1\b/s);
  }
  const keeper = await startKeeper(world);
  await keeper.step(2);
  assert.ok(proxy.sent.every(({ nonce }) => nonce === 0));

  const halt = (await app.run("status --json")).find({ type: "halt" });
  assert.match(halt.detail, new RegExp(transactionHash));
  assert.notEqual((await app.run(`resolve halt ${halt.id + 1}`)).status, EXIT.DONE);
  await app.succeed(`resolve halt ${halt.id}`, { KEEPER_PRIVATE_KEY: undefined });
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 1, outcome: "success" }));
  assert.notEqual((await app.run(`resolve halt ${halt.id}`)).status, EXIT.DONE);
});

test("resolve asks the chain first, so it changes nothing while the node is down", async (t) => {
  const { anvil, job, proxy, app } = await startJob(t, { due: 1 });
  await app.succeed("keeper once");
  await anvil.transact({ from: WALLET, to: accounts.rival.address });
  await job.send("setDue", [1]);
  (await app.run("keeper once")).expect(EXIT.OPERATOR);

  proxy.onRequest(() => DROP);
  (await app.run("keeper once")).expect(EXIT.OPERATOR, /halted/);
  const halt = async () => (await app.run("status --json")).find({ type: "halt" });
  const { id } = await halt();
  (await app.run(`resolve halt ${id}`)).expect(EXIT.FAULT);
  assert.equal((await halt()).id, id);
});

test("a nonce that no block explains only pauses the keeper", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { job, proxy, app } = world;
  const keeper = await startKeeper(world);
  await keeper.step();
  proxy.onCall("eth_getTransactionCount", () => ({ result: toQuantity(2) }));
  await job.send("setDue", [1]);
  await keeper.step(10);
  assert.equal(proxy.sent.length, 1);
  assert.equal((await app.succeed("status --json")).find({ type: "halt" }), undefined);

  proxy.heal();
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 1, outcome: "success" }));
});

test("status shows the journal beside the chain's nonces, with no key and no signed bytes", async (t) => {
  const world = await startJob(t, { due: 2 });
  const { anvil, proxy, app } = world;
  await (await startKeeper(world)).step();
  const status = () => app.succeed("status --json", { KEEPER_PRIVATE_KEY: undefined });

  const shown = await status();
  const { confirmed, pending } = shown.find({ type: "nonces" });
  assert.deepEqual([confirmed, pending], [1, 2]);
  assert.ok(shown.find({ type: "store" }));
  assert.ok(shown.find({ type: "transaction", hash: proxy.sent[0].hash, outcome: "success" }));
  assert.ok(
    shown.find({ type: "transaction", hash: proxy.sent[1].hash, nonce: 1, action: "work" }),
  );
  assert.ok(proxy.sent.every(({ raw }) => !shown.stdout.includes(raw.slice(2))));

  await anvil.stop();
  assert.deepEqual(
    (await status()).filter({ type: "transaction" }),
    shown.filter({ type: "transaction" }),
  );
});

test("a second keeper exits 4 and names the first, whose death frees the lock", async (t) => {
  const world = await startJob(t, { env: ON_SQLITE });
  const { anvil, app } = world;
  const first = await startKeeper(world);
  for (const command of ["keeper once", "keeper run"]) {
    (await app.run(command)).expect(EXIT.LOCKED, new RegExp(`pid ${first.pid}\\b`));
  }
  await app.succeed("keeper once", { DRY_RUN: "true" });
  await app.succeed("keeper once", { KEEPER_PRIVATE_KEY: accounts.rival.key });

  const other = { DEPLOYMENT: app.write("other.json", (await deployJob(anvil)).manifest) };
  await app.succeed("accept", other);
  (await app.run("keeper once", other)).expect(EXIT.LOCKED, /wallet/);

  await first.kill();
  await app.succeed("keeper once");
});

test("while the disk is full nothing is sent, and afterwards work resumes", async (t) => {
  const world = await startJob(t, { env: ON_SQLITE });
  const { anvil, job, proxy } = world;
  const keeper = await startKeeper(world);
  const limitFiles = (bytes) =>
    execFileSync("prlimit", [`--pid=${keeper.pid}`, `--fsize=${bytes}:`]);

  limitFiles(0);
  await job.send("setDue", [1]);
  await keeper.waitForText(/disk/i);
  assert.deepEqual(proxy.sent, []);

  limitFiles("unlimited");
  await keeper.stepUntil(() => keeper.find({ type: "receipt", nonce: 0, outcome: "success" }));
  await assertMined(anvil, ["call"]);
});

test("with a read-only store nothing is sent", async (t) => {
  const { proxy, app } = await startJob(t, { env: ON_SQLITE, due: 2 });
  await app.succeed("keeper once");
  for (const path of stateFiles(app).filter((name) => !name.endsWith(".lock")))
    chmodSync(path, 0o400);

  // File modes bind root only once it has given up this capability.
  const via = process.getuid() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];
  (await app.run("keeper once", {}, { via })).expect(EXIT.FAULT, /read-?only|permission/i);
  assert.equal(proxy.sent.length, 1);
});

for (const [what, damage] of Object.entries({
  "header is overwritten": (bytes) => bytes.fill(0x55, 0, 100),
  "tables are overwritten": (bytes) => bytes.fill(0x55, 8192),
  "second half is missing": (bytes) => bytes.subarray(0, bytes.length / 2),
})) {
  test(`with a store whose ${what}, nothing is sent`, async (t) => {
    const { proxy, app } = await startJob(t, { env: ON_SQLITE, due: 2 });
    await app.succeed("keeper once");
    const path = stateFiles(app).find((name) => readFileSync(name).includes("SQLite format 3"));
    writeFileSync(path, damage(readFileSync(path)));

    (await app.run("keeper once")).expect(EXIT.FAULT, /damaged/);
    assert.equal(proxy.sent.length, 1);
  });
}

test("another sender's pending transaction pauses the keeper, and halts it once mined", async (t) => {
  const world = await startJob(t, { due: 1 });
  const { anvil, job, proxy, app } = world;
  await app.succeed("keeper once");
  await job.send("setDue", [1]);
  await anvil.automine(false);
  const hash = await anvil.rpc("eth_sendTransaction", { from: WALLET, to: accounts.rival.address });
  const keeper = await startKeeper(world);
  assert.equal((await keeper.catchUp()).status, "paused");
  assert.equal((await keeper.step()).status, "halted");
  await keeper.waitForText(new RegExp(hash));
  assert.equal(proxy.sent.length, 1);
});

test("SIGTERM leaves an open transaction to the next start", async (t) => {
  const world = await startJob(t, { due: 5 });
  const { anvil, proxy, app } = world;
  (await (await startKeeper(world)).stop()).expect(EXIT.DONE);
  await anvil.mine();
  assert.ok(
    (await app.succeed("keeper once --json")).find({ type: "receipt", hash: proxy.sent[0].hash }),
  );
  await assertMined(anvil, ["call"]);
});
