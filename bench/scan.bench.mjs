// What a backfill asks of its provider: with many children, and under a rate limit.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { BOARD, noteLog } from "../tests/support/board.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { BINARY, createWorkspace } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { eventEncoder, RpcFailure, startScriptedNode } from "../tests/support/scripted-node.mjs";
import { timeProcess } from "./measure.mjs";
import { CHAIN_ID, FIRST_BLOCK, startReplayServer } from "./replay-server.mjs";
import { mib, ms, printTable, verdict } from "./report.mjs";

const RANGE = 10_000;
const THROTTLED_PERCENT_MAX = 5;

const number = (value) => value.toLocaleString("en");

async function backfill(t, url, profile, deployBlock, expected) {
  const { dir, env } = createWorkspace(t, {
    manifest: { chainId: CHAIN_ID, deployBlock, board: BOARD },
    env: { RPC_URL: url, PROFILE: projectPath("tests/profiles", profile) },
  });
  const run = await timeProcess(t, BINARY, ["relay", "once", "--json"], { cwd: dir, env });
  const lines = readFileSync(run.stdoutPath, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    lines.filter(({ type }) => type === "post").map(({ text }) => text),
    expected,
  );
  return run;
}

/** A child is created every 125 blocks. With each, an earlier child speaks, and so does a stranger. */
async function followChildren(t, count, needsAddresses) {
  const planted = eventEncoder("event Planted(address indexed child, uint256 id)");
  const spoke = eventEncoder("event Spoke(uint256 id)");
  const [node, random] = [await startScriptedNode(t), seededRandom(14)];
  const [children, expected] = [[], []];
  for (let id = 0; id < count; id++) {
    children.push(random.hex(20));
    const speakers = [random.pick(children), random.hex(20)];
    node.emit(1 + 125 * id, [
      planted(BOARD, children[id], BigInt(id)),
      ...speakers.map((speaker) => spoke(speaker, BigInt(id))),
    ]);
    expected.push(`Planted ${id}`, `Spoke ${id}`);
  }
  let queries = 0;
  node.methods.eth_getLogs = (query) => {
    queries++;
    if (query.toBlock - query.fromBlock >= RANGE) throw new RpcFailure("block range is too wide");
    if (needsAddresses && !query.address) throw new RpcFailure("specify an address");
    return node.eth_getLogs(query);
  };
  return { ...(await backfill(t, node.url, "nursery.yaml", 1, expected)), queries };
}

/** The two usual kinds of rate limit. Each gives a function that admits or refuses one request. */
const LIMITS = {
  "token bucket"(perSecond) {
    let [tokens, last] = [perSecond, performance.now()];
    return () => {
      const now = performance.now();
      [tokens, last] = [Math.min(perSecond, tokens + ((now - last) * perSecond) / 1000), now];
      return tokens >= 1 && tokens-- > 0;
    };
  },
  "fixed window"(perSecond) {
    let [second, used] = [0, 0];
    return () => {
      const now = Math.floor(performance.now() / 1000);
      if (now !== second) [second, used] = [now, 0];
      return used++ < perSecond;
    };
  },
};

async function meetLimit(t, admits, ranges) {
  const blockOf = (i) => FIRST_BLOCK + 10 * RANGE * i;
  const [count, head] = [ranges / 10, FIRST_BLOCK + ranges * RANGE - 1];
  const { url, tally } = await startReplayServer(t, {
    count,
    blockOf,
    head,
    logOf: (i) => noteLog(i),
    admits,
    roundTripMs: 40,
  });
  const expected = Array.from({ length: count }, (_, i) => `Note ${i}`);
  return { ...(await backfill(t, url, "board.yaml", FIRST_BLOCK, expected)), ...tally };
}

export default async function run(_, { quick, only }) {
  const isWanted = (name) => new RegExp(only).test(name);
  const count = quick ? 4000 : 16_000;
  const children = [["Provider", "Log queries", "Time", "Memory"]];
  for (const [name, needsAddresses] of [
    ["Takes queries by topic", false],
    ["Needs addresses", true],
  ]) {
    if (!isWanted("children")) continue;
    const result = await withScope((t) => followChildren(t, count, needsAddresses));
    children.push([
      name,
      number(result.queries),
      `${ms(result.ms)} (CPU ${ms(result.cpuMs)})`,
      mib(result.peakMiB),
    ]);
  }
  if (children.length > 1) printTable(`Scan: ${number(count)} children`, children);

  // These runs mostly wait, so they share the time.
  const ranges = quick ? 400 : 2000;
  const row = async (kind, perSecond) => {
    const result = await withScope((t) => meetLimit(t, LIMITS[kind](perSecond), ranges));
    const percent = (100 * result.throttled) / result.requests;
    const used = (result.requests - result.throttled) / (perSecond * (1 + result.ms / 1000));
    const goal = verdict(`goal ${THROTTLED_PERCENT_MAX} %`, percent < THROTTLED_PERCENT_MAX);
    return [
      `${perSecond} a second, ${kind}`,
      number(result.requests),
      `${percent.toFixed(1)} % (${goal})`,
      ms(result.ms),
      used.toFixed(2),
    ];
  };
  if (!isWanted("throttled")) return;
  const rows = Object.keys(LIMITS).flatMap((kind) => [row(kind, 25), row(kind, 100)]);
  printTable(`Scan: ${number(ranges * RANGE)} blocks under a rate limit, 40 ms round trip`, [
    ["Provider", "Requests", "Refused", "Time", "Share of its rate"],
    ...(await Promise.all(rows)),
  ]);
}
