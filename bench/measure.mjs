// Time and memory of whole processes.
import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { spawnChild, temporaryDirectory } from "../tests/support/process.mjs";

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * share)];
export const median = (values) => quantile(values, 0.5);

/**
 * Runs a program to its exit, which must be 0. Gives `{ ms, cpuMs, peakMiB, stdoutPath }`. Its output goes
 * to a file, so that no reader slows it. `options` are spawn's, such as `cwd` and `env`.
 */
export async function timeProcess(t, program, args, options = {}) {
  const folder = temporaryDirectory(t);
  const [stdoutPath, usagePath] = [join(folder, "stdout"), join(folder, "usage")];
  const stdout = openSync(stdoutPath, "w");
  const started = performance.now();
  const { child, closed } = spawnChild(
    t,
    "/usr/bin/time",
    ["--format=%M %U %S", `--output=${usagePath}`, program, ...args],
    { ...options, stdio: ["ignore", stdout, "pipe"] },
  );
  const [stderr, { status }] = await Promise.all([text(child.stderr), closed]);
  const ms = performance.now() - started;
  closeSync(stdout);
  assert.equal(status, 0, `${program} ${args.join(" ")} failed:\n${stderr}`);
  const [peakKiB, user, system] = readFileSync(usagePath, "utf8").split(" ").map(Number);
  return { ms, cpuMs: 1000 * (user + system), peakMiB: peakKiB / 1024, stdoutPath };
}

/** The resident memory of a running process, now and at its peak, and the part that no other shares. */
export function memoryOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const field = (name) => Number(status.match(new RegExp(`${name}:\\s*(\\d+) kB`))[1]) / 1024;
  return { nowMiB: field("VmRSS"), peakMiB: field("VmHWM"), ownMiB: field("RssAnon") };
}
