// Contracts that a factory creates.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startAnvil } from "../support/anvil.mjs";
import { BOARD, startBoard, startChannel, textsOf } from "../support/board.mjs";
import { Contract, deploy } from "../support/contract.mjs";
import { createWorkspace, EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { DROP, httpReply, rpcError } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";
import { eventEncoder, toAddress, toWord } from "../support/scripted-node.mjs";
import { compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";

const PROFILE = projectPath("tests/profiles/nursery.yaml");
const encodePlanted = eventEncoder("event Planted(address indexed child, uint256 id)");
const encodeSpoke = eventEncoder("event Spoke(uint256 id)");

const sprout = (number) => toAddress(0x5000 + number);
const planted = (number, by = BOARD) => encodePlanted(by, sprout(number), BigInt(number));
const spoke = (number, id) => encodeSpoke(sprout(number), BigInt(id));

test("a child is heard from its constructor on, also after a kill", async (t) => {
  const anvil = await startAnvil(t);
  const { Nursery, Sprout } = compileFile("tests/contracts/Nursery.sol");
  const nursery = await deploy(anvil, Nursery);
  const app = createWorkspace(t, {
    files: { "manifest.json": { chainId: anvil.chainId, deployBlock: 1, board: nursery.address } },
    env: { RPC_URL: anvil.url, DEPLOYMENT: "manifest.json", PROFILE, FINALITY: "0", POLL_MS: "20" },
  });
  const first = app.start("relay run --json");
  const { logs } = await nursery.send("plant", [1]);
  await first.waitFor({ text: "Planted 1" });
  await first.kill();
  await deploy(anvil, Sprout, [99]);
  await new Contract(anvil, Sprout.abi, logs[0].address).send("speak", [2]);
  const second = await app.succeed("relay once --json");
  assert.deepEqual([...textsOf(first), ...textsOf(second)], ["Spoke 1", "Planted 1", "Spoke 2"]);
});

test("children of children are followed, each from its creating transaction", async (t) => {
  const { node, scan } = await startBoard(t, { env: { PROFILE } });
  node.emit(3, [spoke(1, 0)]);
  node.emit(4, [spoke(1, 0)]);
  node.emit(4, [spoke(2, 1), planted(2, sprout(1)), spoke(1, 2), planted(1)]);
  node.emit(5, [planted(1), spoke(2, 3)]);
  assert.deepEqual(await scan(), ["Spoke 1", "Spoke 2", "Planted 1", "Planted 1", "Spoke 3"]);
});

test("a child whose creation is reorged away is forgotten until it is created again", async (t) => {
  const { node, scan } = await startBoard(t, { env: { PROFILE, FINALITY: "0" } });
  const creation = [[spoke(1, 1), planted(1)], { hash: toWord(1) }];
  node.emit(8, ...creation);
  assert.deepEqual(await scan(), ["Spoke 1", "Planted 1"]);
  node.reorg(7);
  node.emit(11, [spoke(1, 0)]);
  assert.deepEqual(await scan(), []);
  node.emit(12, ...creation);
  node.emit(13, [spoke(1, 2)]);
  assert.deepEqual(await scan(), ["Spoke 2"]);
});

test("children from before the start, or from before they were switched on, are found", async (t) => {
  const channel = await startChannel(t);
  const { node, app, scan } = await startBoard(t, { env: { PROFILE } });
  node.emit(3, [spoke(1, 1), planted(1)]);
  assert.deepEqual(await scan({ SPROUTS: "false" }), ["Planted 1"]);
  await app.succeed("accept");
  await scan(channel.env);
  node.emit(11, [spoke(1, 2)]);
  assert.deepEqual(await scan(), ["Spoke 2"]);
  await scan(channel.env);
  assert.deepEqual(channel.texts, ["Spoke 2"]);
});

test("the search for earlier children asks for creations alone", async (t) => {
  const { node, proxy, app } = await startBoard(t, { env: { PROFILE } });
  node.emit(3, [spoke(1, 1), planted(1)]);
  node.emit(4, [spoke(2, 2), planted(2, sprout(1)), planted(1)]);
  node.emit(2000, [spoke(2, 3)]);
  assert.deepEqual(textsOf(await app.succeed("relay once --json --from-block 2000")), ["Spoke 3"]);
  const queries = proxy.callsOf("eth_getLogs").map(({ params: [query] }) => query);
  const topics = queries
    .filter(({ fromBlock }) => fromBlock < 1000)
    .flatMap(({ topics }) => topics[0]);
  assert.deepEqual([...new Set(topics)], [planted(1).topics[0]]);
});

test("a provider with every fault at once changes nothing that is announced", async (t) => {
  const { node, proxy, app } = await startBoard(t, { env: { PROFILE } });
  const random = seededRandom();
  const expected = [];
  for (
    let block = 1, children = 0;
    expected.length < 250;
    block += random.pick([0, 1, 1, 40, 900])
  ) {
    const id = expected.length;
    if (children === 0 || random.chance(0.05)) {
      node.emit(block, [spoke(children, id), planted(children)]);
      expected.push(`Spoke ${id}`, `Planted ${children++}`);
    } else {
      node.emit(block, [spoke(random.int(0, children - 1), id)]);
      expected.push(`Spoke ${id}`);
    }
  }
  const [span, cap] = [random.int(300, 3000), random.int(3, 20)];
  proxy.onRequest(() => (random.chance(0.03) ? random.pick([DROP, httpReply(502)]) : undefined));
  proxy.onCall("eth_getLogs", async ({ params: [query] }, forward) => {
    if (query.toBlock - query.fromBlock >= span) return rpcError("block range is too wide");
    if (random.chance(0.03)) return rpcError("internal error", -32603);
    await sleep(random.int(0, 3));
    return { result: (await forward()).result.slice(0, cap).reverse() };
  });
  const texts = [];
  await until(async () => {
    const run = await app.run("relay once --json");
    texts.push(...textsOf(run));
    assert.ok([EXIT.DONE, EXIT.FAULT].includes(run.status), `${run}`);
    return run.status === EXIT.DONE;
  });
  assert.deepEqual(texts, expected, `seed ${random.seed}`);
});

test("thousands of children, with a provider that takes few addresses, and needs some", async (t) => {
  const { node, proxy, scan } = await startBoard(t, { env: { PROFILE } });
  const expected = [];
  for (let round = 0; round < 6; round++) {
    const numbers = Array.from({ length: 500 }, (_, i) => 500 * round + i);
    const block = 1 + 25_000 * round;
    node.emit(
      block,
      numbers.flatMap((number) => [spoke(number, number), planted(number)]),
    );
    expected.push(...numbers.flatMap((number) => [`Spoke ${number}`, `Planted ${number}`]));
    node.emit(block + 12_000, [spoke(499 * round, 1), spoke(round, 2)]);
    expected.push("Spoke 1", "Spoke 2");
  }
  proxy.onCall("eth_getLogs", ({ params: [query] }) => {
    if (!query.address) return rpcError("Please specify an address in your request");
    if (query.address.length > 300)
      return rpcError("exceed max addresses or topics per search position");
  });
  assert.deepEqual(await scan(), expected);
  node.emit(node.head + 1, [spoke(2999, 3)]);
  assert.deepEqual(await scan(), ["Spoke 3"]);
});

/** 3,000 children, created over 300,000 blocks. Gives the texts to expect. */
function plantMany(node, strangersPerRound) {
  const expected = [];
  for (let round = 0; round < 30; round++) {
    const block = 1 + 10_000 * round;
    const numbers = Array.from({ length: 100 }, (_, i) => 100 * round + i);
    node.emit(block, [spoke(numbers[0], 0)]); // Before its creation.
    node.emit(
      block + 1,
      numbers.flatMap((number) => [spoke(number, number), planted(number)]),
    );
    node.emit(block + 2, [spoke(round, 1), spoke(9999, 0), planted(9998, sprout(9999))]);
    expected.push(
      ...numbers.flatMap((number) => [`Spoke ${number}`, `Planted ${number}`]),
      "Spoke 1",
    );
    const chatter = Array(strangersPerRound / 100).fill(spoke(9998, 0));
    for (let i = 1; i <= 100 && chatter.length > 0; i++) node.emit(block + 99 * i, chatter);
  }
  return expected;
}

test("thousands of children are asked for by topic, and strangers are not heard", async (t) => {
  const { node, proxy, scan } = await startBoard(t, { env: { PROFILE } });
  const expected = plantMany(node, 0);
  assert.deepEqual(await scan(), expected);
  const queries = proxy.callsOf("eth_getLogs").length;
  assert.ok(queries < 100, `${queries} queries`);
});

test("children are asked for by address where strangers drown them out", async (t) => {
  const { node, proxy, scan } = await startBoard(t, { env: { PROFILE } });
  const expected = plantMany(node, 10_000);
  let logs = 0;
  proxy.onCall("eth_getLogs", async ({ params: [query] }, forward) => {
    if (query.toBlock - query.fromBlock >= 10_000) return rpcError("block range is too wide");
    const { result } = await forward();
    logs += result.length;
  });
  assert.deepEqual(await scan(), expected);
  assert.ok(logs < 100_000, `${logs} logs were fetched, and strangers have 300,000`);
});
