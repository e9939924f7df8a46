// Records the stores that tests/e2e/upgrade.test.mjs opens. Each release with a new format runs:
//   KEEPWATCH=build/keepwatch node tests/tools/record-store.mjs format-N
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startAnvil } from "../support/anvil.mjs";
import { withScope } from "../support/cleanup.mjs";
import { deploy } from "../support/contract.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { databases, dumpChain, RECORDED_STORES, startFarm } from "../support/recorded-store.mjs";
import { CUT } from "../support/services/service.mjs";
import { compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";

const PROFILE = projectPath("tests/profiles/farm.yaml");

/** Runs 1 and 2 are posted, 3 is held although it never arrived, and 4 waits behind it. */
async function leaveHeldPost({ app, anvil, telegram }) {
  const arrives = (take) => take();
  telegram.plan(arrives, arrives, () => CUT);
  await anvil.finalize();
  (await app.run("relay once")).expect(EXIT.OPERATOR, /holds a post/);
  assert.deepEqual(telegram.texts, ["Run 1", "Run 2"]);
}

/** The first run of a third plot is signed and sent, and the node loses it. */
async function leaveOpenTransaction({ app, proxy }, farm) {
  await farm.send("plant", [3]);
  proxy.hold();
  const keeper = app.start("keeper run");
  await until(() => proxy.held.size === 1);
  (await keeper.stop()).expect(EXIT.DONE);
}

async function record(t, path, database) {
  const anvil = await startAnvil(t);
  const { Farm } = compileFile("tests/contracts/Farm.sol");
  const farm = await deploy(anvil, Farm, [], { value: 10n ** 18n });
  const manifest = { chainId: anvil.chainId, deployBlock: farm.deployBlock, farm: farm.address };
  const setup = await startFarm(t, anvil, manifest, { PROFILE, ...database.env() });
  const { app } = setup;
  await farm.send("plant", [1]);
  await farm.send("plant", [2]);
  await farm.send("setDue", [4]);
  await anvil.finalize();
  await app.succeed("accept");
  await app.succeed("relay once");
  while ((await app.succeed("keeper once --json")).find({ type: "receipt" }));
  await leaveHeldPost(setup);
  await leaveOpenTransaction(setup, farm);

  const status = await app.run("status --json");
  const { transactions, gasPaid, bounties, spentInDay } = status.find({ type: "totals" });
  const facts = {
    recordedMs: Date.now(),
    manifest,
    totals: { transactions, gasPaid, bounties, spentInDay },
    open: status.find({ type: "transaction", state: "open" }).hash,
    held: status.find({ type: "queue" }).held,
    blocks: await dumpChain(anvil),
  };
  writeFileSync(`${path}.json`, `${JSON.stringify(facts, null, 2)}\n`);
  writeFileSync(`${path}.sql`, database.dump(app, manifest));
}

const [release] = process.argv.slice(2);
assert.ok(release, "name the recording, such as format-4");
const folder = join(RECORDED_STORES, release);
mkdirSync(folder); // Fails if it exists: a release's recording never changes.
copyFileSync(PROFILE, join(folder, "profile.yaml"));
await withScope(async (t) => {
  for (const [kind, database] of Object.entries(databases(await startPostgres(t)))) {
    await record(t, join(folder, kind), database);
  }
});
