// A profile's own `alerts`, and an announcement's `to`.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { startPager } from "../support/alerts.mjs";
import { JOB_PROFILE, startJob } from "../support/job.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { startMonitored, startReceiver } from "../support/monitor.mjs";
import { TelegramService } from "../support/services/telegram.mjs";

const PROFILE = readFileSync(JOB_PROFILE, "utf8").replace(
  "    abi:\n",
  "$&      - function bounty() view returns (uint256)\n" +
    "      - function missing() view returns (bool)\n",
);

async function start(t, more, options) {
  const world = await startJob(t, { accept: false, ...options });
  world.app.env.PROFILE = world.app.write("profile.yaml", PROFILE + more);
  await world.app.succeed("accept");
  return world;
}

describe("a profile", { concurrency: 3 }, () => {
  test("has alerts that wait for `for`, outlast a kill and stop no job", async (t) => {
    const pager = await startPager(t);
    const alerts = `
alerts:
  - { name: paused, when: job.bounty() > 1 ether, for: 2s, text: "It pays {job.bounty() | ether}" }
  - { name: patient, when: job.bounty() > 1 ether, for: 1h }
  - { name: levels, for_each: [5, 1, 2], when: job.bounty() > item * 1 ether }
  - { name: broken, when: job.missing() }
  - { name: wordless, when: job.bounty() > 1 ether, text: "{job.missing()}" }
  - { name: disabled, when: true, enabled: false }
`;
    const { job, app } = await start(t, alerts, { env: pager.env });
    const keeper = await startMonitored(app, "keeper");
    assert.match((await pager.awaits("broken")).text, /cannot be checked: .*missing/);
    await job.send("setBounty", [3n * 10n ** 18n]);
    assert.match((await pager.awaits("paused")).text, /\npaused: It pays 3$/);
    assert.match((await pager.awaits("levels")).text, /is true for 1 \(and 1 more\)/);
    assert.match((await pager.awaits("wordless")).text, /job.bounty\(\) > 1 ether is true/);
    await job.send("setDue", [1]);
    await keeper.waitForText(/Receipt/);
    await keeper.untilHealth(200, /warning: paused: It pays 3/);
    await keeper.kill();

    const again = app.start("keeper run");
    await again.waitForText(/alert paused: It pays 3/);
    await job.send("setBounty", [10n ** 15n]);
    for (const name of ["paused", "levels", "wordless"]) await pager.awaits(name, "resolved");
    assert.deepEqual(["paused", "broken", "patient", "disabled"].map(pager.statesOf), [
      ["firing", "resolved"],
      ["firing"],
      [],
      [],
    ]);
    await again.stop();
    (await app.run("keeper once")).expect(EXIT.DONE, /alert broken: it cannot be checked/);
  });

  test("has an alert over a list that wakes again for a second item", async (t) => {
    const pager = await startPager(t);
    const more = "alerts: [{ name: high, for_each: [1, 2], when: job.bounty() > item * 1 ether }]";
    const { job, app } = await start(t, more, { env: pager.env });
    await job.send("setBounty", [2n * 10n ** 18n]);
    app.start("keeper run");
    assert.match((await pager.awaits("high")).text, /is true for 1$/);
    await job.send("setBounty", [3n * 10n ** 18n]);
    assert.match((await pager.awaits("high")).text, /is true for 1 \(and 1 more\)$/);
  });

  test("has alerts over a set that no action uses", async (t) => {
    const pager = await startPager(t);
    const more = `
sets:
  runs:
    add: { event: job.Worked, key: execution }
alerts:
  - { name: dear, for_each: runs, when: item.paid > job.bounty(), text: "Run {item.execution}" }
`;
    const { job, app } = await start(t, more, { due: 1, env: pager.env });
    await app.start("keeper run").waitForText(/Receipt/);
    await job.send("setBounty", [1]);
    assert.match((await pager.awaits("dear")).text, /dear: Run 1$/);
  });

  test("is refused for a mistake in an alert or in `to`", async (t) => {
    const { app } = await start(t, "");
    for (const [more, message] of [
      ["alerts: [{ name: a }]", /when/],
      ["alerts: [{ name: a, when: due }]", /due/],
      ["alerts: [{ name: a, when: true, for: 5 blocks }]", /for: expected such as 30s/],
      ["alerts: [{ name: a, when: true }, { name: A, when: true }]", /an alert A already/],
      ["    to: [telegramm]", /did you mean telegram/],
      ["    to: []", /to/],
    ]) {
      app.write("profile.yaml", PROFILE + more);
      (await app.run("status")).expect(EXIT.USAGE, message);
    }
  });

  test("sends an announcement only where `to` says", async (t) => {
    const [channel, telegram] = [await startReceiver(t), await TelegramService.start(t)];
    const more = `    when: execution != 2
    to: Webhook
  - { event: job.Worked, text: Second, to: [telegram, webhook] }
  - { event: job.Worked, text: Never, to: slack }
`;
    const env = { ...channel.env, ...telegram.env, PUBLISH_TO: "webhook,telegram" };
    const { anvil, job, app } = await start(t, more, { due: 4, env });
    for (let i = 0; i < 3; i++) await job.send("work");
    await anvil.finalize();
    const dry = await app.succeed("relay once --from-block 0 --json", { DRY_RUN: "true" });
    assert.equal(dry.stdout.match(/"telegram":/g).length, 1);
    const live = await app.succeed("relay once --from-block 0");
    assert.match(live.stderr, /Worked .* names none of PUBLISH_TO/);
    assert.deepEqual([channel.bodies.length, telegram.texts], [3, ["Second"]]);

    // What is not meant for a destination does not wait there.
    await job.send("work");
    await anvil.finalize();
    channel.status = 401;
    (await app.run("relay once")).expect(EXIT.FAULT);
    const queues = (await app.run("status --json")).filter({ type: "queue" });
    assert.deepEqual(Object.fromEntries(queues.map((it) => [it.destination, it.waiting])), {
      telegram: 0,
      webhook: 1,
    });
  });
});
