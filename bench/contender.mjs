// One keeper of one job.
import { accounts } from "../tests/support/accounts.mjs";
import { startJob } from "../tests/support/job.mjs";
import { BINARY } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { until } from "../tests/support/until.mjs";
import { ALLOY, startWatched } from "./watched.mjs";

const COMMANDS = {
  keepwatch: [BINARY, "keeper", "run"],
  viem: [process.execPath, projectPath("bench/peers/keeper-viem.mjs")],
  tuned: [process.execPath, projectPath("bench/peers/keeper-tuned.mjs")],
  alloy: [ALLOY, "job"],
};

/** Gives startJob's parts, the keeper's `pid`, its `proxy`, and `quiet()` to await its silence. */
export async function startContender(t, name, roundTripMs, settings = {}) {
  const { anvil, job, app } = await startJob(t, { env: { POLL_MS: undefined, ...settings } });
  const [command, env] = [COMMANDS[name], { JOB: job.address }];
  const watched = await startWatched(t, { command, node: anvil, app, env, roundTripMs });
  return { name, anvil, job, ...watched };
}

/** Makes the job due in one block and mines the keeper's answer in the next. Gives milliseconds. */
export async function race(contender, bounty) {
  await contender.job.submit("setBounty", [bounty]);
  await contender.job.submit("setDue", [1]);
  return timeAnswer(contender);
}

/** Mines a block, and then the keeper's answer to it. Gives the milliseconds until that arrived. */
export async function timeAnswer({ anvil, proxy, quiet }) {
  let headLeft, sendArrived;
  const onReply = (bytes) => bytes.includes("eth_subscription") && (headLeft ??= performance.now());
  const onRequest = (bytes) =>
    bytes.includes("eth_sendRawTransaction") && (sendArrived ??= performance.now());
  proxy.on("reply", onReply).on("request", onRequest);
  await anvil.rpc("evm_mine");
  await until(() => sendArrived, { what: "a transaction", everyMs: 50 });
  proxy.off("reply", onReply).off("request", onRequest);
  await until(async () => (await anvil.pooled(accounts.keeper.address)).length > 0);
  await quiet();
  await anvil.mine();
  await quiet();
  return sendArrived - headLeft;
}
