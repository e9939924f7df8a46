// What a keeper with an unpaid action costs while nothing is due.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer } from "ws";
import { accounts } from "../tests/support/accounts.mjs";
import { defer, withScope } from "../tests/support/cleanup.mjs";
import { serve } from "../tests/support/http.mjs";
import { JOB_PROFILE } from "../tests/support/job.mjs";
import { createWorkspace } from "../tests/support/keepwatch.mjs";
import { startScriptedNode, toAddress, toWord } from "../tests/support/scripted-node.mjs";
import { startContender } from "./contender.mjs";
import { memoryOf } from "./measure.mjs";
import { mib, printTable, verdict } from "./report.mjs";

const UNPAID = { ACTIONS: "chore" };
const BLOCK_MS = 100;
const GROWTH_MIB_MAX = 1;

async function countCalls(t, blocks) {
  const { anvil, proxy } = await startContender(t, "keepwatch", 0, UNPAID);
  let traffic = "";
  proxy.on("request", (bytes) => (traffic += bytes));
  for (let block = 0; block < blocks; block++) {
    await anvil.mine();
    await sleep(BLOCK_MS);
  }
  const perBlock = (text) => (traffic.split(text).length - 1) / blocks;
  return { requests: perBlock("POST /"), calls: perBlock('"method"') };
}

/** A scripted node's stream of heads. `announce()` sends the next one. */
async function startHeadStream(t, node) {
  const { server, url } = await serve(t);
  const sockets = new WebSocketServer({ server });
  defer(t, () => sockets.clients.forEach((socket) => socket.terminate()));
  node.methods.eth_subscribe = () => "0x1";
  sockets.on("connection", (socket) =>
    socket.on("message", (data) => {
      const call = JSON.parse(data);
      socket.send(JSON.stringify({ id: call.id, ...node.answer(call) }));
    }),
  );
  const announce = () => {
    const params = { subscription: "0x1", result: node.eth_getBlockByNumber(++node.head) };
    sockets.clients.forEach((it) =>
      it.send(JSON.stringify({ method: "eth_subscription", params })),
    );
  };
  return { url: url.replace("http", "ws"), announce };
}

/** Gives the keeper's memory after a tenth of the blocks and after all of them. */
async function followBlocks(t, blocks) {
  const job = toAddress(0x10b);
  const node = await startScriptedNode(t, { head: 1, view: () => toWord(0) });
  Object.assign(node.methods, {
    eth_getCode: (address) => (address === job ? "0x00" : "0x"),
    eth_getTransactionCount: () => "0x0",
    eth_getBalance: () => toWord(10n ** 18n),
  });
  const stream = await startHeadStream(t, node);
  const app = createWorkspace(t, {
    files: { "manifest.json": { chainId: node.chainId, deployBlock: 0, job } },
    env: {
      ...UNPAID,
      RPC_URL: node.url,
      WS_URL: stream.url,
      DEPLOYMENT: "manifest.json",
      PROFILE: JOB_PROFILE,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
    },
  });
  await app.succeed("accept");
  const keeper = app.start("keeper run --json");
  await keeper.waitForText(/subscribed/);
  let early;
  while (node.head < blocks) {
    stream.announce();
    const { outcome } = await keeper.waitFor({ type: "decision", block: node.head });
    assert.equal(outcome, "idle");
    keeper.lines.length = 0;
    if (node.head === blocks / 10) early = memoryOf(keeper.pid).nowMiB;
  }
  return { early, late: memoryOf(keeper.pid).nowMiB };
}

export default async function idle(_, { quick }) {
  const [counted, followed] = quick ? [20, 5000] : [100, 100_000];
  const { requests, calls } = await withScope((t) => countCalls(t, counted));
  const { early, late } = await withScope((t) => followBlocks(t, followed));
  printTable("Keeper: idle blocks of an unpaid profile", [
    ["", "keepwatch", "Goal"],
    [`Requests a block, over ${counted}`, requests.toFixed(2), verdict("1", requests <= 1)],
    ["Calls a block", calls.toFixed(2), verdict("at most 3", calls <= 3)],
    [`Memory after ${followed / 10} blocks`, mib(early)],
    [`Memory after ${followed} blocks`, mib(late), verdict("flat", late - early < GROWTH_MIB_MAX)],
  ]);
}
