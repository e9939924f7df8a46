// Dry runs at past blocks, on real clients.
import assert from "node:assert/strict";
import { parseEther } from "viem";
import { EXIT } from "../support/keepwatch.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

scenario("a past block and a replay show work that has been done since", async (t, client) => {
  const { node, app } = await client.startJob({ due: 1, bounty: parseEther("0.01") });
  const block = await node.blockNumber();
  await app.succeed("keeper once");
  const past = await app.succeed(`keeper once --json --block ${block}`);
  assert.equal(past.find({ type: "decision" }).status, "would_send");
  const replay = await app.succeed(`keeper replay --json ${block}..${await node.blockNumber()}`);
  assert.deepEqual(
    replay.filter({ type: "change" }).map(({ state }) => state),
    ["due", "waiting"],
  );
  assert.equal(replay.find({ type: "total" }).bounty, String(parseEther("0.01")));
});

scenario(
  "a block whose state is gone is refused by name",
  async (t, client) => {
    const { node, app } = await client.startJob({ due: 1 });
    const block = await node.blockNumber();
    for (let i = 0; i < 140; i++) await node.mine();
    (await app.run(`keeper once --block ${block}`)).expect(EXIT.USAGE, /no longer keeps the state/);
  },
  onlyGeth("it keeps every state"),
);
