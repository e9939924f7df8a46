// Stores that releases wrote go on, whole, in this version. See tests/fixtures/README.md.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";
import { parseAbi } from "viem";
import { accounts } from "../support/accounts.mjs";
import { Contract } from "../support/contract.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { databases, loadRecording, RECORDED_STORES } from "../support/recorded-store.mjs";

const postgres = await startPostgres({ after });

const HOUR_S = 3600;
const WALLET = accounts.keeper.address;
const ABI = parseAbi([
  "function field() view returns (address)",
  "function setDue(uint256 runs)",
  "function grow(uint256 index)",
  "function work()",
  "event Ran(string job, uint256 id)",
]);
const HARVESTS = ["harvest 161", "harvest 162"];
const TENDINGS = ["tend 1", "tend 2", "tend 3"];

async function totalsOf(app) {
  const status = await app.run("status --json");
  assert.deepEqual(status.filter({ type: "halt" }), []);
  const { transactions, gasPaid, bounties, spentInDay } = status.find({ type: "totals" });
  return { transactions, gasPaid, bounties, spentInDay };
}

/** Gives a function that lets the keeper do all that is due, and names the jobs that ran. */
async function watchJobs({ app, anvil, manifest }) {
  const field = new Contract(
    anvil,
    ABI,
    await new Contract(anvil, ABI, manifest.farm).read("field"),
  );
  return async () => {
    const before = (await field.events("Ran")).length;
    for (let nonce, runs = 0; nonce !== (nonce = await anvil.nonce(WALLET)); runs++) {
      assert.ok(runs < 10, "the keeper does not come to rest");
      await app.succeed("keeper once");
    }
    const ran = (await field.events("Ran")).slice(before);
    return ran.map(({ args }) => `${args.job} ${args.id}`).sort();
  };
}

async function keeperResumes(recording) {
  const { app, anvil, proxy, totals, open } = recording;
  assert.deepEqual(await totalsOf(app), totals);
  assert.deepEqual(await (await watchJobs(recording))(), ["tend 3"]);
  assert.deepEqual(new Set(proxy.sent.map(({ hash }) => hash)), new Set([open]));
  assert.doesNotMatch((await app.succeed("export history")).stdout, /missed/);

  const { gasUsed, effectiveGasPrice } = await anvil.rpc("eth_getTransactionReceipt", open);
  const plusCost = (wei) => String(BigInt(wei) + BigInt(gasUsed) * BigInt(effectiveGasPrice));
  assert.deepEqual(await totalsOf(app), {
    transactions: totals.transactions + 1,
    gasPaid: plusCost(totals.gasPaid),
    bounties: totals.bounties,
    spentInDay: plusCost(totals.spentInDay),
  });
}

async function intervalsHold(recording) {
  const { anvil } = recording;
  const runJobs = await watchJobs(recording);
  const start = Number((await anvil.block(1)).timestamp);
  const runAt = async (hours) => {
    await anvil.rpc("evm_mine", start + hours * HOUR_S);
    return runJobs();
  };
  assert.deepEqual(await runJobs(), ["tend 3"]); // The open transaction.
  assert.deepEqual(await runAt(11.75), []);
  assert.deepEqual(await runAt(12.25), HARVESTS);
  assert.deepEqual(await runAt(47.75), HARVESTS);
  assert.deepEqual(await runAt(48.25), TENDINGS);
  assert.deepEqual(await runAt(167.75), [...HARVESTS, ...TENDINGS]);
  assert.deepEqual(await runAt(168.25), ["sweep 0"]);
  await anvil.mine(100 - (await anvil.blockNumber()));
  assert.deepEqual(await runJobs(), []);
  await anvil.mine(20);
  assert.deepEqual(await runJobs(), ["count 0"]);
}

async function relayResumes({ app, anvil, telegram, manifest, held }) {
  const farm = new Contract(anvil, ABI, manifest.farm);
  await farm.send("setDue", [1]);
  await farm.send("work");
  await anvil.finalize();
  (await app.run("relay once")).expect(EXIT.OPERATOR, new RegExp(`resolve post telegram ${held}`));
  assert.deepEqual(telegram.sends, []);

  await app.succeed(`resolve post telegram ${held} retry`);
  await app.succeed("relay once");
  assert.deepEqual(telegram.texts, ["Run 3", "Run 4", "Run 5"]);
  const status = await app.succeed("status --json");
  assert.equal(status.find({ type: "cursor" }).posts, 5);
  assert.equal(status.find({ type: "queue" }).posted, 5);
}

async function olderThanItsMarkFile({ app, telegram, manifest }) {
  app.write(`state/${manifest.chainId}-${manifest.farm.toLowerCase()}.sent-${2n ** 61n}`, "");
  (await app.run("relay once")).expect(EXIT.OPERATOR, /halted \(restored\)/);
  assert.deepEqual(telegram.sends, []);
}

for (const release of readdirSync(RECORDED_STORES)) {
  for (const [kind, database] of Object.entries(databases(postgres))) {
    for (const [name, check] of Object.entries({
      "the acceptance holds, the open transaction settles once, and totals are whole":
        keeperResumes,
      "each `every` job runs at its time, and not before": intervalsHold,
      "the held post stays held until it is answered, and none is repeated": relayResumes,
      "put back after later posts, it halts the relay": olderThanItsMarkFile,
    })) {
      test(`${release} on ${kind}: ${name}`, async (t) =>
        check(await loadRecording(t, release, kind, database)));
    }

    test(`${release} on ${kind}: a job is known again after its tuple has changed`, async (t) => {
      const recording = await loadRecording(t, release, kind, database);
      const farm = new Contract(recording.anvil, ABI, recording.manifest.farm);
      for (const index of [0, 1, 2]) await farm.send("grow", [index]);
      assert.deepEqual(await (await watchJobs(recording))(), ["tend 3"]);
    });
  }
}

test("a migration on PostgreSQL may outlast the limit on a statement", async (t) => {
  const recording = await loadRecording(t, "format-4", "postgres", databases(postgres).postgres);
  // It stands in for a journal of millions of rows.
  postgres.query(
    recording.app.env.DATABASE_URL,
    `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
       'BEGIN PERFORM pg_sleep_until(now() + interval ''11 s''); RETURN NULL; END';
     CREATE TRIGGER dawdle AFTER UPDATE ON attempt EXECUTE FUNCTION dawdle()`,
  );
  assert.deepEqual(await totalsOf(recording.app), recording.totals);
});
