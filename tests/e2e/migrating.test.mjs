// The recipes of docs/migrating.md that no built-in profile covers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { encodeFunctionData, toHex } from "viem";
import { parse } from "yaml";
import { startApi } from "../support/api.mjs";
import { compileChainlinkUpkeeps } from "../support/chainlink.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { startMonitored } from "../support/monitor.mjs";
import { projectPath } from "../support/paths.mjs";
import { compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { startWorld } from "../support/world.mjs";

const { Toll } = compileFile("tests/contracts/Toll.sol");

/** The YAML under a heading of the guide. */
function recipe(heading) {
  const section = readFileSync(projectPath("docs/migrating.md"), "utf8").split(`# ${heading}\n`)[1];
  return parse(section.match(/```yaml\n([^]*?)```/)[1].replaceAll("vault", "job"));
}

test("StreamsLookupUpkeep gets its reports, and only when it asks for them", async (t) => {
  const [feed, report] = [toHex(7, { size: 32 }), "0xc0ffee"];
  const api = await startApi(t, JSON.stringify({ reports: [report] }));
  const env = { PROFILE: projectPath("examples/streams-lookup.yaml"), STREAMS_URL: api.url };
  const options = { args: [1000, 5, false, false, false], env, accept: false };
  const { StreamsLookupUpkeep } = compileChainlinkUpkeeps();
  const { anvil, app, job, once } = await startWorld(t, StreamsLookupUpkeep, {}, options);
  const manifest = { target: job.address, feeds: [feed], extraData: "0x01" };
  app.write("manifest.json", { chainId: anvil.chainId, ...manifest });
  await app.succeed("accept");
  await once();
  const [{ args }] = await job.events("MercuryPerformEvent");
  assert.deepEqual([args.v0, args.ed], [report, "0x01"]);
  assert.deepEqual(JSON.parse(api.requests.at(-1).body), { feeds: [feed] });

  const asked = api.requests.length;
  await once();
  assert.equal(api.requests.length, asked);
  await anvil.mine(5);
  const keeper = await startKeeper({ anvil, app });
  await keeper.waitFor({ type: "attempt" });
  await keeper.kill();
  await (await startKeeper({ anvil, app })).step(2);
  await assertMined(anvil, ["call", "call"]);
});

test("an application's queue of calls is sent once each, through a kill", async (t) => {
  const api = await startApi(t, '{"id": 0}');
  const options = { env: { QUEUE_URL: api.url } };
  const world = await startWorld(t, Toll, recipe("Calls from your application"), options);
  const { anvil, app } = world;
  const queue = [5n, 5n, 6n].map((price, i) => ({
    id: i + 1,
    callData: encodeFunctionData({ abi: Toll.abi, functionName: "setPrice", args: [price] }),
  }));
  api.answer = async () => {
    const { lines } = await app.succeed("export transactions --json");
    const mined = lines.filter(({ outcome }) => ["success", "reverted"].includes(outcome));
    const ids = mined.map(({ inputs }) => Number(JSON.parse(inputs)["next().id"]));
    return JSON.stringify(queue.find(({ id }) => !ids.includes(id)) ?? { id: 0 });
  };
  const first = await startKeeper(world);
  await first.waitFor({ type: "attempt" });
  await first.kill();
  const keeper = await startKeeper(world);
  await until(async () => (await keeper.step()) && (await world.job.read("price")) === 6n);
  await until(async () => /is false/.test((await keeper.step()).actions[0].reason));
  const mined = await assertMined(anvil, ["call", "call", "call"]);
  assert.deepEqual(
    mined.map(({ input }) => input),
    queue.map(({ callData }) => callData),
  );
});

test("a call that logs nothing raises an alert by what it changes", async (t) => {
  const { app, job } = await startWorld(t, Toll, recipe("Monitors on function calls"));
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(200);
  assert.deepEqual((await job.send("setFee", [9])).logs, []);
  await keeper.waitForText(/The fee is now 9/);
});
