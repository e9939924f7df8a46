// examples/pyth.yaml on Pyth's own MockPyth, fed by a stand-in for Hermes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { keccak256, toHex } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startApi } from "../support/api.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { projectPath } from "../support/paths.mjs";
import { seededRandom } from "../support/random.mjs";
import { compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { passTime, startWorld } from "../support/world.mjs";

const { MockPyth } = compileFile("@pythnetwork/pyth-sdk-solidity/MockPyth.sol");
const FEEDS = ["BTC", "ETH"].map((name) => keccak256(toHex(name)));
const FEE = 1000n;
const KEY = "hermes-key-4711";

test("the example updates a price that has moved or grown old, once, with kills", async (t) => {
  const quotes = new Map();
  const hermes = await startApi(t, ({ path, headers }, response) => {
    const quote = quotes.get(new URL(path, "http://127.0.0.1").searchParams.get("ids[]"));
    if (quote && headers.authorization === `Bearer ${KEY}`) return quote;
    response.writeHead(401).end();
  });
  const env = {
    PROFILE: projectPath("examples/pyth.yaml"),
    HERMES_URL: hermes.url,
    HERMES_KEY: KEY,
    MAX_VALUE_ETH: "0.001",
  };
  const world = await startWorld(t, MockPyth, {}, { args: [60, FEE], env, accept: false });
  const { anvil, app, job } = world;
  app.write("manifest.json", { chainId: anvil.chainId, pyth: job.address, feeds: FEEDS });

  let time = 0;
  const publish = async (id, price) => {
    time = Math.max(time + 1, Number((await anvil.block()).timestamp));
    const data = await job.read("createPriceFeedUpdateData", [id, price, 1, -8, price, 1, time, 0]);
    const parsed = [
      { id: id.slice(2), price: { price: `${price}`, conf: "1", expo: -8, publish_time: time } },
    ];
    quotes.set(id, JSON.stringify({ binary: { encoding: "hex", data: [data.slice(2)] }, parsed }));
  };
  for (const id of FEEDS) await publish(id, 100_000n);
  assert.match((await app.succeed("accept")).stdout, /apis of update.*latest\(0x/);

  const random = seededRandom();
  let keeper = await startKeeper(world);
  const restart = async () => {
    await keeper.kill();
    keeper = await startKeeper(world);
  };
  const expected = [];
  const expectUpdate = async (id, price) => {
    expected.push([id, price]);
    if (random.chance(0.3)) await restart();
    await until(async () => {
      const isSent = (await anvil.pooled(accounts.keeper.address)).length > 0;
      return isSent || void (await keeper.step());
    });
    if (expected.length % 2) await restart();
    await keeper.step();
  };
  const [btc, eth] = FEEDS;
  await expectUpdate(btc, 100_000n);
  await expectUpdate(eth, 100_000n);

  await publish(btc, 100_499n);
  await publish(eth, 99_500n);
  await expectUpdate(eth, 99_500n);
  await publish(btc, 100_500n);
  await expectUpdate(btc, 100_500n);

  // Both are old now, but only one has a newer price.
  await passTime(anvil, 3600);
  await publish(eth, 99_501n);
  await expectUpdate(eth, 99_501n);
  await keeper.stop();
  await app.succeed("keeper once");

  assert.deepEqual(await anvil.pooled(accounts.keeper.address), []);
  const updates = (await job.events("PriceFeedUpdate")).map(({ args }) => [args.id, args.price]);
  assert.deepEqual(updates.slice(0, 2).sort(), expected.slice(0, 2).sort());
  assert.deepEqual(updates.slice(2), expected.slice(2));
  await assertMined(anvil, Array(expected.length).fill("call"));
  assert.equal(await anvil.balance(job.address), FEE * BigInt(expected.length));
});
