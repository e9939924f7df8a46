import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { keccak256, toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { deployCubit } from "../support/cubit.mjs";
import { Behaviour, JOB_PROFILE, startJob } from "../support/job.mjs";
import { EXIT, createWorkspace } from "../support/keepwatch.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";
import { recording, startRecording } from "../support/recording.mjs";

const jobProfile = readFileSync(JOB_PROFILE, "utf8");
const outcomeOf = (run, subject) => run.find({ type: "check", subject }).outcome;

const workspaceFor = (t, node, manifest, profile) =>
  createWorkspace(t, {
    manifest,
    env: { RPC_URL: node.url, PROFILE: profile },
  });

test("accept needs no key, sends nothing, and says what it could not exercise", async (t) => {
  const { job, proxy, app } = await startJob(t, { accept: false, due: 1 });
  const keyless = { KEEPER_PRIVATE_KEY: undefined };

  const first = await app.succeed("accept --json", keyless);
  assert.equal(outcomeOf(first, "read due"), "passed");
  assert.equal(outcomeOf(first, "action work"), "passed");
  assert.equal(outcomeOf(first, "event job.Worked"), "not_exercised");
  assert.equal(outcomeOf(first, "code hashes"), "not_exercised");
  assert.equal(first.find({ type: "identity" }).accepted, true);

  await job.send("work");
  proxy.onCall("eth_getLogs", ({ params: [range] }) =>
    range.toBlock > range.fromBlock ? rpcError("block range is too wide", -32005) : undefined,
  );
  const second = await app.succeed("accept", keyless);
  assert.match(second.stdout, /action work: refused as expected: NotDue/);
  assert.match(second.stdout, /job.Worked: 1 of 1 logs decode/);
  assert.match(second.stdout, /Store/);
  assert.deepEqual(proxy.sent, []);
});

test("accept refuses what does not match, and records nothing", async (t) => {
  const { anvil, job, app } = await startJob(t, { accept: false, due: 2 });
  await job.send("work");
  const withManifest = (fields) => ({
    DEPLOYMENT: app.write("other.json", { ...job.manifest, ...fields }),
  });
  const withProfile = (from, to) => ({
    PROFILE: app.write("other.yaml", jobProfile.replace(from, to)),
  });
  const hashed = (keccak256) => ({ runtimeCodeHashes: [{ address: job.address, keccak256 }] });
  const refuses = async (env, message) =>
    (await app.run("accept", env)).expect(EXIT.USAGE, message);

  await refuses(withManifest({ chainId: 1 }), /chain/);
  await refuses(withManifest({ job: accounts.rival.address }), /has no code/);
  await refuses(withManifest(hashed(keccak256("0x"))), /other.json:\d+: the code hash of 0x/);
  await refuses(withProfile(/due\(\)/g, "owed()"), /job.owed\(\) at 0x\w+ reverted/);
  await refuses(withProfile("reads:", "checks: [job.due() == 7]\nreads:"), /false \(1 == 7\)/);
  await refuses(withProfile("uint256 execution", "uint256 indexed execution"), /job.Worked/);
  await refuses(withProfile(/work\(\)/g, "toil()"), /action work.*no toil\(\)/);
  await job.send("setBehaviour", [Behaviour.BREAKS]);
  (await app.run("accept")).expect(EXIT.FAULT, /action work.*Broken\(7\).*expected/);
  assert.ok(!existsSync(app.stateDir));

  await job.send("setBehaviour", [Behaviour.WORKS]);
  const code = await anvil.rpc("eth_getCode", job.address, "latest");
  const run = await app.succeed("accept --json", withManifest(hashed(keccak256(code))));
  assert.equal(outcomeOf(run, "code hashes"), "passed");
});

test("an acceptance outlasts new texts and conditions, but not a new ABI", async (t) => {
  const { app } = await startJob(t);
  const once = (from, to) =>
    app.run("keeper once", { PROFILE: app.write("other.yaml", jobProfile.replace(from, to)) });
  (await once(/Run |nothing is due/g, "other words")).expect(EXIT.DONE);
  (await once("due > 0", "due > 1")).expect(EXIT.DONE);
  (await once("uint256 code", "uint8 code")).expect(EXIT.OPERATOR, /accept/);
});

test("accept shows the old and the new modules", async (t) => {
  const anvil = await startAnvil(t);
  const cubit = await deployCubit(anvil);
  const app = workspaceFor(t, anvil, cubit.manifest, "cubit-bounty");
  assert.deepEqual((await app.succeed("accept --json")).filter({ type: "change" }), []);

  const lens = await cubit.replaceLens();
  assert.deepEqual((await app.succeed("accept --json")).filter({ type: "change" }), [
    { type: "change", what: "revision", old: "0", new: "1" },
    { type: "change", what: "lens", old: cubit.lens.address, new: lens.address },
  ]);
  const history = await app.succeed("export history --json");
  assert.equal(history.filter({ kind: "accept" }).length, 2);
});

test("cubit-bounty takes the manifest's lens only where the hook has no registry", async (t) => {
  const anvil = await startAnvil(t);
  const { manifest } = await deployCubit(anvil);
  const proxy = await startProxy(t, anvil);
  const app = workspaceFor(t, proxy, { ...manifest, v2: undefined }, "cubit-bounty");
  (await app.run("accept")).expect(EXIT.USAGE, /registry == hook.v2\(\).* is false/);

  proxy.onCall("eth_call", ({ params: [{ data }] }) =>
    data === toFunctionSelector("v2()") ? rpcError("execution reverted", 3, "0x") : undefined,
  );
  const run = await app.succeed("accept --json");
  assert.equal(run.find({ type: "identity" }).contracts.lens, manifest.lens);
  assert.equal(outcomeOf(run, "registry"), "not_exercised");
});

test("either CUBIT profile names the mismatch with the other generation", async (t) => {
  const anvil = await startAnvil(t);
  const { manifest } = await deployCubit(anvil);
  (await workspaceFor(t, anvil, manifest, "cubit").run("accept")).expect(
    EXIT.USAGE,
    /cubit does not match.*hook\.\w+\(\).*PROFILE=cubit-bounty/,
  );
  (await workspaceFor(t, anvil, { ...manifest, v2: undefined }, "cubit").run("accept")).expect(
    EXIT.USAGE,
    /cubit does not match.*PROFILE=cubit-bounty/,
  );
  const published = await startRecording(t);
  (await workspaceFor(t, published, recording.manifest, "cubit-bounty").run("accept")).expect(
    EXIT.USAGE,
    /cubit-bounty does not match.*canRebalance.*PROFILE=cubit\b/,
  );
});
