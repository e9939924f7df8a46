// The smallest deployment that a keeper can serve: tests/contracts/Job.sol and its profile.
import { accounts } from "./accounts.mjs";
import { startAnvil } from "./anvil.mjs";
import { deploy } from "./contract.mjs";
import { createWorkspace } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { startProxy } from "./proxy.mjs";
import { compileFile } from "./solc.mjs";

export const JOB_PROFILE = projectPath("tests/profiles/job.yaml");
export const JOB_BOUNTY = 10n ** 15n;

/** The values of `Job.setBehaviour`. */
export const Behaviour = { WORKS: 0, REFUSES: 1, BREAKS: 2, DOES_NOTHING: 3, FAILS_WHEN_MINED: 4 };

/** Deploys a funded Job with `due` runs waiting, and gives it with its `manifest`. */
export async function deployJob(anvil, { bounty = JOB_BOUNTY, due = 0, gasPrice } = {}) {
  const { Job } = compileFile("tests/contracts/Job.sol");
  const job = await deploy(anvil, Job, [bounty, due], { value: 1000n * 10n ** 18n, gasPrice });
  job.manifest = {
    chainId: anvil.chainId,
    deployBlock: job.deployBlock,
    job: job.address,
    deployer: accounts.deployer.address,
  };
  return job;
}

/**
 * Starts anvil, a Job and a fault proxy, and prepares the workspace `app` of a live, accepted keeper.
 * `env` adds settings, `startNode` starts another client, `node` holds its options, and the rest are
 * deployJob's.
 */
export async function startJob(t, options = {}) {
  const { env, startNode = startAnvil, node, accept = true, ...jobOptions } = options;
  const anvil = await startNode(t, node);
  const job = await deployJob(anvil, jobOptions);
  const proxy = await startProxy(t, anvil);
  const app = createWorkspace(t, {
    manifest: job.manifest,
    env: {
      RPC_URL: proxy.url,
      PROFILE: JOB_PROFILE,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "20",
      ...env,
    },
  });
  if (accept) await app.succeed("accept");
  return { anvil, job, proxy, app };
}
