// A keeper's process on a chain of its own, watched through a delaying proxy.
import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { projectPath } from "../tests/support/paths.mjs";
import { spawnChild } from "../tests/support/process.mjs";
import { until } from "../tests/support/until.mjs";
import { startDelayProxy } from "./delay-proxy.mjs";

/** `make bench` builds it from bench/peers/alloy/. */
export const ALLOY = resolve(
  process.env.CARGO_TARGET_DIR ?? projectPath("build/cargo"),
  "release/alloy-keeper",
);

/** Whether any of its threads runs, or waits for a core or the disk. */
function isBusy(pid) {
  const stateOf = (thread) => readFileSync(`/proc/${pid}/task/${thread}/stat`, "utf8");
  try {
    return readdirSync(`/proc/${pid}/task`).some((thread) => /\) [RD]/.test(stateOf(thread)));
  } catch {
    return true; // A thread has just ended.
  }
}

/**
 * Starts `command` in the workspace `app`, and waits until it follows the node's heads. Gives its
 * `pid`, its `proxy`, and `quiet()` to await the end of its work.
 */
export async function startWatched(t, { command, node, app, env, roundTripMs }) {
  await node.automine(false);
  const proxy = await startDelayProxy(t, node.url, roundTripMs);
  let [lastTraffic, subscribed, log] = [0, false, ""];
  proxy.on("request", () => (lastTraffic = performance.now()));
  proxy.on("reply", (bytes) => {
    lastTraffic = performance.now();
    subscribed ||= bytes.includes("eth_subscription");
  });

  const [program, ...args] = command;
  const { child } = spawnChild(t, program, args, {
    cwd: app.dir,
    env: { ...app.env, RPC_URL: proxy.url, WS_URL: proxy.wsUrl, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));

  const silenceMs = 1.5 * roundTripMs + 20;
  async function isQuiet() {
    await sleep(silenceMs);
    if (child.exitCode !== null || child.signalCode) throw new Error(`${program} ended:\n${log}`);
    return (
      performance.now() - lastTraffic >= silenceMs && proxy.awaited.size === 0 && !isBusy(child.pid)
    );
  }
  const quiet = () => until(isQuiet, { what: `${program} to rest`, everyMs: 0 });
  await quiet();
  await until(async () => (await node.mine(), await quiet(), subscribed), {
    what: "a subscription",
  });
  return { proxy, quiet, pid: child.pid, log: () => log };
}
