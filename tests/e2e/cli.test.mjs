import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { freePort } from "../support/http.mjs";
import { startJob } from "../support/job.mjs";
import { createWorkspace, EXIT } from "../support/keepwatch.mjs";

test("--help and --version answer on stdout without any setting", async (t) => {
  const app = createWorkspace(t);
  const help = await app.succeed("--help");
  for (const command of [
    "keeper once",
    "keeper run",
    "relay once",
    "relay run",
    "accept",
    "status",
    "resolve",
    "init",
  ]) {
    assert.match(help.stdout, new RegExp(`^  ${command}`, "m"));
  }
  assert.equal(help.stderr, "");
  assert.match((await app.succeed("keeper --help")).stdout, /keeper once/);
  assert.match((await app.succeed("--version")).stdout, /^keepwatch \d+\.\d+\.\d+\n$/);
});

test("wrong usage exits 2, says what is wrong and prints no result", async (t) => {
  const app = createWorkspace(t);
  for (const [command, message] of [
    ["", /--help/],
    ["keeper", /keeper once, keeper run/],
    ["keepr once", /keeper once/],
    ["keeper once --jsno", /--json/],
    ["keeper once now", /usage/],
    ["keeper once --from-block 3", /--from-block/],
    ["keeper once", /RPC_URL|DEPLOYMENT/],
  ]) {
    assert.equal((await app.run(command)).expect(EXIT.USAGE, message).stdout, "");
  }
});

test("a setting that does not parse is named, and never replaced by its default", async (t) => {
  const { app, proxy } = await startJob(t, { due: 1 });
  for (const [name, value] of Object.entries({
    DRY_RUN: "flase",
    MAX_GAS: "lots",
    MAX_FEE_GWEI: "-1",
    MIN_BOUNTY_ETH: "0,5",
    MAX_DAILY_SPEND_ETH: "1 dollar",
    BUMP_AFTER_BLOCKS: "2.5",
    ACTIONS: "wrok",
    KEEPER_PRIVATE_KEY: "0x1234",
    RPC_URL: "ftp://127.0.0.1",
  })) {
    (await app.run("keeper once", { [name]: value })).expect(EXIT.USAGE, new RegExp(name));
  }
  assert.deepEqual(proxy.sent, []);
});

test("the wrong network or deployment exits 2, and an unreachable node 1", async (t) => {
  const { app, job } = await startJob(t);
  const run = (env) => app.run("keeper once", env);

  const mainnet = app.write("mainnet.json", { ...job.manifest, chainId: 1 });
  (await run({ DEPLOYMENT: mainnet })).expect(EXIT.USAGE, /31337/);
  const empty = app.write("empty.json", { ...job.manifest, job: `0x${"12".repeat(20)}` });
  (await run({ DEPLOYMENT: empty })).expect(EXIT.USAGE, /0x(12){20}.*no such contract/);
  (await run({ RPC_URL: `http://127.0.0.1:${await freePort()}` })).expect(
    EXIT.FAULT,
    /127\.0\.0\.1/,
  );
});

test("status and resolve never create a store", async (t) => {
  const { app } = await startJob(t, { accept: false });
  await app.run("status");
  assert.notEqual((await app.run("resolve halt 1")).status, EXIT.DONE);
  assert.ok(!existsSync(app.stateDir));
});
