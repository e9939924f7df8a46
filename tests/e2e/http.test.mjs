// The HTTP client against real sockets, through tests/tools/http_send.c.
import assert from "node:assert/strict";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { freePort, serve } from "../support/http.mjs";
import { projectPath } from "../support/paths.mjs";
import { spawnChild } from "../support/process.mjs";

const REPLIES = {
  "/ok": (response) => response.end("fine"),
  "/large": (response) => response.end(),
  "/drop": (response) => response.destroy(),
  "/cut": (response) =>
    response.writeHead(200, { "content-length": 9 }).write("half", () => response.destroy()),
  "/moved": (response) => response.writeHead(307, { location: "/ok" }).end(),
  "/packed": (response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("x".repeat(10_000))),
  "/packed-too-long": (response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("x".repeat(10_001))),
  "/too-long": (response) => response.end("x".repeat(10_001)),
  "/endless": (response) => response.write("x".repeat(10_001)),
};

async function startServer(t) {
  const seen = [];
  const { url } = await serve(t, async (request, response) => {
    await buffer(request);
    seen.push({ path: request.url, port: request.socket.remotePort, headers: request.headers });
    REPLIES[request.url](response);
  });
  const send = async (mode, paths, header = "X-Test: 1") => {
    const args = [mode, header, ...paths.map((path) => new URL(path, url).href)];
    const tool = projectPath("build/checked/tests/http_send");
    const { child, closed } = spawnChild(t, tool, args, { env: {} });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
    assert.equal((await closed).status, 0, errors);
    return output.trim().split("\n").map(JSON.parse);
  };
  return { seen, send };
}

const outcomes = (results) => results.map(({ outcome }) => outcome);

test("a request that is not safe to repeat is sent once, even on a kept connection", async (t) => {
  const { seen, send } = await startServer(t);
  const results = await send("once", ["/ok", "/drop", "/ok", "/cut"]);
  assert.deepEqual(outcomes(results), ["answered", "unclear", "answered", "unclear"]);
  assert.deepEqual(
    seen.map(({ path }) => path),
    ["/ok", "/drop", "/ok", "/cut"],
  );
});

test("a safe request keeps its connection, and is repeated when that dies", async (t) => {
  const { seen, send } = await startServer(t);
  await send("safe", ["/ok", "/large", "/drop"]);
  assert.deepEqual(
    seen.map(({ path }) => path),
    ["/ok", "/large", "/drop", "/drop"],
  );
  assert.equal(seen[2].port, seen[0].port);
  assert.equal(seen[1].headers.expect, undefined);
});

test("nothing leaves for a closed port, another scheme or a header with a line break", async (t) => {
  const { seen, send } = await startServer(t);
  const urls = [`http://127.0.0.1:${await freePort()}/`, import.meta.url];
  assert.deepEqual(outcomes(await send("once", urls)), ["not_sent", "not_sent"]);
  assert.deepEqual(outcomes(await send("once", ["/ok"], "A: 1\r\nB: 2")), ["not_sent"]);
  assert.deepEqual(seen, []);
});

test("a redirect is an answer, and is not followed", async (t) => {
  const { seen, send } = await startServer(t);
  assert.deepEqual(await send("safe", ["/moved"]), [
    { outcome: "answered", status: 307, body: "" },
  ]);
  assert.equal(seen.length, 1);
});

test("the size limit holds on decoded bytes", async (t) => {
  const { send } = await startServer(t);
  const results = await send("safe", ["/packed", "/packed-too-long", "/too-long", "/endless"]);
  assert.equal(results[0].body, "x".repeat(10_000));
  assert.deepEqual(outcomes(results), ["answered", "too_large", "too_large", "too_large"]);
});
