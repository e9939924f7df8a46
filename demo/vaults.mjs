// The demo's second protocol, with a keeper of its own: a burst of jobs, and a job from an event.
import { readFileSync } from "node:fs";
import { accounts } from "../tests/support/accounts.mjs";
import { deploy } from "../tests/support/contract.mjs";
import { createWorkspace, EXIT } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { compileFile } from "../tests/support/solc.mjs";
import { until } from "../tests/support/until.mjs";
import { say, showCommand, showLine, step } from "./screen.mjs";

const { address: WALLET, key: KEY } = accounts.rival;

async function setUp(scope, anvil) {
  const { Vaults } = compileFile("demo/Vaults.sol");
  const vaults = await deploy(anvil, Vaults);
  const profile = readFileSync(projectPath("demo/vaults.yaml"), "utf8");
  const app = createWorkspace(scope, {
    manifest: { chainId: anvil.chainId, deployBlock: vaults.deployBlock, vaults: vaults.address },
    files: { "vaults.yaml": profile, "vaults.json": Vaults.abi },
    env: {
      RPC_URL: anvil.url,
      PROFILE: "vaults.yaml",
      POLL_MS: "50",
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: KEY,
    },
  });
  showCommand("tail -n +5 vaults.yaml");
  for (const line of profile.trimEnd().split("\n").slice(4)) showLine("", line);
  await app.succeed("accept");
  return { vaults, app };
}

/** Mines the wallet's next calls once there are that many, and shows the keeper's lines on them. */
async function showCalls(anvil, keeper, count) {
  const pooled = await until(async () => {
    const calls = await anvil.pooled(WALLET);
    return calls.length === count && calls;
  });
  await anvil.mine();
  const linesWith = (word) =>
    keeper.stderr
      .split("\n")
      .filter((line) => line.includes(word) && pooled.some(({ hash }) => line.includes(hash)));
  await until(() => linesWith("Receipt").length === count);
  for (const lines of [linesWith("Sent"), linesWith("Receipt")]) {
    for (const line of lines.slice(0, 2)) showLine("keeper", line);
    if (count > 2) showLine("", `… and ${lines.length - 2} more`);
  }
}

export async function showVaults(scope, anvil) {
  await step("Another protocol is another profile: a burst of jobs");
  await anvil.automine(true);
  const { vaults, app } = await setUp(scope, anvil);
  showCommand("keepwatch accept >/dev/null && keepwatch keeper run");
  const keeper = app.start("keeper run");
  await keeper.waitForText(/has started/);
  await anvil.automine(false);
  say("A new season begins, and every vault is due at once.");
  await vaults.submit("startSeason");
  await anvil.mine();
  await showCalls(anvil, keeper, Number(await vaults.read("COUNT")));
  const mined = await anvil.mined(WALLET);
  const blocks = new Set(mined.map(({ blockNumber }) => blockNumber)).size;
  say(`On chain: ${mined.length} harvests in ${blocks} block.`);

  await step("A job from an event");
  say("Somebody drains vault 7. The log starts one call, with the log's argument.");
  await vaults.submit("drain", [7]);
  await anvil.mine();
  await showCalls(anvil, keeper, 1);
  const refilled = (await vaults.events("Refilled")).map(({ args }) => args.id);
  say(`On chain: vault ${refilled} is refilled.`);
  (await keeper.stop()).expect(EXIT.DONE);
}
