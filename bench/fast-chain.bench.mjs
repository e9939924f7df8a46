// A backlog of jobs on a chain with 250 ms blocks, from 100 ms away.
import { setTimeout as sleep } from "node:timers/promises";
import { withScope } from "../tests/support/cleanup.mjs";
import { startTimed } from "../tests/support/timed.mjs";
import { startDelayProxy } from "./delay-proxy.mjs";
import { median } from "./measure.mjs";
import { printTable } from "./report.mjs";

const BLOCK_MS = 250;
const ROUND_TRIP_MS = 100;
const JOBS = 1000;

async function measure(t, { perBlock, subscribes }, blocks) {
  const actions = [
    {
      name: "tick",
      for_each: `[${Array.from({ length: JOBS }, (_, id) => id)}]`,
      every: "1d",
      call: "job.tick(item)",
    },
  ];
  const chain = { slotMs: BLOCK_MS };
  const world = await startTimed(t, actions, { chain, accept: false });
  const { anvil, app } = world;
  world.writeProfile({ per_block: perBlock, actions });
  await app.succeed("accept");
  await anvil.automine(false);
  const proxy = await startDelayProxy(t, anvil.url, ROUND_TRIP_MS);
  const keeper = app.start("keeper run --json", {
    RPC_URL: proxy.url,
    WS_URL: subscribes ? proxy.wsUrl : undefined,
    POLL_MS: undefined,
    MAX_DAILY_SPEND_ETH: "10",
  });
  await keeper.waitFor({ type: "decision" });
  let head = await anvil.blockNumber();
  const trails = [];
  keeper.on("line", ({ type, block }) => type === "decision" && trails.push(head - block));
  const start = performance.now();
  for (let mined = 1; mined <= blocks; mined++) {
    await sleep(start + mined * BLOCK_MS - performance.now());
    head++;
    await anvil.rpc("evm_mine");
  }
  const done = (await world.runs("Ticked")).length;
  return [(done / blocks).toFixed(2), median(trails), Math.max(...trails)];
}

export default async function fastChain(_, { quick }) {
  const blocks = quick ? 24 : 80;
  const rows = [];
  for (const subscribes of [true, false]) {
    for (const perBlock of [1, 10]) {
      const figures = await withScope((t) => measure(t, { perBlock, subscribes }, blocks));
      rows.push([subscribes ? "WS_URL" : "Polling", perBlock, ...figures]);
    }
  }
  printTable(
    `Keeper: ${BLOCK_MS} ms blocks at a ${ROUND_TRIP_MS} ms round trip, ${blocks} blocks`,
    [
      ["Heads", "per_block", "Jobs a block", "Blocks behind after a pass, median", "At most"],
      ...rows,
    ],
  );
}
