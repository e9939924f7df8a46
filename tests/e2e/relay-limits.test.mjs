// The relay against providers that refuse, throttle or silently shorten its queries.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startBoard, textsOf } from "../support/board.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { httpReply, rpcError } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";

const spanOf = ({ params: [query] }) => query.toBlock - query.fromBlock + 1;

const cutAt = (proxy, cut) =>
  proxy.onCall("eth_getLogs", async (call, forward) => ({ result: cut((await forward()).result) }));

// The hints in these are all wrong for the node under test.
const REFUSALS = [
  [-32602, "Log response size exceeded. You can make eth_getLogs requests with up to a 2K block range and no limit on the response size, or you can request any block range with a cap of 10K logs in the response. Based on your parameters and the response size limit, this block range should work: [0x0, 0x87fe9]"],
  [-32600, "You can make eth_getLogs requests with up to a 500 block range. Based on your parameters, this block range should work: [0x3d7966, 0x3d7773]"],
  [-32005, "query returned more than 10000 results. Try with this block range [0x18b4293, 0x18b42d4]."],
  [-32602, "range 1000000 exceeds limit of 10000"],
  [-32005, "range 25887126 - 25897126 exceeds limit of 10000"],
  [-32614, "eth_getLogs is limited to a 10,000 range"],
  [-32602, "eth_getLogs and eth_newFilter are limited to a 10,000 blocks range"],
  [-32600, "block range is too wide"],
  [-32000, "query exceeds max results 20000"],
  [-32000, "maximum [from, to] blocks distance: 10000"],
  [-32000, "Max range: 800"],
  [35, "ranges over 10000 blocks are not supported on freetier"],
  [-32000, "exceed maximum block range: 50000"],
  [-32000, "block range too large"],
  [-32011, "no backend is currently healthy to serve traffic"],
  [-32000, "Block range is too large"],
  [-32000, "backend response too large"],
  [-32005, "please limit the query to at most 1000 blocks"],
  [-32000, "logs matched by query exceeds limit of 10000"],
  [-32000, "requested too many blocks from 1 to 9000, maximum is set to 2048"],
  [-32602, "Block range limit exceeded."],
  [-32005, "Maximum allowed number of requested blocks is 1000"],
  [-32000, "eth_getLogs is limited to a 1000 blocks range"],
  [-32000, "response size should not greater than 2097152 bytes"],
  [-32602, "eth_getLogs is limited to 1024 block range"],
  [-32603, "eth_getLogs range is too large, max is 1k blocks"],
  [-32000, "query exceeds max block range 50"],
  [-32000, "block range too large (2000), maximum allowed is 1000 blocks"],
  [-32603, "block range is too wide (maximum 1024)"],
  [-32000, "Try with this block range [0x1, 0x3e8]"],
  [-32602, "exceed maximum block range 5000"],
  [-32002, "request timed out"],
  [-32003, "response too large"],
  [-32602, "query exceeds max results 20000, retry with the range 1-1000"],
  [-32008, "Response is too big", "Exceeded max limit of 167772160"],
  [-32602, "query block range exceeds server limit, narrow your filter: 1000"],
  [-32602, "query returns too many logs, narrow your filter: 20000"],
  [-32005, "Too many logs requested. Max logs per response is 20000."],
  [-32005, "Requested range exceeds maximum RPC range limit"],
  [-32603, "Internal error", "block range is too wide"],
  [-32099, "a wording that nobody has seen"],
].map(([code, message, data]) => [message, rpcError(message, code, data)]); // prettier-ignore

const WHOLE_REFUSALS = [
  ["HTTP 413", httpReply(413, rpcError("eth_getLogs is limited to a 10,000 range", -32614))],
  ["HTTP 413 without a body", httpReply(413)],
  ["HTTP 400", httpReply(400, rpcError("block range is too wide", -32600))],
];

