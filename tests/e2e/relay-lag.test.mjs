// A balancer that gives headers from one backend, and logs from another that is behind.
import assert from "node:assert/strict";
import { test } from "node:test";
import { hexToBytes, keccak256, toHex } from "viem";
import { BOARD, noteLog, startBoard, startChannel, textsOf } from "../support/board.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { httpReply, rpcError } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";
import { eventEncoder, toAddress } from "../support/scripted-node.mjs";
import { until } from "../support/until.mjs";

const NURSERY = projectPath("tests/profiles/nursery.yaml");
const encodePlanted = eventEncoder("event Planted(address indexed child, uint256 id)");
const encodeSpoke = eventEncoder("event Spoke(uint256 id)");
const sprout = (number) => toAddress(0x5000 + number);
const planted = (number) => encodePlanted(BOARD, sprout(number), BigInt(number));
const spoke = (number, id) => encodeSpoke(sprout(number), BigInt(id));

/** `lagOf(query)` is how many blocks the backend that gets this log query is behind. */
function balance({ node, proxy }, lagOf, { span = Infinity, addresses = Infinity, byTopic } = {}) {
  proxy.onCall("eth_getLogs", (call) => {
    const [query] = call.params;
    if (query.toBlock - query.fromBlock >= span) return rpcError("block range is too wide");
    if (!query.address && !byTopic) return rpcError("Please specify an address in your request");
    if (query.address?.length > addresses) return rpcError("exceed max addresses or topics");
    const { head } = node;
    node.head -= lagOf(query);
    const reply = node.answer(call);
    node.head = head;
    return reply;
  });
}

function bloomOf({ address, topics }) {
  const bloom = new Uint8Array(256);
  for (const item of [address, ...topics]) {
    const hash = hexToBytes(keccak256(item));
    for (const i of [0, 2, 4]) {
      const bit = ((hash[i] << 8) | hash[i + 1]) % 2048;
      bloom[255 - (bit >> 3)] |= 1 << (bit % 8);
    }
  }
  return toHex(bloom);
}

const FULL_BLOOM = `0x${"ff".repeat(256)}`;
const EMPTY_BLOOM = `0x${"00".repeat(256)}`;

test("an event that a lagging backend left out is posted by the next run, once", async (t) => {
  const channel = await startChannel(t);
  const board = await startBoard(t, { env: channel.env });
  const { node, app, note, expected, scan } = board;
  node.headerFields = () => ({ logsBloom: FULL_BLOOM });
  await app.succeed("accept");
  await scan();
  note(12);
  note(18);
  node.head = 20;
  let lag = 5;
  balance(board, () => lag);
  assert.deepEqual(await scan(), ["Note 1"]);
  lag = 0;
  assert.deepEqual(await scan(), ["Note 2"]);
  await scan();
  assert.deepEqual(channel.texts, expected);
});

test("a running relay finds it while the chain stands still", async (t) => {
  const board = await startBoard(t);
  board.note(9);
  let lag = 5;
  balance(board, () => lag);
  const run = board.app.start("relay run --json");
  await until(() => board.proxy.callsOf("eth_getLogs").length > 0);
  lag = 0;
  await run.waitFor({ text: "Note 1" });
});

test("a backend that stays 900 blocks behind only makes events late", async (t) => {
  const board = await startBoard(t, { head: 2000 });
  const { node, note, expected, scan } = board;
  balance(board, () => 900);
  const texts = [];
  for (const block of [1500, 1990, 2400]) {
    note(block);
    texts.push(...(await scan()));
  }
  for (; node.head < 3500; node.head += 97) texts.push(...(await scan()));
  assert.deepEqual(texts, expected);
});

test("reading again takes no call of its own while blocks come", async (t) => {
  const { node, proxy, app } = await startBoard(t, { head: 5000 });
  const slow = { chainId: node.chainId, board: BOARD, keepwatchChain: { slotMs: 60_000 } };
  app.write("manifest.json", JSON.stringify(slow));
  app.start("relay run --json");
  const ends = () => proxy.callsOf("eth_getLogs").map(({ params }) => Number(params[0].toBlock));
  for (; node.head <= 5005; node.head++) await until(() => ends().includes(node.head));
  const calls = proxy.callsOf("eth_getLogs").filter((call, i) => ends()[i] > 5000);
  assert.equal(calls.length, 5);
  assert.equal(calls[0].params[0].toBlock - calls[0].params[0].fromBlock, 1000);
});

test("a later log waits for the blocks that its query could not cover", async (t) => {
  const board = await startBoard(t, { head: 100 });
  const { node, note, expected, scan } = board;
  let lag = 30;
  balance(board, () => lag, { span: 10 });
  note(95);
  assert.deepEqual(await scan(), []);
  note(104);
  node.head = 130;
  lag = 0;
  assert.deepEqual(await scan(), expected);
});

test("replies that lag do not shorten the doubt, as a limit on ranges would", async (t) => {
  const board = await startBoard(t, { head: 100 });
  const { note, expected, scan } = board;
  note(100);
  const texts = await scan();
  for (const block of [102, 104, 110, 136, 138, 140]) note(block);
  // Replies end after block 102 or 136, which splits the ranges. Only a wide one shows block 110.
  balance(board, ({ fromBlock, toBlock }) => {
    if (fromBlock <= 102) return 37;
    if (toBlock < 136) return 35;
    return fromBlock > 120 && fromBlock <= 136 ? 3 : 0;
  });
  assert.deepEqual([...texts, ...(await scan())], expected);
});

