import { text } from "node:stream/consumers";
import { projectPath } from "./paths.mjs";
import { spawnChild } from "./process.mjs";

const numbersAsText = (_, value) =>
  ["bigint", "number"].includes(typeof value) ? String(value) : value;

/** Runs tests/tools/evm_driver.c. It signs transactions if `env` names a key, and else decodes. */
export async function driveEvm(t, requests, env = {}) {
  const driver = projectPath("build/checked/tests/evm_driver");
  const { child, closed } = spawnChild(t, driver, [], { stdio: "pipe", env });
  child.stdin.on("error", () => {}); // A driver that refuses its key reads nothing.
  child.stdin.end(requests.map((item) => `${JSON.stringify(item, numbersAsText)}\n`).join(""));
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)]);
  const answers = stdout.split("\n").slice(0, -1).map(JSON.parse);
  return { answers, stderr, status: (await closed).status };
}
