// Many jobs, of which a hundred fall due in one block: from that head leaving the node to the last
// transaction reaching it. Also what the other blocks cost, and how all this grows.
import assert from "node:assert/strict";
import { withScope } from "../tests/support/cleanup.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { assertDoneOnce, burst, countCalls, pickJobs, startBoard } from "./board.mjs";
import { median, memoryOf } from "./measure.mjs";
import { mib, ms, printTable, ratio, verdict } from "./report.mjs";

const JOBS = 10_000;
const GWEI = 10n ** 9n;
const FEE_CEILING = 10n * GWEI; // The default of MAX_UNPAID_FEE_GWEI.
/** Views in one call of Multicall3: of 250, 500, 1,000 and 2,500, none was clearly quicker. */
const CHUNK = 2500;
/** How far time and memory may pass the growth of the input, and still be in proportion to it. */
const SLACK = 1.25;

async function measure(t, setup, { warmUps, samples, idleBlocks }) {
  const keeper = await startBoard(t, setup);
  const random = seededRandom(14);
  const times = [];
  while (!setup.allDue && times.length < warmUps + samples) {
    times.push(await burst(keeper, pickJobs(random, setup.jobs)));
  }
  const counts = await countCalls(keeper, idleBlocks);
  await assertDoneOnce(keeper);
  if (setup.allDue) assert.ok((await keeper.node.block()).baseFeePerGas > FEE_CEILING);
  return { ...counts, ...memoryOf(keeper.pid), time: median(times.slice(warmUps)) };
}

const count = (value) => Number(value.toFixed(1)).toLocaleString("en");
const atMost = (limit, value) => verdict(`at most ${limit}`, value <= limit);

/** A result is missing where `--only` left its run out. */
function raceRow(label, results, field, format, goals = {}) {
  const [ours, viem, alloy] = results.map((result) => result?.[field]);
  const against = (theirs, goal) => (ours && theirs ? ratio(theirs, ours, goal) : "");
  const cells = [ours, viem, alloy].map((value) => (value === undefined ? "" : format(value)));
  return [label, ...cells, against(viem, goals.viem), against(alloy, goals.alloy)];
}

async function race(client, run) {
  const all = async (label, roundTripMs) => {
    const results = [];
    for (const name of ["keepwatch", "viem", "alloy"])
      results.push(await run(label, { name, roundTripMs }));
    return results;
  };
  const [distant, near] = [await all("40ms", 40), await all("loopback", 0)];
  if (![...distant, ...near].some(Boolean)) return;
  printTable(`Keeper: 100 of 10,000 jobs fall due, on ${client}`, [
    ["", "keepwatch", "viem", "alloy", "Against viem", "Against alloy"],
    raceRow("40 ms round trip, median", distant, "time", ms, { viem: 2, alloy: 1 }),
    raceRow("Loopback, median", near, "time", ms, { viem: 4, alloy: 2 }),
    raceRow("Calls on an idle block", near, "calls", count),
    raceRow("Peak memory", near, "peakMiB", mib, { viem: 4 }),
  ]);
  return near[0];
}

async function grow(client, run, base) {
  const rows = [];
  const add = (label, result, judge) => {
    if (!result) return;
    const { time, peakMiB, calls, requests } = result;
    rows.push([
      label,
      time ? ms(time) : "",
      mib(peakMiB),
      count(calls),
      count(requests),
      judge(result),
    ]);
  };
  const inProportion = (growth) => (result) => {
    if (!base) return "";
    const [time, memory] = [result.time / base.time, result.peakMiB / base.peakMiB];
    const text = `${time.toFixed(1)}x the time, ${memory.toFixed(1)}x the memory`;
    return verdict(text, Math.max(time, memory) <= growth * SLACK);
  };
  const noWaste = ({ calls, simulations }) =>
    verdict("at most 10 calls, no simulation", calls <= 10 && simulations === 0);
  const dear = { allDue: true, baseFee: 20n * FEE_CEILING };

  add("100 jobs", await run("hundred", { jobs: 100 }), ({ calls }) => atMost(1, calls));
  add("10,000 jobs", base, ({ calls }) => atMost(10, calls));
  add("100,000 jobs", await run("large", { jobs: 10 * JOBS, isSlow: true }), inProportion(10));
  add(
    "1,000 actions of 10",
    await run("actions", { actions: 1000, isSlow: true }),
    inProportion(1),
  );
  add("10,000 jobs, all due, base fee too high", await run("dear", dear), noWaste);
  add(
    "The same as 1,000 actions of 10",
    await run("dear-actions", { ...dear, actions: 1000 }),
    noWaste,
  );
  if (rows.length === 0) return;
  printTable(`Keeper: other numbers of jobs, on ${client} over loopback`, [
    ["", "100 fall due", "Peak memory", "Calls on other blocks", "Requests", "Goal"],
    ...rows,
  ]);
}

export default async function run(_, { quick, only }) {
  for (const client of ["anvil", "geth"]) {
    const once = (label, { isSlow, ...changes }) => {
      const setup = {
        name: "keepwatch",
        client,
        roundTripMs: 0,
        jobs: JOBS,
        chunk: CHUNK,
        ...changes,
      };
      if (!new RegExp(only).test(`${client} ${label} ${setup.name}`)) return undefined;
      const size = quick
        ? { warmUps: 1, samples: 3, idleBlocks: 2 }
        : { warmUps: isSlow ? 1 : 3, samples: isSlow ? 5 : 9, idleBlocks: 3 };
      return withScope((t) => measure(t, setup, size));
    };
    await grow(client, once, await race(client, once));
  }
}
