// From a new head leaving anvil to the signed transaction reaching it. The keepers take turns, so
// that all meet the same noise.
import assert from "node:assert/strict";
import { accounts } from "../tests/support/accounts.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { JOB_BOUNTY } from "../tests/support/job.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { race, startContender } from "./contender.mjs";
import { median, memoryOf, quantile } from "./measure.mjs";
import { mib, ms, printTable, ratio } from "./report.mjs";

const NAMES = ["keepwatch", "viem", "tuned", "alloy"];
const WALLET = accounts.keeper.address;

async function measure(t, roundTripMs, { warmUps, samples }) {
  const random = seededRandom(5);
  const bounties = Array.from({ length: warmUps + samples }, () => JOB_BOUNTY + random.bigint(48));
  const contenders = [];
  for (const name of NAMES) {
    contenders.push({ ...(await startContender(t, name, roundTripMs)), times: [] });
  }
  for (const bounty of bounties) {
    for (const contender of contenders) contender.times.push(await race(contender, bounty));
  }
  for (const { name, anvil, job } of contenders) {
    const paid = (await job.events("Worked")).map(({ args }) => args.paid);
    assert.deepEqual(paid, bounties, `${name} must earn every bounty`);
    assert.equal(await anvil.nonce(WALLET, "pending"), bounties.length, `${name} sent too much`);
  }
  return contenders.map(({ pid, times }) => ({ ...memoryOf(pid), times: times.slice(warmUps) }));
}

function row(label, values, format, goals = {}) {
  const [ours, viem, tuned, alloy] = values;
  return [
    label,
    ...values.map(format),
    ratio(viem, ours, goals.viem),
    ratio(tuned, ours, goals.tuned),
    ratio(alloy, ours),
  ];
}

export default async function reaction(_, { quick }) {
  const size = quick ? { warmUps: 3, samples: 9 } : { warmUps: 20, samples: 61 };
  const rows = [];
  let results;
  for (const [label, roundTripMs, goals] of [
    ["40 ms round trip", 40, { viem: 2, tuned: 1 }],
    ["Loopback", 0, { viem: 4, tuned: 1.5 }],
  ]) {
    results = await withScope((t) => measure(t, roundTripMs, size));
    const times = results.map((result) => result.times);
    rows.push(row(`${label}, median`, times.map(median), ms, goals));
    rows.push(
      row(
        `${label}, 90th percentile`,
        times.map((it) => quantile(it, 0.9)),
        ms,
      ),
    );
  }
  rows.push(
    row(
      "Peak memory",
      results.map(({ peakMiB }) => peakMiB),
      mib,
      { tuned: 4 },
    ),
  );
  printTable(`Keeper: head to transaction, ${size.samples} samples each`, [
    ["", ...NAMES, "Against viem", "Against tuned", "Against alloy"],
    ...rows,
  ]);
}
