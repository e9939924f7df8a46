// Whole-process time of the commands that open the journal, with one transaction in it and with many.
import Database from "better-sqlite3";
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { accounts } from "../tests/support/accounts.mjs";
import { toQuantity } from "../tests/support/anvil.mjs";
import { startJob } from "../tests/support/job.mjs";
import { BINARY } from "../tests/support/keepwatch.mjs";
import { median, timeProcess } from "./measure.mjs";
import { mib, ms, printTable } from "./report.mjs";

/** Each with what its output must show. */
const COMMANDS = {
  "keeper once": /nothing is due/,
  accept: /accepted/i,
  status: /success/,
  jobs: /^work +waiting/m,
  "why work": /success/,
};

/** Copies the journal's one transaction to every nonce below it. */
function backfillJournal(stateDir, nonces) {
  const files = readdirSync(stateDir, { recursive: true });
  const store = new Database(
    join(
      stateDir,
      files.find((name) => name.endsWith(".sqlite")),
    ),
  );
  for (const table of ["attempt", "receipt"]) {
    const changed = {
      nonce: "earlier.number",
      hash: "printf('0x%064x', earlier.number)",
      block: 1,
    };
    const columns = store.pragma(`table_info(${table})`).map(({ name }) => changed[name] ?? name);
    const { changes } = store
      .prepare(
        `WITH RECURSIVE earlier (number) AS
           (SELECT 0 UNION ALL SELECT number + 1 FROM earlier WHERE number + 1 < ${nonces})
         INSERT INTO ${table} SELECT ${columns} FROM ${table}, earlier`,
      )
      .run();
    assert.equal(changes, nonces);
  }
  store.close();
}

async function timeCommands(t, app, samples) {
  const results = [];
  for (const [command, expected] of Object.entries(COMMANDS)) {
    const runs = [];
    while (runs.length < samples) {
      runs.push(await timeProcess(t, BINARY, command.split(" "), { cwd: app.dir, env: app.env }));
    }
    assert.match(readFileSync(runs.at(-1).stdoutPath, "utf8"), expected);
    results.push({ ms: median(runs.map((run) => run.ms)), peakMiB: runs.at(-1).peakMiB });
  }
  return results;
}

export default async function journal(t, { quick }) {
  const [nonces, samples] = quick ? [50_000, 5] : [1_000_000, 21];
  const { anvil, app } = await startJob(t, { due: 1 });
  app.env.RPC_URL = anvil.url;
  await anvil.rpc("anvil_setNonce", accounts.keeper.address, toQuantity(nonces));
  await app.succeed("keeper once");
  await anvil.finalize();
  const small = await timeCommands(t, app, samples);
  backfillJournal(app.stateDir, nonces);
  const large = await timeCommands(t, app, samples);

  const cell = (result) => `${ms(result.ms)}, ${mib(result.peakMiB)}`;
  printTable(`Start to exit by the journal's size, median of ${samples}`, [
    ["", "1 transaction", `${nonces + 1} transactions`, "Growth"],
    ...Object.keys(COMMANDS).map((command, i) => [
      `\`${command}\``,
      cell(small[i]),
      cell(large[i]),
      `${(large[i].ms / small[i].ms).toFixed(2)}x`,
    ]),
  ]);
}
