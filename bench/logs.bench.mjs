// Jobs from logs: from a log's block to the transaction, and a set's catch-up beside the relay's.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { BOARD, noteLog } from "../tests/support/board.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { BINARY, createWorkspace } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { compileFile } from "../tests/support/solc.mjs";
import { startWorld } from "../tests/support/world.mjs";
import { timeAnswer } from "./contender.mjs";
import { median, timeProcess } from "./measure.mjs";
import { CHAIN_ID, FIRST_BLOCK, startReplayServer } from "./replay-server.mjs";
import { mib, ms, printTable, ratio } from "./report.mjs";
import { startWatched } from "./watched.mjs";

const ITEMS = 10_000;
const COMMANDS = {
  keepwatch: [BINARY, "keeper", "run"],
  viem: [process.execPath, projectPath("bench/peers/logs-viem.mjs")],
};

async function startAnswerer(t, command, roundTripMs) {
  const { Bell } = compileFile("tests/contracts/Bell.sol");
  const actions = [{ name: "answer", on: "job.Rang", call: "job.answer(id, 0x)" }];
  const { anvil, job, app } = await startWorld(
    t,
    Bell,
    { actions },
    { env: { POLL_MS: undefined } },
  );
  const env = { JOB: job.address };
  const watched = await startWatched(t, { command, node: anvil, app, env, roundTripMs });
  return { anvil, job, ...watched, times: [] };
}

/** The median for each of COMMANDS. They take turns, so that both meet the same noise. */
async function react(t, roundTripMs, { warmUps, samples }) {
  const contenders = [];
  for (const command of Object.values(COMMANDS))
    contenders.push(await startAnswerer(t, command, roundTripMs));
  const ids = Array.from({ length: warmUps + samples }, (_, i) => BigInt(i));
  for (const id of ids) {
    for (const contender of contenders) {
      await contender.job.submit("ring", [id, 1]);
      contender.times.push(await timeAnswer(contender));
    }
  }
  for (const { job } of contenders) {
    const answered = (await job.events("Answered")).map(({ args }) => args.id);
    assert.deepEqual(answered, ids, "each log must get one call");
  }
  return contenders.map(({ times }) => median(times.slice(warmUps)));
}

/** One log in each block. Each adds or overwrites one of ITEMS items. */
async function catchUp(t, count) {
  const { url } = await startReplayServer(t, {
    count,
    blockOf: (i) => FIRST_BLOCK + i,
    head: FIRST_BLOCK + count - 1,
    view: () => "0x",
    logOf: (i) => noteLog(i % ITEMS),
  });
  const profile = parse(readFileSync(projectPath("tests/profiles/board.yaml"), "utf8"));
  profile.sets = { notes: { add: { event: "board.Noted", key: "id" } } };
  profile.actions = [{ name: "poke", for_each: "notes", when: "false", to: "board", data: "0x" }];
  const app = createWorkspace(t, {
    manifest: { chainId: CHAIN_ID, deployBlock: FIRST_BLOCK, board: BOARD },
    files: { "profile.json": profile },
    env: { RPC_URL: url, PROFILE: "profile.json" },
  });
  const time = (service) =>
    timeProcess(t, BINARY, [service, "once"], { cwd: app.dir, env: app.env });
  const runs = [await time("keeper"), await time("relay")];
  const jobs = (await app.succeed("jobs --json")).filter({ type: "job" });
  assert.equal(new Set(jobs.map(({ job }) => job)).size, ITEMS);
  assert.equal((await app.succeed("status --json")).find({ type: "cursor" }).posts, count);
  return runs;
}

export default async function logs(_, { quick, only }) {
  const isWanted = (name) => new RegExp(only).test(name);
  if (isWanted("reaction")) {
    const size = quick ? { warmUps: 3, samples: 9 } : { warmUps: 20, samples: 61 };
    const rows = [];
    for (const [label, roundTripMs, goal] of [
      ["40 ms round trip", 40],
      ["Loopback", 0, 2],
    ]) {
      const [ours, viem] = await withScope((t) => react(t, roundTripMs, size));
      const trips = roundTripMs ? `${(ours / roundTripMs).toFixed(1)} (goal 2)` : "";
      rows.push([label, ms(ours), ms(viem), ratio(viem, ours, goal), trips]);
    }
    printTable(`Logs: block to transaction, median of ${size.samples}`, [
      ["", ...Object.keys(COMMANDS), "Against viem", "Round trips"],
      ...rows,
    ]);
  }
  if (!isWanted("catch-up")) return;
  const count = quick ? 100_000 : 1_000_000;
  const [set, relay] = await withScope((t) => catchUp(t, count));
  printTable(`Logs: a set's catch-up over ${count.toLocaleString("en")} logs`, [
    ["", "Set", "Relay", "Against the relay"],
    ["Time", ms(set.ms), ms(relay.ms), ratio(relay.ms, set.ms, 1)],
    ["CPU", ms(set.cpuMs), ms(relay.cpuMs), ratio(relay.cpuMs, set.cpuMs)],
    ["Peak memory", mib(set.peakMiB), mib(relay.peakMiB)],
  ]);
}
