// Follows docs/operations.md without Prometheus, and brings about each trouble that it names.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { startHeartbeat, startPagerDuty } from "../support/alerts.mjs";
import { startAnvil, toQuantity } from "../support/anvil.mjs";
import { startHost } from "../support/host.mjs";
import { serve } from "../support/http.mjs";
import { Behaviour, JOB_PROFILE, deployJob } from "../support/job.mjs";
import { createWorkspace } from "../support/keepwatch.mjs";
import { httpReply, startProxy } from "../support/proxy.mjs";
import { PATIENCE_MS, until } from "../support/until.mjs";

const KEEPER = "keepwatch-keeper@main";
const PROFILE = `${readFileSync(JOB_PROFILE, "utf8")}
alerts:
  - { name: contract_paused, when: job.behaviour() == ${Behaviour.REFUSES}, text: It is paused }
`.replace("    abi:\n", "$&      - function behaviour() view returns (uint8)\n");

test("the guide leads to services that wake their operator", async (t) => {
  const anvil = await startAnvil(t);
  const job = await deployJob(anvil);
  const [proxy, pagerDuty, keeperCheck, relayCheck, telegram] = await Promise.all([
    startProxy(t, anvil),
    startPagerDuty(t),
    startHeartbeat(t),
    startHeartbeat(t),
    serve(t, (request, response) => response.writeHead(502).end()),
  ]);
  const files = createWorkspace(t);
  const { ALERT_PAGERDUTY_KEY: key, ALERT_PAGERDUTY_API_URL: api } = pagerDuty.env;
  const host = await startHost(t, {
    "https://node.example": `${proxy.url}\nPOLL_MS=50\nMAX_BLOCK_AGE_S=8\nOVERDUE_S=3\nFINALITY=1`,
    "cubit-mainnet": files.write("manifest.json", job.manifest),
    "PROFILE=cubit": `PROFILE=${files.write("job.yaml", PROFILE)}`,
    "PUBLISH_TO=webhook": `PUBLISH_TO=telegram\nTELEGRAM_API_URL=${telegram.url}
TELEGRAM_BOT_TOKEN=123456:bot-token\nTELEGRAM_CHAT_ID=1\nPUBLISH_SETTLE_MS=100`,
    "https://hooks.example": telegram.url,
    "your-integration-key": `${key}\nALERT_PAGERDUTY_API_URL=${api}`,
    "https://heartbeat.example/keeper": keeperCheck.url,
    "https://heartbeat.example/relay": relayCheck.url,
  });
  const eventually = (probe, what = probe, timeoutMs = PATIENCE_MS) =>
    until(async () => (await anvil.mine()) && probe(), {
      everyMs: 250,
      timeoutMs,
      what: { toString: () => `${what}\n${host.journal}` },
    });
  const incident = (name, service = "keeper") =>
    pagerDuty.events.findLast(
      ({ payload, dedup_key }) =>
        payload?.class === name &&
        payload.source.startsWith(service) &&
        pagerDuty.open.has(dedup_key),
    )?.payload;
  const wakes = async (name, cause, service) => {
    const { summary, severity } = await eventually(() => incident(name, service), name);
    assert.match(summary, cause);
    assert.equal(severity, "critical");
  };
  const ends = (name, service) => eventually(() => !incident(name, service), `the end of ${name}`);

  await host.follow("Install");
  await host.follow("Configure");
  const [, wallet] = /wallet (0x\w+)\n\s+Service\s+running/.exec(
    await host.follow("Start as a dry run"),
  );
  const fund = (wei) => anvil.rpc("anvil_setBalance", wallet, toQuantity(wei));
  await fund(10n ** 18n);
  await host.follow("Go live");
  assert.match(await host.follow("Monitor"), /pagerduty +took the test alert/);
  await eventually(() => keeperCheck.beats && relayCheck.beats);

  await job.send("setBehaviour", [Behaviour.REFUSES]);
  await wakes("contract_paused", /It is paused/);
  await job.send("setBehaviour", [Behaviour.WORKS]);

  await fund(0n);
  await job.send("setDue", [1]);
  await wakes("low_gas", /top up the wallet/);
  await wakes("job_overdue", /work.*Run: keepwatch jobs/);
  await fund(10n ** 18n);

  await wakes("post_held", /telegram: post .* is held.*Run: keepwatch resolve post/, "relay");
  const [, post] = /post (\S+) is held/.exec(incident("post_held", "relay").summary);
  await host.shell(
    `cd /etc/keepwatch/main; sudo -u keepwatch keepwatch resolve post telegram ${post} skip`,
  );
  for (const name of ["contract_paused", "low_gas", "job_overdue"]) await ends(name);
  await ends("post_held", "relay");

  const heal = proxy.onRequest(() => httpReply(503, "down for maintenance"));
  for (const service of ["keeper", "relay"]) await wakes("stalled", /no new block.*503/, service);
  heal();
  await ends("stalled");

  await host.systemctl("stop", ["keepwatch-relay@main"]);
  const limit = (bytes) =>
    execFileSync("prlimit", [`--pid=${host.pid(KEEPER)}`, `--fsize=${bytes}:`]);
  await host.follow("Back up");
  limit(0);
  await job.send("setDue", [1]);
  await wakes("store_unwritable", /the store cannot be written/);
  limit("unlimited");
  await ends("store_unwritable");

  await eventually(async () => (await job.read("executions")) === 2n);
  await host.follow("Restore");
  await wakes("halted", /resolve halt \d+/);

  // The relay's next beats show that a minute has passed, in which the keeper's stayed away.
  const keepwatch = (command) =>
    host.shell(`cd /etc/keepwatch/main; sudo -u keepwatch keepwatch ${command}`);
  const haltOf = (service) => /resolve halt (\d+)/.exec(incident("halted", service).summary)[1];
  await wakes("halted", /resolve halt \d+/, "relay");
  const counts = () => [keeperCheck.beats, relayCheck.beats];
  const [keeperBeats, relayBeats] = counts();
  await keepwatch(`resolve halt ${haltOf("keeper")}`);
  await eventually(() => keeperCheck.beats > keeperBeats, "a beat", 60_000 + PATIENCE_MS);
  process.kill(host.pid(KEEPER), "SIGKILL");
  await keepwatch(`resolve halt ${haltOf("relay")} --from-block ${await anvil.blockNumber()}`);
  await eventually(() => relayCheck.beats === relayBeats + 2, "two beats", 60_000 + PATIENCE_MS);
  assert.deepEqual(counts(), [keeperBeats + 1, relayBeats + 2]);
});
