// `jobs`, `why` and the page's data, beside a running keeper that has many jobs and a full history.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { BINARY } from "../tests/support/keepwatch.mjs";
import { startMonitored } from "../tests/support/monitor.mjs";
import { compileFile } from "../tests/support/solc.mjs";
import { startWorld } from "../tests/support/world.mjs";
import { median, timeProcess } from "./measure.mjs";
import { mib, ms, printTable } from "./report.mjs";

const { Tasks } = compileFile("tests/contracts/Traps.sol");

/** The conditions need no view, so that the node does not set the pace of the preparation. */
async function startKeeper(t, count) {
  const action = {
    name: "work",
    for_each: `range(${count})`,
    when: "block.number < SWITCH_BLOCK",
    call: "job.work(item)",
  };
  const profile = { params: { SWITCH_BLOCK: 0 }, actions: [action] };
  const options = { accept: false, env: { DRY_RUN: "true" } };
  const { anvil, app } = await startWorld(t, Tasks, profile, options);
  app.env.RPC_URL = anvil.url;
  await app.succeed("keeper once");
  // Every job turns due, which leaves a stored change for each.
  const keeper = await startMonitored(app, "keeper", { SWITCH_BLOCK: "1000" });
  await keeper.untilMetrics((metrics) => metrics['jobs{state="due"}'] === count);
  return { app, keeper };
}

async function timeCommand(t, app, samples, command, expected) {
  const runs = [];
  while (runs.length < samples) {
    runs.push(await timeProcess(t, BINARY, command.split(" "), { cwd: app.dir, env: app.env }));
  }
  assert.match(readFileSync(runs.at(-1).stdoutPath, "utf8"), expected);
  return [`\`${command}\``, ms(median(runs.map((run) => run.ms))), mib(runs.at(-1).peakMiB)];
}

async function timePage(keeper, samples, title, query, expected) {
  const times = [];
  while (times.length < samples) {
    const started = performance.now();
    const { text } = await keeper.get(`status.json?${query}`);
    times.push(performance.now() - started);
    assert.ok(expected(JSON.parse(text).stored), title);
  }
  return [title, ms(median(times)), ""];
}

export default async function questions(t, { quick }) {
  const [count, samples] = quick ? [10_000, 3] : [100_000, 11];
  const { app, keeper } = await startKeeper(t, count);
  const last = count - 1;
  const command = (...rest) => timeCommand(t, app, samples, ...rest);
  const page = (...rest) => timePage(keeper, samples, ...rest);
  const endsInLast = ({ jobs }) => jobs.at(-1).key === String(last);
  printTable(`Questions about ${count} jobs with a change each, median of ${samples}`, [
    ["", "Time", "Peak memory"],
    await command("jobs", new RegExp(`^work ${last} +due`, "m")),
    await command("jobs --json", new RegExp(`"key":"${last}"`)),
    await command(`why work ${last}`, /block \d+ +due/),
    await command(`why work ${last} --at now`, /it was due/),
    await page("The page's data", "", ({ jobTotal }) => jobTotal === count),
    await page("Its last page of jobs", `skip=${count}`, endsInLast),
    await page("A search", `search=${last}`, endsInLast),
    await page("A timeline", `job=work[${last}]`, ({ timeline }) => timeline.length > 1),
  ]);
}
