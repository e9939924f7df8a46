// When the relay may publish, where it starts, and how it runs on.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { BOARD, noteLog, startBoard, startChannel, textsOf } from "../support/board.mjs";
import { deployCubit } from "../support/cubit.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { createWorkspace, EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { startMonitored } from "../support/monitor.mjs";
import { httpReply } from "../support/proxy.mjs";
import { RpcFailure, toAddress, toWord } from "../support/scripted-node.mjs";
import { until } from "../support/until.mjs";

const [FIRST, SECOND] = [toAddress(0xaaa), toAddress(0xbbb)];

test("publishing needs both settings and an acceptance, and has a state of its own", async (t) => {
  const channel = await startChannel(t);
  const { app, note, scan } = await startBoard(t, { env: channel.env });
  note(5);
  const dry = await app.run("relay once --json", { RELAY_PUBLISH: undefined });
  dry.expect(EXIT.DONE, /needs RELAY_PUBLISH=true/);
  assert.match(dry.find({ type: "post" }).destinations.webhook, /Note 1/);
  (await app.run("relay once", { DRY_RUN: undefined })).expect(EXIT.DONE, /needs DRY_RUN=false/);
  (await app.run("relay once", { PUBLISH_TO: undefined })).expect(EXIT.USAGE, /PUBLISH_TO/);
  (await app.run("relay once --from-block 1")).expect(EXIT.OPERATOR, /keepwatch accept/);
  assert.deepEqual(channel.texts, []);

  await app.succeed("accept");
  await app.succeed("relay once --from-block 1");
  assert.deepEqual(channel.texts, ["Note 1"]);
  assert.deepEqual(await scan(), []);
});

test("a first start publishes no history, and downtime skips nothing", async (t) => {
  const channel = await startChannel(t);
  const { node, app, note, scan } = await startBoard(t, { env: channel.env });
  note(5);
  note(10);
  await app.succeed("accept");
  assert.deepEqual(await scan(), []);
  note(11);
  note(30_000);
  node.head = 60_000;
  (await app.run("relay once --from-block 1")).expect(EXIT.DONE, /--from-block is ignored/);
  assert.deepEqual(channel.texts, ["Note 3", "Note 4"]);
});

test("--from-block takes a block number, which may lie ahead", async (t) => {
  const { app, note } = await startBoard(t);
  for (const wrong of ["-1", "1.5", "latest", "99999999999999999999"]) {
    (await app.run(`relay once --from-block ${wrong}`)).expect(EXIT.USAGE, /block number/);
  }
  note(5);
  note(6);
  assert.deepEqual(textsOf(await app.succeed("relay once --json --from-block 6")), ["Note 2"]);

  const later = { STATE_DIR: `${app.stateDir}2` };
  assert.match((await app.succeed("relay once --from-block 20", later)).stdout, /Waiting/);
  note(19);
  note(20);
  assert.deepEqual(textsOf(await app.succeed("relay once --json", later)), ["Note 4"]);
});

test("a running relay picks up an acceptance, and outlives its node", async (t) => {
  const channel = await startChannel(t);
  const { proxy, app, note, expected } = await startBoard(t, { env: channel.env });
  const run = app.start("relay run --json");
  await run.waitForText(/not accepted/);
  note(11);
  await app.succeed("accept");
  await until(() => channel.texts.length === 1);

  proxy.onRequest(() => httpReply(503));
  note(12);
  await run.waitForText(/503/);
  proxy.heal();
  await until(() => channel.texts.length === 2);
  (await run.stop()).expect(EXIT.DONE);
  assert.deepEqual(channel.texts, expected);
});

test("a second relay exits 4, and a killed one leaves nothing to clean up", async (t) => {
  const { app, note, scan } = await startBoard(t, { env: ON_SQLITE });
  note(5);
  const first = app.start("relay run --json");
  await first.waitFor({ type: "post" });
  (await app.run("relay once")).expect(EXIT.LOCKED, new RegExp(`${first.pid}`));
  (await app.run("relay run")).expect(EXIT.LOCKED);
  await first.kill();
  note(11);
  assert.deepEqual(await scan(), ["Note 2"]);
});

test("a profile that announces nothing, or a node of another chain, is refused", async (t) => {
  const { node, app } = await startBoard(t);
  const mute = readFileSync(app.env.PROFILE, "utf8").split("announce:")[0];
  const PROFILE = app.write("mute.yaml", mute);
  (await app.run("relay run", { PROFILE })).expect(EXIT.USAGE, /no `announce` entry/);
  node.chainId = 5;
  (await app.run("relay once")).expect(EXIT.USAGE, /31337/);
  (await app.run("relay run")).expect(EXIT.USAGE, /31337/);
});

