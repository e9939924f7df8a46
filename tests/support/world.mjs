// A keeper for any contract: the test gives the artifact and the rest of the profile.
import { parseEther } from "viem";
import { stringify } from "yaml";
import { accounts } from "./accounts.mjs";
import { startAnvil } from "./anvil.mjs";
import { deploy } from "./contract.mjs";
import { createWorkspace } from "./keepwatch.mjs";
import { startProxy } from "./proxy.mjs";

/**
 * Deploys `artifact`, which the profile calls `job`, and prepares a live keeper behind a proxy.
 * `profile` holds the profile's other keys, and `chain` overrides the table of chains.
 * `writeProfile(keys)` replaces those keys, and `once(env)` runs one pass.
 */
export async function startWorld(t, artifact, profile, options = {}) {
  const { args = [], env, chain, startNode = startAnvil, node, accept = true } = options;
  const anvil = await startNode(t, node);
  const isPayable = artifact.abi.some(
    ({ type, stateMutability }) => type === "constructor" && stateMutability === "payable",
  );
  const job = await deploy(anvil, artifact, args, isPayable ? { value: parseEther("10") } : {});
  const proxy = await startProxy(t, anvil);
  const app = createWorkspace(t, {
    manifest: {
      chainId: anvil.chainId,
      deployBlock: job.deployBlock,
      job: job.address,
      keepwatchChain: chain,
    },
    files: { "job.json": artifact.abi },
    env: {
      RPC_URL: proxy.url,
      PROFILE: "profile.yaml",
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "20",
      ...env,
    },
  });
  const writeProfile = ({ contracts, ...keys }) =>
    app.write(
      "profile.yaml",
      stringify({
        name: "test",
        core: "job",
        contracts: { job: { address: "manifest.job", abi: "job.json" }, ...contracts },
        ...keys,
      }),
    );
  const once = (settings) => app.succeed("keeper once --json", settings);
  writeProfile(profile);
  if (accept) await app.succeed("accept");
  return { anvil, job, proxy, app, writeProfile, once };
}

/** Lets time pass on the chain. */
export async function passTime(anvil, seconds) {
  await anvil.rpc("evm_increaseTime", seconds);
  await anvil.mine();
}
