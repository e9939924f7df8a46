// Jobs from logs, on real nodes: their blooms, their queries by block hash, and a reorg.
import assert from "node:assert/strict";
import { startHinted } from "../support/hints.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { startWorld } from "../support/world.mjs";
import { scenario } from "./scenario.mjs";

const { Bell } = compileFile("tests/contracts/Bell.sol");
const PROFILE = {
  per_block: 10,
  sets: {
    club: { add: { event: "job.Joined", key: "id" }, remove: { event: "job.Left", key: "id" } },
  },
  actions: [
    { name: "answer", on: "job.Rang", call: "job.answer(id, 0x)" },
    {
      name: "greet",
      for_each: "club",
      when: "not job.isBusy()",
      every: "1d",
      call: "job.answer(item.id, 0x)",
    },
  ],
};

async function start(t, client) {
  const startNode = (_, options) => client.start(options);
  const world = await startWorld(t, Bell, PROFILE, { startNode, node: { finalityLag: 32 } });
  const answered = async () =>
    (await world.job.events("Answered")).map(({ args }) => Number(args.id));
  return { ...world, answered };
}

scenario("each log gets one call in the next block, also across kills", async (t, client) => {
  const world = await start(t, client);
  const { anvil: node, job, answered } = world;
  let keeper = await startKeeper(world);
  await job.send("ring", [1, 1]);
  await keeper.catchUp();
  await keeper.kill();
  await node.mine();
  assert.deepEqual(await answered(), [1]);
  await job.send("ring", [2, 2]);
  await (await startKeeper(world)).kill();
  keeper = await startKeeper(world);
  await keeper.step(4);
  assert.deepEqual(await answered(), [1, 2, 3]);
  await assertMined(node, ["call", "call", "call"]);
});

scenario(
  "a subscription's log is simulated in the pass's first request",
  async (t, client) => {
    const world = await start(t, client);
    const keeper = await startHinted(world);
    const requests = [];
    for (const id of [1, 2]) {
      await world.job.submit("ring", [id, 1]);
      requests.push(await keeper.race(1));
      await keeper.step();
    }
    assert.deepEqual(await world.answered(), [1, 2]);
    assert.equal(requests[1], 1);
  },
  { skip: { ethereumjs: "it has no subscriptions" } },
);

scenario("a set gets back the item whose removal a reorg takes away", async (t, client) => {
  const world = await start(t, client);
  const { anvil: node, job, app } = world;
  const items = async () => (await app.succeed("jobs greet --json")).filter({ type: "job" });
  await job.send("setBusy", [true]);
  await job.send("join", [1, 2, 1]);
  const keeper = await startKeeper(world);
  const fork = await node.checkpoint();
  await job.send("leave", [1]);
  await keeper.catchUp();
  assert.equal((await items()).length, 1);

  // The pool takes the removal back, so the keeper must look before the next block.
  await node.reorg(fork);
  await until(async () => (await items()).length === 2);
});
