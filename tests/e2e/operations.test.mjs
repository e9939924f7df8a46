// Follows docs/operations.md from top to bottom, on one host.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { describe, test } from "node:test";
import { startAnvil, toQuantity } from "../support/anvil.mjs";
import { startHost } from "../support/host.mjs";
import { JOB_PROFILE, deployJob, startJob } from "../support/job.mjs";
import { EXIT, createWorkspace } from "../support/keepwatch.mjs";
import { startReceiver } from "../support/monitor.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { startProxy } from "../support/proxy.mjs";
import { until } from "../support/until.mjs";

const runsIn = (receiver) =>
  receiver.bodies.map((body) => Number(/Run (\d+)/.exec(JSON.stringify(body))[1]));

describe("operations", { concurrency: 2 }, () => {
  test("the guide, word for word", async (t) => {
    const anvil = await startAnvil(t);
    const job = await deployJob(anvil, { due: 1 });
    const [proxy, channel, pager] = await Promise.all([
      startProxy(t, anvil),
      startReceiver(t),
      startReceiver(t),
    ]);
    await job.send("work"); // History, which a live relay leaves alone.
    await anvil.finalize();
    const examples = {
      "https://node.example": `${proxy.url}\nPOLL_MS=20`,
      "cubit-mainnet": createWorkspace(t).write("manifest.json", job.manifest),
      "PROFILE=cubit": `PROFILE=${JOB_PROFILE}`,
      "https://hooks.example": channel.url,
      "127.0.0.1:9093": new URL(pager.url).host,
      "15s": "250ms",
    };
    const host = await startHost(t, examples);
    const eventually = (probe) =>
      until(probe, { everyMs: 50, what: { toString: () => `${probe}\n${host.journal}` } });
    const keepwatch = (command) =>
      host.shell(`cd /etc/keepwatch/main; sudo -u keepwatch keepwatch ${command}`);
    const lines = async (command) =>
      (await keepwatch(`${command} --json`)).trim().split("\n").map(JSON.parse);
    const haltOf = (service) =>
      eventually(async () =>
        (await lines("status")).find((it) => it.type === "halt" && it.service === service),
      );
    const fundRunningWallet = async (status) => {
      const [, wallet] = /wallet (0x\w+)\n\s+Service\s+running/.exec(status);
      await anvil.rpc("anvil_setBalance", wallet, toQuantity(10n ** 18n));
      return wallet;
    };
    const announced = [];
    const awaitRun = async (run) => {
      await eventually(async () => (await job.read("executions")) === BigInt(run));
      await anvil.finalize();
      announced.push(run);
      await eventually(() => runsIn(channel).includes(run));
      assert.deepEqual(runsIn(channel), announced);
    };
    const workOnce = (run) => job.send("setDue", [1]).then(() => awaitRun(run));
    let wallet;
    let sound = true;
    /** Each step builds on those before it. */
    const step = (name, body) =>
      t.test(name, { skip: !sound }, async () => {
        sound = false;
        await body();
        sound = true;
      });

    await step("from nothing to live", async () => {
      await host.follow("Install");
      await host.follow("Configure");
      wallet = await fundRunningWallet(await host.follow("Start as a dry run"));
      await eventually(() => /Run 1 paid/.test(host.journal));
      await host.follow("Go live");
      await host.follow("Add Prometheus");
      await workOnce(2);
      const query = "promtool query instant http://127.0.0.1:9090 keepwatch_healthy || true";
      await eventually(async () => (await host.shell(query)).match(/=> 1/g)?.length === 2);
    });

    await step("an old backup doubles no post, jams no nonce and wakes the operator", async () => {
      await host.follow("Back up");
      await workOnce(3);
      const next = (await anvil.blockNumber()) + 1;
      await host.follow("Restore");
      const [keeperHalt, relayHalt] = [await haltOf("keeper"), await haltOf("relay")];
      assert.deepEqual([keeperHalt.kind, relayHalt.kind], ["foreign_nonce", "restored"]);
      await eventually(() =>
        pager.bodies.flat().some(({ labels }) => labels.alertname === "KeepwatchHalted"),
      );
      await assert.rejects(keepwatch(`resolve halt ${relayHalt.id}`), /add --from-block/);
      await keepwatch(`resolve halt ${keeperHalt.id}`);
      await keepwatch(`resolve halt ${relayHalt.id} --from-block ${next}`);
      await workOnce(4);
    });

    await step("an upgrade resumes the open transaction", async () => {
      proxy.hold();
      await job.send("setDue", [1]);
      await eventually(() => proxy.held.size === 1);
      await host.follow("Upgrade");
      await proxy.release();
      await awaitRun(5);
    });

    await step("lost state repeats nothing, and what was missed is posted", async () => {
      await host.systemctl("stop", ["keepwatch-keeper@main", "keepwatch-relay@main"]);
      rmSync(host.path("var/lib/keepwatch/.local"), { recursive: true });
      examples["from-block N"] = `from-block ${(await anvil.blockNumber()) + 1}`;
      await job.send("setDue", [1]);
      await job.send("work");
      await anvil.finalize();
      await host.follow("Lost state");
      await awaitRun(6);
      await workOnce(7);
    });

    await step("a new key takes over, and no nonce of the old one was wasted", async () => {
      const next = await fundRunningWallet(await host.follow("Rotate the key"));
      await workOnce(8);
      assert.deepEqual([await anvil.nonce(wallet, "pending"), await anvil.nonce(next)], [5, 1]);
    });
  });

  test("after restoring PostgreSQL, waiting posts go out only from the block named", async (t) => {
    const postgres = await startPostgres(t);
    const [DATABASE_URL, channel] = [postgres.createDatabase(), await startReceiver(t)];
    const { anvil, job, app } = await startJob(t, {
      due: 3,
      env: { DATABASE_URL, ...channel.env },
    });
    const receipts = [await job.send("work"), await job.send("work"), await job.send("work")];
    await anvil.finalize();
    channel.status = 401;
    (await app.run("relay once --from-block 0")).expect(EXIT.FAULT);

    channel.status = 200;
    // A backup of a restored store still needs only one answer.
    for (let restores = 0; restores < 2; restores++) {
      const dump = postgres.dump(DATABASE_URL);
      postgres.load(DATABASE_URL, `DROP SCHEMA keepwatch CASCADE;\n${dump}`);
      (await app.run("relay once")).expect(EXIT.OPERATOR, /restored/);
    }
    const [, id] = /resolve halt (\d+)/.exec(
      (await app.run("relay once")).expect(EXIT.OPERATOR).stderr,
    );
    (await app.run(`resolve halt ${id} --from-block 1000`)).expect(EXIT.USAGE, /future blocks/);
    await app.succeed(`resolve halt ${id} --from-block ${Number(receipts[2].blockNumber)}`);
    await app.succeed("relay once");
    assert.deepEqual(runsIn(channel), [3]);
  });
});
