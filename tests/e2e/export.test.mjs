import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { deploy } from "../support/contract.mjs";
import { JOB_BOUNTY, JOB_PROFILE, startJob } from "../support/job.mjs";
import { GWEI, setBaseFee, startKeeper } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startReceiver } from "../support/monitor.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { compile } from "../support/solc.mjs";

/** Read by SQLite's shell, as an independent reader of CSV. */
function parseCsv(app, text) {
  const args = [
    "-json",
    ":memory:",
    `.import --csv ${app.write("export.csv", text)} t`,
    "SELECT * FROM t",
  ];
  return JSON.parse(execFileSync("sqlite3", args, { encoding: "utf8", maxBuffer: 1 << 26 }));
}

describe("export", { concurrency: 3 }, () => {
  for (const store of ["SQLite", "PostgreSQL"]) {
    test(`transactions, deliveries and history come from ${store}`, async (t) => {
      const env =
        store === "SQLite"
          ? ON_SQLITE
          : { DATABASE_URL: (await startPostgres(t)).createDatabase() };
      const world = await startJob(t, { due: 1, env: { ...env, BUMP_AFTER_BLOCKS: "1" } });
      const { anvil, proxy, app } = world;
      const rows = async (name) => (await app.succeed(`export ${name} --json`)).lines;
      proxy.hold();
      const first = await startKeeper(world);
      await setBaseFee(anvil, 4n * GWEI);
      await first.stepUntil(() => new Set(proxy.sent.map(({ hash }) => hash)).size > 1);
      await first.kill();
      assert.ok((await rows("transactions")).every(({ outcome }) => outcome === "open"));
      await proxy.release();
      await anvil.mine();
      await app.succeed("keeper once");
      await anvil.finalize();
      await app.succeed("relay once --from-block 0", (await startReceiver(t)).env);

      const transactions = await rows("transactions");
      const [mined, ...others] = transactions.filter(({ outcome }) => outcome !== "replaced");
      const { gasUsed, effectiveGasPrice } = await anvil.rpc(
        "eth_getTransactionReceipt",
        mined.hash,
      );
      assert.ok(others.length === 0 && transactions.length > 1);
      assert.equal(mined.cost_wei, String(BigInt(gasUsed) * BigInt(effectiveGasPrice)));
      assert.equal(mined.bounty_wei, String(JOB_BOUNTY));
      assert.doesNotMatch(JSON.stringify(transactions), /[0-9a-f]{65}/);
      assert.deepEqual(
        (await rows("deliveries")).map(({ key, outcome }) => [key, outcome]),
        [[`${mined.hash}:0`, "posted"]],
      );

      const history = await rows("history");
      const events = history.map(({ kind, service }) => `${service ?? "operator"} ${kind}`);
      assert.deepEqual(events.sort(), [
        "keeper recovery",
        "keeper start",
        "keeper start",
        "operator accept",
        "relay start",
      ]);
      for (const { time, version, digest, revision } of history) {
        assert.ok(Math.abs(Date.parse(time) - Date.now()) < 3_600_000);
        assert.match(`${version} ${digest} ${revision}`, /^\d+\.\d+\.\d+ \w{16,} 0$/);
      }
    });
  }

  test("many pages of posts come whole, and no cell is a formula", async (t) => {
    const count = 2500;
    const { anvil, job, app } = await startJob(t, { accept: false });
    (await app.run("export posts")).expect(EXIT.USAGE, /no state/);
    const { Chatter } = compile(`contract Chatter {
      event Worked(address indexed keeper, uint256 execution, uint256 paid);
      uint256 public revision;
      constructor() { for (uint256 i; i < ${count}; i++) emit Worked(msg.sender, i, 0); }
    }`);
    app.write("manifest.json", { ...job.manifest, job: (await deploy(anvil, Chatter)).address });
    const wording = JSON.stringify('=SUM({execution}, "é")');
    app.env.PROFILE = app.write(
      "chatter.yaml",
      readFileSync(JOB_PROFILE, "utf8").replace(/text: .*/, `text: ${wording}`),
    );
    await anvil.finalize();
    await app.succeed("relay once");

    const texts = Array.from({ length: count }, (_, i) => `=SUM(${i}, "é")`);
    const { stdout } = await app.succeed("export posts");
    assert.equal(stdout.split("\r\n").length, count + 2);
    assert.deepEqual(
      parseCsv(app, stdout).map(({ text }) => text),
      texts.map((text) => `'${text}`),
    );
    assert.deepEqual(
      (await app.succeed("export posts --json")).lines.map(({ text }) => text),
      texts,
    );
    (await app.run("export post")).expect(EXIT.USAGE, /did you mean posts/);
  });
});
