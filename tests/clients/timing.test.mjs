// Whether a timed job lands in its block depends on what the client lets a call see.
import assert from "node:assert/strict";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { rpcError } from "../support/proxy.mjs";
import { compile } from "../support/solc.mjs";
import { slots, startOnSlots, startTimed, WORK } from "../support/timed.mjs";
import { startWorld } from "../support/world.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

const SLOT = 12;

scenario("a timed job is never early, and on time with block overrides", async (t, client) => {
  const startNode = () => client.start();
  const world = await startTimed(t, [WORK], { startNode, chain: slots(SLOT) });
  const keeper = await startOnSlots(world, SLOT);
  const due = (await world.time()) + 3 * SLOT;
  await world.job.submit("schedule", [due, 0]);
  await keeper.slot(5);
  await assertMined(world.anvil, ["call"]);
  const [{ time }] = await world.runs("Worked");
  assert.equal(time - due, client.name === "geth" ? 0 : SLOT);
});

scenario(
  "a timed job runs although no block comes",
  async (t, client) => {
    const world = await startTimed(t, [WORK], { startNode: () => client.start() });
    await world.job.send("schedule", [(await world.time()) + 4, 0]);
    await world.app.start("keeper run --json").waitFor({ type: "receipt" });
    await assertMined(world.anvil, ["call"]);
  },
  { skip: { ethereumjs: "it has no pending block and no block overrides" } },
);

const { Hashed } = compile(`contract Hashed {
  uint public runs;
  bool public open;
  function start() external { open = true; }
  function check() external view returns (bool due, uint number, bytes32 hash) {
    if (open) return (true, block.number - 1, blockhash(block.number - 1));
  }
  function sample() external view returns (bool) { return open == (blockhash(block.number - 1) > 0); }
  function work(uint number, bytes32 hash) external {
    require(blockhash(number) == hash, "reorged");
    open = false;
    runs++;
  }
  function finish() external { open = false; runs++; }
}`);

const CHECKED = { when: "job.check().due", call: "job.work(job.check().number, job.check().hash)" };
for (const [name, action, simulates] of [
  ["a call that carries the last block's hash", CHECKED, true],
  ["such a call on a node without eth_simulateV1", CHECKED, false],
  ["a view that reads the last block's hash", { when: "job.sample()", call: "job.finish()" }, true],
]) {
  scenario(
    `${name} gets the real one`,
    async (t, client) => {
      const profile = { actions: [{ name: "work", ...action }] };
      const world = await startWorld(t, Hashed, profile, { startNode: () => client.start() });
      if (!simulates) world.proxy.onCall("eth_simulateV1", () => rpcError("no method", -32601));
      const keeper = await startKeeper(world);
      await keeper.step();
      await world.job.send("start");
      await keeper.catchUp();
      await keeper.step(2);
      await assertMined(world.anvil, ["call"]);
      assert.equal(await world.job.read("open"), false);
    },
    onlyGeth("it takes no block overrides"),
  );
}

scenario(
  "a job that a block number times lands in that block",
  async (t, client) => {
    const world = await startTimed(t, [WORK], { startNode: () => client.start() });
    const keeper = await startKeeper(world);
    const height = (await world.anvil.blockNumber()) + 4;
    await world.job.submit("schedule", [0, height]);
    await keeper.step(5);
    assert.equal((await world.runs("Worked"))[0].height, height);
  },
  onlyGeth("it takes no block overrides"),
);