test("ranges narrow for every provider's refusal", async (t) => {
  const { proxy, app, note, expected } = await startBoard(t, { head: 1000 });
  for (const block of [1, 250, 251, 500, 501, 1000]) note(block);
  for (const [index, [name, refusal]] of [...REFUSALS, ...WHOLE_REFUSALS].entries()) {
    proxy.heal();
    proxy.onCall("eth_getLogs", (call) => (spanOf(call) > 600 ? refusal : undefined));
    const run = await app.run("relay once --json", { STATE_DIR: `${app.stateDir}${index}` });
    assert.deepEqual([run.status, textsOf(run)], [EXIT.DONE, expected], `${name}: ${run}`);
  }
});

test("after 20,000 blocks away, 500 a query, every event comes once and in order", async (t) => {
  const { node, proxy, note, expected, scan } = await startBoard(t);
  const random = seededRandom();
  assert.deepEqual(await scan(), []);
  for (let block = 11; block <= 20_010; block += random.int(1, 250)) note(block, random.int(1, 3));
  node.head = 20_010;
  proxy.onCall("eth_getLogs", async (call) => {
    await sleep(random.int(0, 5));
    if (spanOf(call) > 500) return rpcError("exceed maximum block range: 500");
  });
  assert.deepEqual(await scan(), expected);
  const refused = proxy.callsOf("eth_getLogs").filter((call) => spanOf(call) > 500);
  assert.ok(refused.length <= 15, `${refused.length} refusals`);
  assert.deepEqual(await scan(), []);
});

test("ranges grow back after a dense stretch", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t, { head: 2_000_000 });
  for (let block = 1; block <= 60; block++) note(block);
  proxy.onCall("eth_getLogs", async (call, forward) => {
    if ((await forward()).result.length > 20) return rpcError("query exceeds max results 20");
  });
  assert.deepEqual(await scan(), expected);
  assert.ok(proxy.callsOf("eth_getLogs").some((call) => spanOf(call) > 1000));
});

test("a reply that is silently cut short loses nothing, whatever the count", async (t) => {
  const random = seededRandom();
  for (const cap of [2, 25, 100, 256, random.int(3, 24), random.int(26, 200)]) {
    const { node, proxy, app, note, expected, scan } = await startBoard(t);
    for (let block = 1; expected.length < 3 * cap; block += random.int(0, 3)) {
      note(block, random.int(1, Math.ceil(cap / 8)));
    }
    note(node.head + 1, cap + 1);
    note(node.head + 1, cap);
    note(node.head + 5);
    cutAt(proxy, (logs) => logs.slice(0, cap));
    assert.deepEqual(await scan(), expected, `the first ${cap}, seed ${random.seed}`);
    proxy.heal();
    cutAt(proxy, (logs) => logs.slice(-cap));
    const elsewhere = { STATE_DIR: `${app.stateDir}2` };
    assert.deepEqual(await scan(elsewhere), expected, `the last ${cap}, seed ${random.seed}`);
  }
});

test("a block that no query can hold is read from its receipts", async (t) => {
  const { proxy, app, note, expected, scan } = await startBoard(t);
  note(4, 20);
  note(4, 20);
  cutAt(proxy, (logs) => logs.slice(0, 33));
  assert.deepEqual(await scan(), expected);

  proxy.heal();
  proxy.onCall("eth_getBlockReceipts", () => rpcError("the method does not exist", -32601));
  proxy.onCall("eth_getLogs", async (call, forward) => {
    if ((await forward()).result.length > 33) return rpcError("query exceeds max results 33");
  });
  assert.deepEqual(await scan({ STATE_DIR: `${app.stateDir}2` }), expected);

  proxy.onCall("eth_getTransactionReceipt", () => ({ result: null }));
  const run = await app.run("relay once --json", { STATE_DIR: `${app.stateDir}3` });
  run.expect(EXIT.FAULT, /cannot settle block 4/);
  assert.deepEqual(textsOf(run), []);
});

