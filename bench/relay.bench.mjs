// A backfill from start to exit, beside viem with better-sqlite3: fetch, decode, word, store, print.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { toEventSelector } from "viem";
import { withScope } from "../tests/support/cleanup.mjs";
import { BINARY, createWorkspace } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { recordedView, recording } from "../tests/support/recording.mjs";
import { toAddress, toWord } from "../tests/support/scripted-node.mjs";
import { marketHistories } from "./market.mjs";
import { median, timeProcess } from "./measure.mjs";
import { CHAIN_ID, FIRST_BLOCK, startReplayServer } from "./replay-server.mjs";
import { mib, ms, printTable, ratio, verdict } from "./report.mjs";

const JOB = toAddress(0x10b);
const WORKED = toEventSelector("Worked(address,uint256)");
const WALL_FUNDED = toEventSelector("WallFunded(uint256,int24,uint256,uint128)");
const WALL_ABSORBED = toEventSelector("WallAbsorbed(uint256,uint256,uint256)");
/** The most that the server allows. Narrower ranges save the peer no CPU time. */
const PEER_BLOCKS_PER_QUERY = 10_000;
const MEMORY_GOAL_MIB = 64;

const random = seededRandom();
const amounts = (count) =>
  `0x${Array.from({ length: count }, () => toWord(10n ** 15n + random.bigint(60)).slice(2)).join("")}`;

const WORKED_PROFILE = {
  profile: projectPath("bench/profiles/worked.yaml"),
  manifest: { job: JOB },
  logOf: () => ({ address: JOB, topics: [WORKED, toWord(random.bigint(160))], data: amounts(1) }),
};

/** Three fundings, at any of 2,000 levels, to one emptied wall, which takes a look-up. */
const CUBIT_PROFILE = {
  profile: "cubit",
  manifest: recording.manifest,
  view: (call) => recordedView(call, recording.headers.length - 1),
  logOf(i) {
    const id = toWord(random.int(0, 15));
    const lower = toWord(140_000 + 10 * random.int(0, 1999));
    const topics = i % 4 === 3 ? [WALL_ABSORBED, id] : [WALL_FUNDED, id, lower];
    return { address: recording.manifest.hook, topics, data: amounts(2) };
  },
};

const dense = (count) => ({
  count,
  blockOf: (i) => FIRST_BLOCK + i,
  head: FIRST_BLOCK + count - 1,
});

function sparse(count, blocks) {
  const offsets = new Set();
  while (offsets.size < count) offsets.add(random.int(0, blocks - 1));
  const sorted = [...offsets].sort((a, b) => a - b);
  return { count, blockOf: (i) => FIRST_BLOCK + sorted[i], head: FIRST_BLOCK + blocks - 1 };
}

function suddenlyDense(count, quietBlocks) {
  const { blockOf, head } = dense(count);
  return { count, blockOf: (i) => blockOf(i) + quietBlocks, head: head + quietBlocks };
}

/** The number of `post` lines, and a digest of their content and order. */
async function postsIn({ stdoutPath }) {
  const digest = createHash("sha256");
  let count = 0;
  for await (const line of createInterface({ input: createReadStream(stdoutPath) })) {
    const { type, key, block, event, text } = JSON.parse(line);
    if (type !== "post") continue;
    digest.update(`${key} ${block} ${event} ${text}\n`);
    count++;
  }
  return { count, digest: digest.digest("hex") };
}

/** Runs `once(scope)` several times, and gives the median time and the highest memory. */
async function sample(times, once) {
  const runs = [];
  while (runs.length < times) runs.push(await withScope(once));
  const all = (name) => runs.map((run) => run[name]);
  const [time, cpuMs] = [median(all("ms")), median(all("cpuMs"))];
  return { ...runs[0], ms: time, cpuMs, peakMiB: Math.max(...all("peakMiB")) };
}

