// One keeper on a chain of its own, watched through a delaying proxy.
import { setTimeout as sleep } from "node:timers/promises";
import { accounts } from "../tests/support/accounts.mjs";
import { startJob } from "../tests/support/job.mjs";
import { BINARY } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { spawnChild } from "../tests/support/process.mjs";
import { until } from "../tests/support/until.mjs";
import { startDelayProxy } from "./delay-proxy.mjs";

const COMMANDS = {
  keepwatch: [BINARY, "keeper", "run"],
  viem: [process.execPath, projectPath("bench/peers/keeper-viem.mjs")],
  tuned: [process.execPath, projectPath("bench/peers/keeper-tuned.mjs")],
};

/** Gives startJob's parts, the keeper's `pid`, its `proxy`, and `quiet()` to await its silence. */
export async function startContender(t, name, roundTripMs, settings = {}) {
  const { anvil, job, app } = await startJob(t, { env: { POLL_MS: undefined, ...settings } });
  await anvil.automine(false);
  const proxy = await startDelayProxy(t, anvil.url, roundTripMs);
  let [lastRequest, subscribed] = [0, false];
  proxy.on("request", () => (lastRequest = performance.now()));
  proxy.on("reply", (bytes) => (subscribed ||= bytes.includes("eth_subscription")));

  const [program, ...args] = COMMANDS[name];
  const env = {
    ...app.env,
    RPC_URL: proxy.url,
    WS_URL: proxy.wsUrl,
    JOB: job.address,
  };
  const { child } = spawnChild(t, program, args, { cwd: app.dir, env, stdio: "pipe" });
  let log = "";
  child.stdout.resume();
  child.stderr.on("data", (text) => (log += text));
  child.on("exit", (status) => status && console.error(`${name} failed:\n${log}`));

  async function quiet() {
    const silenceMs = 1.5 * roundTripMs + 20;
    do await sleep(silenceMs);
    while (performance.now() - lastRequest < silenceMs);
  }
  await until(async () => subscribed || !(await anvil.mine()), { everyMs: 200 });
  await quiet();
  return { name, anvil, job, proxy, quiet, pid: child.pid };
}

/** Makes the job due in one block and mines the keeper's answer in the next. Gives milliseconds. */
export async function race({ anvil, job, proxy, quiet }, bounty) {
  await job.submit("setBounty", [bounty]);
  await job.submit("setDue", [1]);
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
