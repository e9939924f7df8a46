// Posts to a local webhook, beside the physical limit: each needs one flush and one round trip.
import assert from "node:assert/strict";
import { once } from "node:events";
import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { startBoard } from "../tests/support/board.mjs";
import { defer, withScope } from "../tests/support/cleanup.mjs";
import { BINARY } from "../tests/support/keepwatch.mjs";
import { temporaryDirectory } from "../tests/support/process.mjs";
import { median, timeProcess } from "./measure.mjs";
import { mib, ms, printTable } from "./report.mjs";

const POSTS_PER_BLOCK = 10;
const PAGE = Buffer.alloc(4096, 1);

/** In a thread of its own, so that it serves the limit's client as it serves the relay. */
const RECEIVER = `
  const { parentPort, workerData: received } = require("node:worker_threads");
  const server = require("node:http").createServer((request, response) => {
    request.resume().on("end", () => {
      Atomics.add(received, 0, 1);
      response.writeHead(204).end();
    });
  });
  server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));`;

async function startReceiver(t) {
  const received = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(RECEIVER, { eval: true, workerData: received });
  defer(t, () => worker.terminate());
  const [port] = await once(worker, "message");
  return { port, received };
}

async function timeRelay(t, count) {
  const { port, received } = await startReceiver(t);
  const { app, node, note } = await startBoard(t, {
    env: {
      DRY_RUN: "false",
      RELAY_PUBLISH: "true",
      PUBLISH_TO: "webhook",
      WEBHOOK_URL: `http://127.0.0.1:${port}`,
      WEBHOOK_SECRET: `whsec_${Buffer.alloc(32, 1).toString("base64")}`,
    },
  });
  await app.succeed("accept");
  await app.succeed("relay once");
  for (let made = 0; made < count; made += POSTS_PER_BLOCK) note(node.head + 1, POSTS_PER_BLOCK);
  const options = { cwd: app.dir, env: { ...app.env, RPC_URL: node.url } };
  const result = await timeProcess(t, BINARY, ["relay", "once"], options);
  assert.equal(received[0], count);
  return result;
}

/** One page rewritten in place and flushed, then a ready-made request on a bare socket. */
async function timeLimit(t, count) {
  const { port } = await startReceiver(t);
  const socket = connect({ port, host: "127.0.0.1", noDelay: true });
  const request = `POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 256\r\n\r\n${"a".repeat(256)}`;
  const file = openSync(join(temporaryDirectory(t), "journal"), "w");
  const started = performance.now();
  for (let i = 0; i < count; i++) {
    writeSync(file, PAGE, 0, PAGE.length, 0);
    fdatasyncSync(file);
    socket.write(request);
    await once(socket, "data");
  }
  const elapsed = performance.now() - started;
  socket.destroy();
  closeSync(file);
  return { ms: elapsed };
}

export default async function run(_, { quick }) {
  const [count, rounds] = quick ? [1000, 1] : [10_000, 3];
  const [relay, limit] = [[], []];
  for (let round = 0; round < rounds; round++) {
    relay.push(await withScope((t) => timeRelay(t, count)));
    limit.push(await withScope((t) => timeLimit(t, count)));
  }
  const row = (name, results) => {
    const time = median(results.map((result) => result.ms));
    return [name, ms(time), ms(time / count), Math.round((1000 * count) / time)];
  };
  printTable(`${count} posts to a local webhook, each committed before its send`, [
    ["", "Time", "A post", "Posts a second", "Peak memory"],
    [...row("`relay once`, scan included", relay), mib(median(relay.map((it) => it.peakMiB)))],
    row("Limit: one flush and one round trip", limit),
  ]);
}