for (const [name, failure, times] of [
  ["time-outs", httpReply(504), 4],
  ["passing errors", rpcError("internal error", -32603), 5],
]) {
  test(`${name} do not shorten the doubt`, async (t) => {
    const board = await startBoard(t, { head: 100 });
    const { proxy, note, expected, scan } = board;
    note(100);
    const texts = await scan();
    for (const block of [110, 300]) note(block);
    let left = times;
    proxy.onCall("eth_getLogs", () => (left-- > 0 ? failure : undefined));
    // Only a query that reaches the last block meets a backend that is up to date.
    balance(board, ({ toBlock }) => (toBlock < 300 ? 195 : 0));
    assert.deepEqual([...texts, ...(await scan())], expected);
  });
}

test("a log whose block is too large for any query does not wait for ever", async (t) => {
  const { proxy, note, expected, scan } = await startBoard(t, { head: 100 });
  note(90, 40);
  proxy.onCall("eth_getLogs", async (call, forward) => {
    if ((await forward()).result.length > 33) return rpcError("query exceeds max results 33");
  });
  assert.deepEqual(await scan(), expected);
});

for (const [name, bloomOfEvent, lag] of [
  ["quiet", bloomOf(noteLog(1)), 100],
  ["busy", FULL_BLOOM, 30],
]) {
  test(`queries narrower than the lag lose no event on a ${name} chain`, async (t) => {
    const board = await startBoard(t, { head: 200 });
    const { node, note, expected, scan } = board;
    const [hidden, shown] = [301 - lag, 300];
    const otherBloom = name === "busy" ? FULL_BLOOM : EMPTY_BLOOM;
    node.headerFields = (number) => ({ logsBloom: number === hidden ? bloomOfEvent : otherBloom });
    await scan();
    note(hidden);
    note(shown);
    // Only a query that reaches the last block meets a backend that is up to date.
    balance(board, ({ toBlock }) => (toBlock < shown ? lag : 0), { span: 4 });
    assert.deepEqual(await scan(), expected);
  });
}

test("a backend that lags cannot confirm a reply that was cut short", async (t) => {
  const board = await startBoard(t);
  const { node, proxy, note, expected, scan } = board;
  await scan();
  note(15);
  note(20, 5);
  node.head = 22;
  proxy.onCall("eth_getLogs", async (call, forward) => ({
    result: (await forward()).result.slice(0, 3),
  }));
  // The first reply is up to date, and the two queries that check it are not.
  const lags = [0, 10, 10];
  balance(board, () => lags.shift() ?? 0);
  assert.deepEqual(await scan(), expected);
});

test("a log that a bloom reveals does not hide an earlier one in a busy block", async (t) => {
  const board = await startBoard(t);
  const { node, note, expected, scan } = board;
  const blooms = { 8: FULL_BLOOM, 10: bloomOf(noteLog(2)) };
  node.headerFields = (number) => ({ logsBloom: blooms[number] ?? EMPTY_BLOOM });
  note(8);
  note(10);
  let lag = 5;
  balance(board, () => lag);
  assert.deepEqual(await scan(), []);
  lag = 0;
  assert.deepEqual(await scan(), expected);
});

test("a child that was created just before the start is not missed", async (t) => {
  const channel = await startChannel(t);
  const board = await startBoard(t, { env: { ...channel.env, PROFILE: NURSERY } });
  board.node.emit(9, [spoke(1, 1), planted(1)]);
  let lag = 5;
  balance(board, () => lag);
  await board.app.succeed("accept");
  await board.scan();
  lag = 0;
  board.node.emit(11, [spoke(1, 2)]);
  await board.scan();
  assert.deepEqual(channel.texts, ["Spoke 2"]);
});

test("a limit on addresses that a new child meets is not taken for one on ranges", async (t) => {
  const board = await startBoard(t, { env: { PROFILE: NURSERY } });
  const { node, proxy, scan } = board;
  await scan();
  balance(board, () => 0, { addresses: 4 });
  node.emit(node.head + 30, [1, 2, 3, 4].map(planted));
  const before = proxy.callsOf("eth_getLogs").length;
  assert.equal((await scan()).length, 4);
  const ends = proxy.callsOf("eth_getLogs").map(({ params }) => Number(params[0].toBlock));
  assert.ok(Math.min(...ends.slice(before)) >= node.head - 1, `${ends}`);
});

for (const [name, limits, lagMax] of [
  ["no limits", {}, 200],
  ["10 blocks a query", { span: 10 }, 30],
  ["4 addresses a query", { addresses: 4 }, 30],
  ["4 addresses a query, or none", { addresses: 4, byTopic: true }, 200],
]) {
  test(`backends that lag at random lose and double nothing: ${name}`, async (t) => {
    const board = await startBoard(t, { env: { PROFILE: NURSERY } });
    const { node, app } = board;
    const random = seededRandom();
    let chance = 0.4;
    balance(board, () => (random.chance(chance) ? random.int(1, lagMax) : 0), limits);
    const [texts, expected] = [[], []];
    const read = async () => {
      const run = await app.run("relay once --json");
      assert.ok([EXIT.DONE, EXIT.FAULT].includes(run.status), `${run}`);
      texts.push(...textsOf(run));
    };
    for (let children = 0; expected.length < 60;) {
      const [block, id] = [node.head + random.pick([1, 1, 2, 7, 25]), expected.length];
      const isBirth = children === 0 || random.chance(0.2);
      const child = isBirth ? children++ : random.int(0, children - 1);
      node.emit(block, [spoke(child, id), ...(isBirth ? [planted(child)] : [])]);
      expected.push(`Spoke ${id}`, ...(isBirth ? [`Planted ${child}`] : []));
      node.head += random.int(0, 3);
      if (random.chance(0.4)) await read();
    }
    chance = 0;
    await read();
    assert.deepEqual(texts, expected, `seed ${random.seed}`);
  });
}
