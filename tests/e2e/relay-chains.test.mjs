// The relay on chains with rules of their own, as a scripted node imitates them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { encodeEventTopics, parseAbi } from "viem";
import { toQuantity } from "../support/anvil.mjs";
import { BOARD, postsOf, startBoard, startChannel } from "../support/board.mjs";
import { serve } from "../support/http.mjs";
import { RpcFailure, toWord } from "../support/scripted-node.mjs";

const profileOf = (event, text) => `
name: board
core: board
contracts:
  board: { address: manifest.board, abi: ["event ${event}"] }
announce:
  - { event: board.${event.split("(")[0]}, text: "${text}" }
`;

test("zkSync's system logs, which have no transaction, get keys of their own", async (t) => {
  const ids = [];
  const receiver = await serve(t, (request, response) => {
    ids.push(request.headers["webhook-id"]);
    response.end();
  });
  const channel = await startChannel(t);
  const { node, app, note, scan } = await startBoard(t, {
    env: { ...channel.env, WEBHOOK_URL: receiver.url, FINALITY: "0" },
  });
  await app.succeed("accept");
  await scan();
  const system = { hash: toWord(0) };
  note(11, 1, system);
  const [ordinary] = note(11);
  note(11, 1, system);
  note(12, 1, system);
  const keys = postsOf(await app.succeed("relay once --json")).map((post) => post.key);
  const [first, second] = [node.blockHash(11), node.blockHash(12)];
  assert.deepEqual(keys, [`${first}:0`, ordinary, `${first}:2`, `${second}:0`]);
  assert.deepEqual(ids, keys);

  // After a reorg, the system log of another block is not taken for a withdrawn one.
  node.reorg(12);
  note(13, 1, system);
  await scan();
  assert.deepEqual(ids, [...keys, `${node.blockHash(13)}:0`]);
});

/** Lotus refuses an empty height; its older versions answer with the block before. */
function skipRounds(node, nulls, refuses) {
  const before = (number) => (nulls.has(number) ? before(number - 1) : number);
  const header = node.eth_getBlockByNumber.bind(node);
  node.methods.eth_getBlockByNumber = (tag) => {
    const number = node.blockNumber(tag);
    if (refuses && nulls.has(number) && tag.startsWith("0x"))
      throw new RpcFailure(`requested epoch was a null round (${number})`, 12);
    const block = header(before(number));
    return block && { ...block, parentHash: node.blockHash(before(block.number - 1)) };
  };
}

for (const refuses of [true, false]) {
  test(`Filecoin's null rounds are passed, ${refuses ? "refused" : "filled"}`, async (t) => {
    const { node, note, expected, scan } = await startBoard(t, { env: { FINALITY: "2" } });
    // They meet the first block, the final one, the one after the cursor and both ends of a range.
    skipRounds(node, new Set([1, 8, 9, 13, 14, 15, 10_000, 10_001, 10_002, 10_003]), refuses);
    const texts = [];
    for (const head of [10, 12, 16, 17, 20, 30_000]) {
      note(head);
      texts.push(...(await scan()));
    }
    texts.push(...(await scan({ FINALITY: "0" })));
    assert.deepEqual(texts, expected);
    node.reorg(29_999);
    note(30_001);
    assert.deepEqual(await scan({ FINALITY: "0" }), expected.slice(-1));
  });

  test(`a backfill's ranges may end in null rounds, ${refuses ? "refused" : "filled"}`, async (t) => {
    const { node, note, expected, scan } = await startBoard(t, { head: 40_000 });
    skipRounds(node, new Set([1, 9999, 10_000, 10_001, 10_002]), refuses);
    for (const block of [2, 9998, 10_003]) note(block);
    assert.deepEqual(await scan(), expected);
  });
}

test("blocks from hardhat_mine name no parent, and a reorg is still noticed", async (t) => {
  const { node, app, note, expected, scan } = await startBoard(t, { env: { FINALITY: "0" } });
  node.headerFields = (number) => (number > 10 ? { parentHash: toWord(0) } : {});
  const texts = [];
  for (const block of [10, 11, 12, 50_412]) {
    note(block);
    texts.push(...(await scan()));
  }
  assert.deepEqual(texts, expected);
  node.reorg(50_412);
  node.head++;
  assert.equal((await app.succeed("relay once --json")).find({ type: "rewind" }).withdrawn, 1);
});

test("on Arbitrum, block.number is Ethereum's and block.height the chain's own", async (t) => {
  const { node, app, note, scan } = await startBoard(t, { env: { PROFILE: "profile.yaml" } });
  const event = "Noted(uint256 indexed id, uint256 amount)";
  app.write("profile.yaml", profileOf(event, "{block.number} {block.height}"));
  const deployOn = (chainId, more) => {
    node.chainId = chainId;
    app.write("manifest.json", JSON.stringify({ chainId, board: BOARD, ...more }));
    return scan();
  };
  node.headerFields = (number) => ({ l1BlockNumber: toQuantity(7000 + number) });
  note(5);
  assert.deepEqual(await deployOn(42161), ["7005 5"]);
  assert.deepEqual(await deployOn(987654321), ["7005 5"]);
  assert.deepEqual(await deployOn(1), ["5 5"]);
  assert.deepEqual(await deployOn(421614, { keepwatchChain: { blockNumber: "own" } }), ["5 5"]);
});

test("an event whose bytes an old compiler left unpadded is announced", async (t) => {
  const { node, app, scan } = await startBoard(t, { env: { PROFILE: "profile.yaml" } });
  const event = "Request(uint256 id, bytes data)";
  app.write("profile.yaml", profileOf(event, "{id} {data}"));
  const topics = encodeEventTopics({ abi: parseAbi([`event ${event}`]) });
  const data = `0x${[7, 64, 4].map((word) => toWord(word).slice(2)).join("")}deadbeef`;
  node.emit(5, [{ address: BOARD, topics, data }]);
  assert.deepEqual(await scan(), ["7 0xdeadbeef"]);
});
