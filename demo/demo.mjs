// A tour of keepwatch on a throwaway local chain. The lines behind a margin are real output.
import { formatEther } from "viem";
import { accounts } from "../tests/support/accounts.mjs";
import { startAnvil, toQuantity } from "../tests/support/anvil.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { deployCubit } from "../tests/support/cubit.mjs";
import { createWorkspace, EXIT } from "../tests/support/keepwatch.mjs";
import { until } from "../tests/support/until.mjs";
import { heading, say, showCommand, showLine, step } from "./screen.mjs";
import { showVaults } from "./vaults.mjs";
import { startWebhook } from "./webhook.mjs";

const BLOCK_MS = process.stdout.isTTY ? 800 : 150;

const WALLET = accounts.keeper.address;
const LIVE = { DRY_RUN: "false" };

function start({ app }, command, env, source = "") {
  showCommand(`keepwatch ${command}`, env);
  return app.start(command, env).on("text", (line) => showLine(source, line));
}

async function run(world, command) {
  (await start(world, command).exit()).expect(EXIT.DONE);
}

/** Mines a block at a time until `done` holds. */
function mineUntil({ anvil }, done) {
  const probe = async () => (await done()) || !(await anvil.mine());
  return until(probe, { what: done, everyMs: BLOCK_MS });
}

const receiptOf = (keeper, action) => () => new RegExp(`${action}.*success`).test(keeper.stderr);

async function setUp(scope) {
  console.log(
    "Behind a margin is keepwatch's own output, with times left out and hashes cut short.",
  );
  heading("A local chain, and a protocol that needs upkeep");
  const anvil = await startAnvil(scope);
  say(`anvil listens on ${anvil.url}. Deploying the reference hook, lens and registry.`);
  const cubit = await deployCubit(anvil);
  say("The hook taxes sales to fund walls (standing bids), and pays anyone who maintains it.");

  const webhook = await startWebhook(scope, ({ text }) =>
    showLine("webhook", `signature valid: ${text}`),
  );
  const pager = await startWebhook(scope, ({ text }) => {
    for (const line of text.split("\n")) showLine("pager", line);
  });
  const settings = {
    RPC_URL: anvil.url,
    DEPLOYMENT: "manifest.json",
    PROFILE: "cubit-bounty",
    POLL_MS: "50",
    PUBLISH_TO: "webhook",
    WEBHOOK_URL: webhook.url,
    ALERT_TO: "webhook",
    ALERT_WEBHOOK_URL: pager.url,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}`);
  const files = { "manifest.json": cubit.manifest, ".env": `${lines.join("\n")}\n` };
  const app = createWorkspace(scope, {
    files,
    env: { WEBHOOK_SECRET: webhook.secret, ALERT_WEBHOOK_SECRET: pager.secret },
  });
  showCommand("cat .env");
  for (const line of lines) showLine("", line);
  return { anvil, cubit, webhook, pager, app };
}

async function dryRun(world) {
  await step("A dry run: no key, and nothing is sent");
  say("A trader buys for 2 ETH, then sells a tenth. What would the keeper do?");
  await world.cubit.buy("2");
  await world.cubit.sell(10);
  await run(world, "keeper once");
}

async function accept(world) {
  await step("Acceptance: the profile is tested against this deployment");
  say("Nothing goes live without it, and a replaced module calls for a new one.");
  await run(world, "accept");
}

async function goLive(world) {
  await step("Live: a rebalance, then a fund placement, one a block");
  say("The keeper gets the key of a gas wallet. The relay needs none, and posts to a webhook.");
  await world.anvil.automine(false);
  const relay = start(
    world,
    `relay run --from-block ${world.cubit.manifest.deployBlock}`,
    { ...LIVE, RELAY_PUBLISH: "true" },
    "relay",
  );
  world.app.env.KEEPER_PRIVATE_KEY = accounts.keeper.key;
  const keeper = start(world, "keeper run", LIVE, "keeper");
  await mineUntil(world, receiptOf(keeper, "raiseFloor"));
  say("The relay announces the wall once its block is final.");
  await mineUntil(world, () => world.webhook.posts.length === 1);
  return { keeper, relay };
}

async function crash(world, keeper) {
  await step("kill -9, with a transaction in flight");
  say("The trader sells most of the rest, through the wall. A placement and a burn are due.");
  await world.cubit.sell(70);
  const [open] = await until(async () => {
    const pooled = await world.anvil.pooled(WALLET);
    return pooled.length > 0 && pooled;
  });
  await keeper.waitForText(new RegExp(open.hash));
  showCommand(`kill -9 ${keeper.pid}`);
  await keeper.kill();

  await step("The keeper resumes that transaction, then burns");
  const resumed = start(world, "keeper run", LIVE, "keeper");
  await resumed.waitForText(new RegExp(open.hash));
  await mineUntil(world, receiptOf(resumed, "burnAbsorbed"));
  await mineUntil(world, () => world.webhook.posts.length === 2);
  const [first, second] = await world.cubit.hook.events("FloorRaised");
  if (second.args.level < first.args.level) {
    say("Wall #1 lies below wall #0. The event is named FloorRaised, but the text claims no rise.");
  }
  return resumed;
}

async function runLow(world, keeper) {
  await step("An alert: the wallet runs low");
  say("The wallet is drained while the keeper is stopped. No other monitoring is set up.");
  (await keeper.stop()).expect(EXIT.DONE);
  await world.anvil.rpc("anvil_setBalance", WALLET, toQuantity(10n ** 9n));
  const restarted = start(world, "keeper run", LIVE, "keeper");
  await until(() => world.pager.posts.length > 0);
  return restarted;
}

async function sumUp(world) {
  await step("What the store and the chain say");
  await run(world, "status");
  const paid = await world.cubit.hook.events("BountyPaid");
  const earned = formatEther(paid.reduce((sum, { args }) => sum + args.amount, 0n));
  const nonces = await world.anvil.nonce(WALLET);
  say(`On chain: ${nonces} transactions, ${paid.length} jobs done, ${earned} ETH in bounties.`);
}

await withScope(async (scope) => {
  const world = await setUp(scope);
  await dryRun(world);
  await accept(world);
  const { keeper, relay } = await goLive(world);
  const resumed = await crash(world, keeper);
  const warned = await runLow(world, resumed);
  for (const service of [warned, relay]) (await service.stop()).expect(EXIT.DONE);
  await sumUp(world);
  await showVaults(scope, world.anvil);
});
console.log(
  "\nThe chain and its files are gone. For a contract of your own: keepwatch init --help",
);