test("a new lens, even a wrong one, is noted, and publishing goes on without an acceptance", async (t) => {
  const [anvil, channel] = await Promise.all([startAnvil(t), startChannel(t)]);
  const cubit = await deployCubit(anvil);
  const app = createWorkspace(t, {
    manifest: cubit.manifest,
    env: {
      RPC_URL: anvil.url,
      PROFILE: "cubit-bounty",
      ...channel.env,
    },
  });
  await app.succeed("accept");
  await anvil.finalize();
  await app.succeed("relay once");
  await cubit.replaceLens();
  await cubit.buy("1");
  await cubit.sell(30);
  await cubit.hook.send("raiseFloor");
  await anvil.finalize();
  const run = (await app.run("relay once --json")).expect(EXIT.DONE, /revision moved from 0 to 1/);
  assert.ok(run.find({ type: "post", event: "FloorRaised" }));
  assert.deepEqual(channel.texts, textsOf(run));

  await cubit.registry.send("setLens", [FIRST], { from: cubit.manifest.teamAddress });
  await anvil.finalize();
  const wrong = await app.run("relay once --json");
  wrong.expect(EXIT.DONE, /moved from 1 to 2, and the relay goes on although .*lens/);
  const service = await startMonitored(app, "relay");
  await service.untilHealth(503, /lens/);
  await cubit.replaceLens();
  await anvil.finalize();
  await service.waitForText(/revision moved from 1 to 3/);
  await service.untilHealth(200);
});

/** A board that its registry names: `FIRST` before block 15, then `SECOND`. */
async function startMovingBoard(t, env) {
  const board = await startBoard(t, { env });
  board.node.view = ({ to }, block) =>
    to === BOARD ? toWord(BigInt(block < 15 ? FIRST : SECOND)) : "0x";
  board.app.env.PROFILE = board.app.write(
    "moving.yaml",
    `name: moving
core: registry
contracts:
  registry: { address: manifest.board, abi: ["function board() view returns (address)"] }
  board: { address: registry.board(), abi: ["event Noted(uint256 indexed id, uint256 amount)"] }
announce:
  - { event: board.Noted, text: "Note {id}" }
`,
  );
  return board;
}

test("a replaced contract needs an acceptance, and its last events are not lost", async (t) => {
  const channel = await startChannel(t);
  const { node, app, scan } = await startMovingBoard(t, channel.env);
  await app.succeed("accept");
  await scan();
  node.emit(12, [noteLog(1, FIRST)]);
  node.emit(16, [noteLog(2, SECOND)]);
  (await app.run("relay once")).expect(EXIT.OPERATOR, /has been replaced/);
  await app.succeed("accept");
  await scan();
  node.emit(17, [noteLog(3, FIRST), noteLog(4, SECOND)]);
  await scan();
  assert.deepEqual(channel.texts, ["Note 1", "Note 2", "Note 4"]);
});

test("a running relay follows a replaced contract at once, also without a revision", async (t) => {
  const { node, app } = await startMovingBoard(t);
  node.emit(12, [noteLog(1, FIRST)]);
  const run = app.start("relay run --json");
  await run.waitFor({ type: "post", text: "Note 1" });
  node.emit(16, [noteLog(2, SECOND)]);
  await run.waitFor({ type: "post", text: "Note 2" });
});

test("a node without the final block's state serves, also while a contract is replaced", async (t) => {
  const { node, scan } = await startMovingBoard(t);
  const { view } = node;
  node.finalityLag = 5;
  node.view = (call, block) => {
    if (block < node.head - 2) throw new RpcFailure("historical state 5b1e is not available");
    return view(call, block);
  };
  node.emit(3, [noteLog(1, FIRST)]);
  assert.deepEqual(await scan(), ["Note 1"]);
  node.emit(14, [noteLog(2, FIRST)]);
  node.emit(16, [noteLog(3, SECOND)]);
  assert.deepEqual(await scan(), []);
  node.emit(22, [noteLog(4, FIRST), noteLog(5, SECOND)]);
  assert.deepEqual(await scan(), ["Note 2", "Note 3"]);
  node.head = 27;
  assert.deepEqual(await scan(), ["Note 5"]);
});

test("a block is announced when it becomes final without a new head", async (t) => {
  const { node, app, note } = await startBoard(t);
  node.finalityLag = 1;
  note(9);
  note(10);
  const run = app.start("relay run --json");
  await run.waitFor({ type: "post", block: 9 });
  await sleep(100); // Lets the head that is news at a start go by.
  node.finalityLag = 0;
  await run.waitFor({ type: "post", block: 10 });
});