test("a node without receipts is believed, unless a block's count looks like a cap", async (t) => {
  for (const [refusal, header] of [
    [rpcError("the method does not exist", -32601), {}],
    [rpcError("a wording that nobody has seen"), {}],
    [{ result: null }, { transactions: undefined }],
  ]) {
    const { node, proxy, app, note, expected, scan } = await startBoard(t);
    node.headerFields = () => header;
    proxy.onCall("eth_getBlockReceipts", () => refusal);
    proxy.onCall("eth_getTransactionReceipt", () => refusal);
    note(4, 40);
    assert.deepEqual(await scan(), expected);
    note(11, 25);
    (await app.run("relay once")).expect(EXIT.FAULT, /cannot settle block 11/);
  }
});

test("a longer reply clears a block whose count looks like a cap, without receipts", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t, { head: 10_001 });
  proxy.onCall("eth_getBlockReceipts", () => rpcError("the method does not exist", -32601));
  proxy.onCall("eth_getTransactionReceipt", () => rpcError("the method does not exist", -32601));
  note(4, 40);
  note(10_001, 25);
  assert.deepEqual(await scan(), expected);
});

test("a provider may refuse a whole request for its eth_getBlockReceipts", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t);
  note(4, 9);
  cutAt(proxy, (logs) => logs.slice(0, 7));
  proxy.onRequest(({ calls }) => {
    if (calls.some((call) => call.method === "eth_getBlockReceipts")) return httpReply(403);
  });
  assert.deepEqual(await scan(), expected);
});

test("a refused block is not empty because its header lists no transactions", async (t) => {
  const { node, proxy, app, note } = await startBoard(t, { head: 1 });
  node.headerFields = () => ({ transactions: [] });
  note(1);
  proxy.onCall("eth_getBlockReceipts", () => rpcError("the method does not exist", -32601));
  proxy.onCall("eth_getLogs", () => rpcError("request timed out"));
  (await app.run("relay once")).expect(EXIT.FAULT, /cannot settle block 1/);
});

test("ranges narrow where a gateway gives up on the whole request", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t);
  for (const block of [1, 700, 3000]) note(block);
  proxy.onRequest(({ calls }) => {
    if (calls.some((call) => call.method === "eth_getLogs" && spanOf(call) > 300)) {
      return httpReply(504);
    }
  });
  assert.deepEqual(await scan(), expected);
});

test("a small scan of an honest node asks for its range once, and no receipts", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t, { head: 200 });
  for (let block = 1; block <= 200; block++) note(block);
  assert.deepEqual(await scan(), expected);
  assert.deepEqual(proxy.callsOf("eth_getLogs").map(spanOf), [200, 1, 1]);
  assert.deepEqual(proxy.callsOf("eth_getBlockReceipts"), []);
  assert.ok(proxy.requests.length <= 3, `${proxy.requests.length} requests`);
});

test("fewer ranges are asked for at once when the provider throttles", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t, { head: 1_500_000 });
  for (let block = 1; block < 1_500_000; block += 30_000) note(block);
  let open = 0;
  let throttled = 0;
  proxy.onCall("eth_getLogs", (call) => {
    if (spanOf(call) > 10_000) return rpcError("range exceeds limit of 10000");
  });
  proxy.onRequest(async (request, forward) => {
    if (open >= 6) return ++throttled && httpReply(429, "Too Many Requests");
    open++;
    await sleep(5);
    return forward().finally(() => open--);
  });
  assert.deepEqual(await scan(), expected);
  assert.ok(throttled < proxy.requests.length / 2, `${throttled} of ${proxy.requests.length}`);
});

test("history that the node has pruned is a fault, never a gap", async (t) => {
  const { proxy, app, note, expected, scan } = await startBoard(t);
  note(3);
  proxy.onCall("eth_getLogs", () => rpcError("pruned history unavailable", 4444));
  (await app.run("relay once")).expect(EXIT.FAULT, /pruned history/);
  proxy.heal();
  assert.deepEqual(await scan(), expected);
});
