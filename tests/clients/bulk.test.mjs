// Views in bulk, and in the next block, on clients that take, refuse or ignore overrides.
import assert from "node:assert/strict";
import { deploy } from "../support/contract.mjs";
import { seededRandom } from "../support/random.mjs";
import { checkBulkAnswers, startReader, view, Views } from "../support/views.mjs";
import { scenario } from "./scenario.mjs";

scenario("hostile views get the answers of single calls", async (t, client) => {
  const node = await client.start(t);
  const size = client.name === "ethereumjs" ? 20 : 150;
  const costs = await checkBulkAnswers(t, node, seededRandom(), { passes: 2, size });
  t.diagnostic(`calls for ${size} views: ${costs}`);
});

scenario("views see the block that the reader says they see", async (t, client) => {
  const node = await client.start(t);
  const contract = await deploy(node, Views);
  const pass = startReader(t, [node.url]);
  const head = await node.block();
  const views = [0, 1, 2, 3, 4].map((id) => view(contract, "clock", id));
  const seen = async (keys) => {
    const { time, answers } = await pass({ views, lead: 12, ...keys });
    const words = answers[0].slice("ok 0x".length).match(/.{64}/g);
    return [time, ...words.map((word) => parseInt(word, 16))];
  };
  const [said, time, number, baseFee] = await seen({ price: 9e9, baseFee: 7e9 });
  const looksAhead = client.name === "geth";
  assert.equal(said, Number(head.timestamp) + (looksAhead ? 12 : 0));
  assert.deepEqual([time, number], [said, Number(head.number) + looksAhead]);
  if (looksAhead) assert.equal(baseFee, 7e9);
  if (client.name === "hardhat") {
    assert.equal((await seen({ pending: true }))[2], Number(head.number) + 1);
  }
});
