import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a loaded machine; only a failing test waits it out. */
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

/** Polls `probe` until it gives something truthy, and returns that. */
export async function until(probe, { what = probe, timeoutMs = PATIENCE_MS, everyMs = 10 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`waited ${timeoutMs} ms in vain for ${what}`);
    await sleep(everyMs);
  }
}
