// Draws docs/status-page.png from a real keeper on a test contract. Given a folder, it puts both
// services' pages there instead, at a phone's and a desk's width.
import { join } from "node:path";
import { accounts } from "../tests/support/accounts.mjs";
import { toQuantity } from "../tests/support/anvil.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { GWEI, setBaseFee } from "../tests/support/keeper.mjs";
import { startBrowser, startMonitored } from "../tests/support/monitor.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { startPublishing } from "../tests/support/publishing.mjs";
import { reply } from "../tests/support/services/service.mjs";
import { compileFile } from "../tests/support/solc.mjs";
import { passTime, startWorld } from "../tests/support/world.mjs";

const ROUNDS = 9;
const ROUND_S = 7200;
const DESK = { viewport: { width: 1000, height: 600 }, colorScheme: "light" };
const PHONE = { viewport: { width: 390, height: 800 }, colorScheme: "dark" };
const ACTIONS = [
  { name: "checkpoint", every: "7d", call: "job.work(1000)" },
  {
    name: "harvest",
    for_each: "range(200)",
    when: "job.due(item)",
    reason: "nothing to harvest",
    call: "job.earn(item)",
    bounty: "result.paid",
  },
];

async function startKeeper(t) {
  const { Tasks } = compileFile("tests/contracts/Traps.sol");
  const start = Math.floor(Date.now() / 1000) - ROUNDS * ROUND_S - 60;
  const { anvil, job, proxy, app } = await startWorld(
    t,
    Tasks,
    { name: "vaults", actions: ACTIONS },
    {
      env: { MAX_BLOCK_AGE_S: "86400" },
      node: { args: [`--timestamp=${start}`] },
      chain: { explorer: "https://explorer.example" },
    },
  );
  await anvil.rpc("anvil_setBalance", accounts.keeper.address, toQuantity(10n ** 18n / 2n));
  for (let round = 0; round < ROUNDS; round++) {
    await passTime(anvil, ROUND_S);
    await setBaseFee(anvil, BigInt(20 + 9 * (round % 4)) * GWEI);
    await job.send("setDue", [(round * 37 + 7) % 200, true]);
    await app.succeed("keeper once");
    await setBaseFee(anvil, 2n * GWEI);
    await anvil.mine();
    await app.succeed("keeper once");
  }
  await job.send("setWeight", [7, 400]);
  for (const id of [7, 12, 58, 131]) await job.send("setDue", [id, true]);
  proxy.hold();
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m.pending_transactions === 1);
  return { url: `${keeper.url}#job=harvest[7]`, ready: ".timeline" };
}

async function startRelay(t) {
  const { app, post, telegram, slack } = await startPublishing(t, ["telegram", "slack", "webhook"]);
  post(2);
  await app.succeed("relay once");
  telegram.plan(() => reply(503));
  slack.plan(() => slack.refusal);
  post(2);
  await app.run("relay once");
  return { url: (await startMonitored(app, "relay")).url, ready: "#posts" };
}

await withScope(async (t) => {
  const browser = await startBrowser(t);
  const [folder] = process.argv.slice(2);
  const services = { keeper: startKeeper, ...(folder && { relay: startRelay }) };
  for (const [name, start] of Object.entries(services)) {
    const { url, ready } = await start(t);
    for (const screen of folder ? [DESK, PHONE] : [DESK]) {
      const page = await browser.newPage(screen);
      await page.goto(url);
      await page.locator(ready).waitFor();
      const path = folder
        ? join(folder, `${name}-${screen.viewport.width}.png`)
        : projectPath("docs/status-page.png");
      const { y, height } = await page.locator(folder ? "footer" : "#transactions").boundingBox();
      const clip = { x: 0, y: 0, width: screen.viewport.width, height: y + height + 10 };
      await page.screenshot({ path, fullPage: true, clip });
    }
  }
});
