import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defer } from "./cleanup.mjs";

const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** Starts a process that ends with the test. `closed` gives its `{ status, signal }`. */
export function spawnChild(t, command, args, options = {}) {
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  running.add(child);
  const closed = new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (status, signal) => resolve({ status, signal }));
  }).finally(() => running.delete(child));
  defer(t, () => child.kill("SIGKILL") && closed);
  return { child, closed };
}

/** An empty folder that is removed with the test. */
export function temporaryDirectory(t) {
  const path = mkdtempSync(join(tmpdir(), "keepwatch-"));
  defer(t, () => rmSync(path, { recursive: true, force: true }));
  return path;
}
