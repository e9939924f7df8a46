// Draws docs/status-page.png from a real keeper on the reference contracts. Given a folder, it puts
// both services' pages there instead, at a phone's and a desk's width.
import { join } from "node:path";
import { accounts } from "../tests/support/accounts.mjs";
import { startAnvil, toQuantity } from "../tests/support/anvil.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { deployCubit } from "../tests/support/cubit.mjs";
import { GWEI, setBaseFee } from "../tests/support/keeper.mjs";
import { createWorkspace } from "../tests/support/keepwatch.mjs";
import { startBrowser, startMonitored, startReceiver } from "../tests/support/monitor.mjs";
import { projectPath } from "../tests/support/paths.mjs";

const BASE_FEE = 20n * GWEI;
const ROUNDS = 9;
const ROUND_S = 7200;
const DESK = { viewport: { width: 960, height: 600 }, colorScheme: "light" };
const PHONE = { viewport: { width: 390, height: 800 }, colorScheme: "dark" };

await withScope(async (t) => {
  const start = Math.floor(Date.now() / 1000) - ROUNDS * ROUND_S;
  const anvil = await startAnvil(t, { args: [`--timestamp=${start}`] });
  const cubit = await deployCubit(anvil);
  await anvil.rpc("anvil_setBalance", accounts.keeper.address, toQuantity(10n ** 17n));
  await anvil.finalize();
  const app = createWorkspace(t, {
    manifest: cubit.manifest,
    env: {
      ...(await startReceiver(t)).env,
      RPC_URL: anvil.url,
      PROFILE: "cubit-bounty",
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "20",
    },
  });
  await app.succeed("accept");
  await app.succeed("relay once");
  for (let round = 0; round < ROUNDS; round++) {
    await anvil.rpc("evm_increaseTime", ROUND_S);
    await cubit.buy(String(1 + (round % 4)));
    await cubit.sell(round % 5 === 4 ? 40 : 10);
    await anvil.mine(30);
    for (let action = 0; action < 3; action++) {
      await setBaseFee(anvil, BASE_FEE);
      await anvil.mine();
      await app.succeed("keeper once");
    }
  }
  await anvil.finalize();
  await app.succeed("relay once");

  const browser = await startBrowser(t);
  const [folder] = process.argv.slice(2);
  for (const name of folder ? ["keeper", "relay"] : ["keeper"]) {
    const service = await startMonitored(app, name);
    await service.untilHealth(200);
    for (const screen of folder ? [DESK, PHONE] : [DESK]) {
      const page = await browser.newPage(screen);
      await page.goto(service.url);
      await page.locator("svg").first().waitFor();
      const path = folder
        ? join(folder, `${name}-${screen.viewport.width}.png`)
        : projectPath("docs/status-page.png");
      await page.screenshot({ path, fullPage: true });
    }
  }
});
