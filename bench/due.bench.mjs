// In which block a job lands that falls due at a known time or height, and who wins it. The chain's
// time is stepped by hand: a block is mined as soon as every keeper has dealt with the last one.
import assert from "node:assert/strict";
import { once } from "node:events";
import { startGeth } from "../tests/clients/geth.mjs";
import { accounts } from "../tests/support/accounts.mjs";
import { startAnvil } from "../tests/support/anvil.mjs";
import { withScope } from "../tests/support/cleanup.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { spawnChild } from "../tests/support/process.mjs";
import { slots, startTimed, WORK } from "../tests/support/timed.mjs";
import { until } from "../tests/support/until.mjs";
import { startDelayProxy } from "./delay-proxy.mjs";
import { printTable, verdict } from "./report.mjs";

const NODES = { anvil: startAnvil, geth: startGeth };
const OUR_ROUND_TRIP_MS = 20; // The peer has none.
const LATE_BLOCKS_MAX = 5;

// Each starter gives a function that waits until its keeper has dealt with the head.

async function startKeepwatch(t, { anvil, app }) {
  const proxy = await startDelayProxy(t, anvil.url, OUR_ROUND_TRIP_MS);
  const env = { RPC_URL: proxy.url, WS_URL: proxy.wsUrl, POLL_MS: undefined };
  const keeper = app.start("keeper run --json", env);
  await keeper.waitForText(/subscribed/);
  return (head) => keeper.waitFor(({ type, block }) => type === "decision" && block >= head);
}

async function startTuned(t, { anvil, app, job }) {
  const proxy = await startDelayProxy(t, anvil.url, 0);
  const env = {
    RPC_URL: proxy.url,
    WS_URL: proxy.wsUrl,
    JOB: job.address,
    KEEPER_PRIVATE_KEY: accounts.rival.key,
  };
  const peer = projectPath("bench/peers/keeper-tuned.mjs");
  spawnChild(t, process.execPath, [peer], { cwd: app.dir, env, stdio: "ignore" });
  let traffic = "";
  proxy.on("request", (bytes) => (traffic = traffic.slice(-4000) + bytes));
  while (
    !/"result":"0x\w{8,}"}/.test(await once(proxy, "reply")) ||
    !traffic.includes("websocket")
  );
  return async (head) => {
    await until(() => traffic.includes(`"0x${head.toString(16)}"]`), { everyMs: 2 });
    if ((await job.read("due")) === 0n) return;
    await until(async () => (await anvil.pooled(accounts.rival.address)).length, { everyMs: 2 });
  };
}

/** Gives for each round how many blocks late the job was done, and by whom. */
async function play(t, startNode, slot, starters, rounds) {
  const world = await startTimed(t, [WORK], { startNode, chain: slots(slot) });
  const { anvil, job } = world;
  await anvil.automine(false);
  for (let i = 0; i < 3; i++) await world.step(slot);
  const keepers = await Promise.all(starters.map((start) => start(t, world)));
  const dueBlocks = [];
  for (let round = 0; round < rounds; round++) {
    let head = await anvil.blockNumber();
    const dueBlock = head + 3;
    dueBlocks.push(dueBlock);
    await job.submit("schedule", round % 2 ? [0, dueBlock] : [(await world.time()) + 3 * slot, 0]);
    do {
      assert.ok(head < dueBlock + LATE_BLOCKS_MAX, "nobody did the job");
      await world.step(slot);
      head++;
      await Promise.all(keepers.map((hasDealtWith) => hasDealtWith(head)));
    } while (head < dueBlock || (await job.read("due")) > 0n);
  }
  const wallet = accounts.keeper.address;
  const results = (await job.events("Worked")).map(({ args }, round) => ({
    late: Number(args.height) - dueBlocks[round],
    isOurs: args.keeper === wallet,
  }));
  const wins = results.filter(({ isOurs }) => isOurs).length;
  assert.equal(await anvil.nonce(wallet), wins, "keepwatch sent a call that did no work");
  return results;
}

function latenessText(results) {
  const values = [...new Set(results.map(({ late }) => late))].sort();
  const count = (value) => results.filter(({ late }) => late === value).length;
  return values.map((value) => `${value} in ${count(value)}`).join(", ");
}

export default async function due(_, { quick, only }) {
  const rounds = quick ? 6 : 100;
  const rows = [];
  for (const [name, startNode] of Object.entries(NODES)) {
    for (const slot of [12, 2]) {
      const label = `${name}, ${slot} s`;
      if (!label.match(only)) continue;
      const [ours, theirs, race] = await Promise.all(
        [[startKeepwatch], [startTuned], [startKeepwatch, startTuned]].map((starters) =>
          withScope((t) => play(t, startNode, slot, starters, rounds)),
        ),
      );
      const won = race.filter(({ isOurs }) => isOurs).length;
      const isOnTime = ours.every(({ late }) => late === 0);
      rows.push([
        label,
        `${latenessText(ours)} (${verdict("goal 0", isOnTime)})`,
        latenessText(theirs),
        `${won} (${verdict("goal all", won === rounds)})`,
      ]);
    }
  }
  printTable(`Keeper: a job that falls due at a known time or block, ${rounds} rounds`, [
    ["Node and slot", "Blocks late, keepwatch", "Blocks late, tuned", "Races won against tuned"],
    ...rows,
  ]);
}