async function runOurs(t, url, history, { json = true, withStatus = false } = {}) {
  const manifest = { ...history.manifest, chainId: CHAIN_ID, deployBlock: FIRST_BLOCK };
  const app = createWorkspace(t, {
    manifest,
    env: { RPC_URL: url, PROFILE: history.profile },
  });
  const time = (...args) => timeProcess(t, BINARY, args, { cwd: app.dir, env: app.env });
  const run = await time("relay", "once", ...(json ? ["--json"] : []));
  const cursor = (await app.succeed("status --json")).find({ type: "cursor" });
  assert.equal(cursor.posts, history.count);
  return {
    ...run,
    posts: json && (await postsIn(run)),
    status: withStatus && (await time("status")),
  };
}

async function runPeer(t, url, { profile, peerBlocks = PEER_BLOCKS_PER_QUERY }) {
  const store = join(createWorkspace(t).dir, "peer.db");
  const args = [
    projectPath("bench/peers/viem-relay.mjs"),
    url,
    JOB,
    FIRST_BLOCK,
    peerBlocks,
    store,
    profile,
  ];
  const run = await timeProcess(t, process.execPath, args.map(String));
  return { ...run, posts: await postsIn(run) };
}

const figures = (run) => `${ms(run.ms)} (CPU ${ms(run.cpuMs)}), ${mib(run.peakMiB)}`;
const number = (value) => value.toLocaleString("en");
const inMemoryGoal = (run) => verdict(`${MEMORY_GOAL_MIB} MiB`, run.peakMiB <= MEMORY_GOAL_MIB);

export default async function run(_, { quick, only }) {
  const times = quick ? 1 : 3;
  const count = quick ? 20_000 : 200_000;
  const serving = (shape, body) =>
    withScope(async (t) => {
      const history = { ...WORKED_PROFILE, ...shape };
      const { url } = await startReplayServer(t, history);
      const ours = (options) => sample(times, (scope) => runOurs(scope, url, history, options));
      return body(ours, () => sample(times, (scope) => runPeer(scope, url, history)));
    });

  const rows = [["History", "viem", "keepwatch", "Time", "Memory"]];
  const race = (name, goal, shape) =>
    name.match(only) &&
    serving(shape, async (runUs, runThem) => {
      const [ours, theirs] = [await runUs(), await runThem()];
      assert.equal(ours.posts.count, shape.count);
      assert.deepEqual(ours.posts, theirs.posts, `${name}: the posts differ`);
      rows.push([
        name,
        figures(theirs),
        figures(ours),
        ratio(theirs.ms, ours.ms, goal),
        inMemoryGoal(ours),
      ]);
      return ours;
    });
  const base = await race(`${number(count)} events, one a block`, 10, dense(count));
  await race("2,000 events in 2,000,000 blocks, 40 ms round trip", 2, {
    ...sparse(2000, 2_000_000),
    roundTripMs: 40,
  });
  await race("200 events", 10, dense(200));
  for (const [name, make] of Object.entries(marketHistories(JOB, count / 2))) {
    const label = `${number(count / 2)} ${name}`;
    const history = label.match(only) && make();
    if (history) await race(label, history.roundTripMs ? 2 : 10, history);
  }
  printTable("Relay: `relay once --json`, whole process", rows);
  if (only) return;

  const large = await serving(dense(10 * count), (ours) => ours({ withStatus: true }));
  const rate = (10 * base.ms) / large.ms;
  const alone = [
    [
      `${number(10 * count)} events`,
      large,
      verdict(`${rate.toFixed(2)} of the rate, goal 0.75`, rate >= 0.75),
    ],
    [`\`status\` on those`, large.status],
    [
      `${number(count)} events after 2,000,000 empty blocks`,
      await serving(suddenlyDense(count, 2_000_000), (ours) => ours()),
    ],
    [
      `${number(count)} events, readable output`,
      await serving(dense(count), (ours) => ours({ json: false })),
    ],
    [
      `${number(count)} events, \`cubit\``,
      await serving({ ...dense(count), ...CUBIT_PROFILE }, (ours) => ours()),
    ],
    ["200 events, `cubit`", await serving({ ...dense(200), ...CUBIT_PROFILE }, (ours) => ours())],
  ];
  printTable("Relay: other jobs", [
    ["Job", "keepwatch", "Memory", "Rate"],
    ...alone.map(([name, result, goal]) => [name, figures(result), inMemoryGoal(result), goal]),
  ]);
}
