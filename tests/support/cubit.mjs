// The reference contracts of the cubit-bounty profile, and trades that make its actions due.
import { parseEther } from "viem";
import { accounts } from "./accounts.mjs";
import { deploy } from "./contract.mjs";
import { compileFile } from "./solc.mjs";

const { deployer, team, guardian, trader } = accounts;

/** Deploys hook, lens and registry, and opens the market. */
export async function deployCubit(anvil) {
  const { BountyHook, BountyLens } = compileFile("contracts/BountyLens.sol");
  const { BountyRegistry } = compileFile("contracts/BountyRegistry.sol");
  const hook = await deploy(anvil, BountyHook, [team.address, guardian.address]);
  const lens = await deploy(anvil, BountyLens, [hook.address]);
  const registry = await deploy(anvil, BountyRegistry, [hook.address, team.address, lens.address]);
  await hook.send("initialize", [registry.address]);

  return {
    hook,
    lens,
    registry,
    manifest: {
      chainId: anvil.chainId,
      deployBlock: hook.deployBlock,
      hook: hook.address,
      token: hook.address,
      lens: lens.address,
      v2: registry.address,
      deployer: deployer.address,
      teamAddress: team.address,
      guardian: guardian.address,
    },

    /** Buys for `ether`, a decimal string. Moving the price by 5 % makes a rebalance due. */
    buy: (ether) => hook.send("buy", [], { from: trader.address, value: parseEther(ether) }),

    /** Sells a share of the trader's tokens. That funds a wall; reaching one makes a burn due. */
    async sell(percent) {
      const held = await hook.read("balanceOf", [trader.address]);
      return hook.send("sell", [(held * BigInt(percent)) / 100n], { from: trader.address });
    },

    /** Has the team register a new lens, which raises the revision. */
    async replaceLens() {
      const next = await deploy(anvil, BountyLens, [hook.address]);
      await registry.send("setLens", [next.address], { from: team.address });
      return next;
    },
  };
}
