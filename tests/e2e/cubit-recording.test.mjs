// The built-in cubit profile against what the published contracts really answered.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { formatEther, getAddress } from "viem";
import { postsOf, textsOf } from "../support/board.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { recordedView, recording, startRecordedApp } from "../support/recording.mjs";

const { fundings, lenses, manifest } = recording;
const FUNDING = /wall #(\d+) funded with ([\d.]+) ETH at ([\d.]+) ETH per token/;
const RULED_OUT = /floor|ris(e|ing)|rais|guarantee|burn|deflation|minimum|\de[-+]?\d/i;

/** Whether `text` is `wei`, exactly or rounded to no fewer than `digits` significant digits. */
function shows(text, wei, digits) {
  const exact = formatEther(BigInt(wei));
  const isClose = Math.abs(Number(text) / Number(exact) - 1) <= 5 * 10 ** -digits;
  return text === exact || (isClose && text.replace(".", "").replace(/^0+/, "").length >= digits);
}

const fundingsOf = (run) => postsOf(run).filter((post) => post.event === "WallFunded");

test("all 55 fundings are announced once, with wall, level and funds", async (t) => {
  const { app } = await startRecordedApp(t, { MIN_ANNOUNCE_ETH: "0" });
  const run = await app.succeed("relay once --json");
  const posts = fundingsOf(run);
  assert.equal(fundings.length, 55);
  assert.deepEqual(
    posts.map(({ key }) => key),
    fundings.map(({ key }) => key),
  );
  for (const [i, { text }] of posts.entries()) {
    const [, id, added, level] = FUNDING.exec(text);
    assert.equal(id, fundings[i].id);
    assert.ok(shows(level, fundings[i].level, 5), `${text}: ${fundings[i].level}`);
    assert.ok(shows(added, fundings[i].added, 3), `${text}: ${fundings[i].added}`);
  }
  const count = (event) => run.filter({ type: "post", event }).length;
  assert.deepEqual(
    [count("WallAbsorbed"), count("ModuleUpdated"), postsOf(run).length],
    [17, 1, 73],
  );
  for (const text of textsOf(run)) assert.doesNotMatch(text.replace(/0x[\w…]+/g, ""), RULED_OUT);
  assert.deepEqual(textsOf(await app.succeed("relay once --json")), []);
});

test("before rounding, each level is the real Lens's to the wei", async (t) => {
  const { app } = await startRecordedApp(t, { MIN_ANNOUNCE_ETH: "0" });
  const builtIn = readFileSync(projectPath("profiles/cubit.yaml"), "utf8");
  const PROFILE = app.write("exact.yaml", builtIn.replaceAll(" | sig(6)", ""));
  const run = await app.succeed("relay once --json", { PROFILE });
  assert.deepEqual(
    fundingsOf(run).map(({ text }) => FUNDING.exec(text)[3]),
    fundings.map(({ level }) => formatEther(BigInt(level))),
  );
  for (const { text } of run.filter({ event: "WallAbsorbed" })) {
    const [, id, level] = /wall #(\d+) at ([\d.]+) ETH/.exec(text);
    assert.equal(level, formatEther(BigInt(fundings.find((funding) => funding.id === id).level)));
  }
});

test("by default, fundings under 0.001 ETH are left out", async (t) => {
  const { app } = await startRecordedApp(t);
  assert.deepEqual(
    fundingsOf(await app.succeed("relay once --json")).map(({ key }) => key),
    fundings.filter(({ added }) => BigInt(added) >= 10n ** 15n).map(({ key }) => key),
  );
});

test("read in steps from before the deployment, the relay says the same", async (t) => {
  const { node, app } = await startRecordedApp(t);
  const whole = await app.succeed("relay once --json", { STATE_DIR: `${app.stateDir}2` });
  const texts = [];
  for (const head of [14, 60, 120, 121, 202]) {
    node.head = head;
    node.finalityLag = head === 14 ? 10 : 0;
    const run = await app.succeed("relay once --json");
    assert.equal(run.find({ type: "identity" }).contracts.lens, lenses[head < 121 ? 0 : 1]);
    assert.equal(/revision moved from 0 to 1/.test(run.stderr), head === 121);
    texts.push(...textsOf(run));
  }
  assert.deepEqual(texts, textsOf(whole));
});

test("the keeper would deliver at block 95, and idles before launch, at 110 and on dust", async (t) => {
  const { node, app } = await startRecordedApp(t);
  const decide = async (head, env) => {
    node.head = head;
    const { block, action, outcome } = (await app.succeed("keeper once --json", env)).find({
      type: "decision",
    });
    assert.equal(block, head);
    return [action, outcome];
  };
  assert.deepEqual(await decide(manifest.launchBlock - 1), [null, "idle"]);
  assert.deepEqual(await decide(95), ["deliverAbsorbed", "would_send"]);
  assert.deepEqual(await decide(110), [null, "idle"]);
  assert.deepEqual(await decide(144), [null, "idle"]);
  assert.deepEqual(await decide(144, { MIN_DELIVER_TOKENS: "0" }), [
    "deliverAbsorbed",
    "would_send",
  ]);
});

test("the keeper reads the replaced lens from block 121", async (t) => {
  const { node, app } = await startRecordedApp(t);
  for (const [head, lens] of [
    [120, lenses[0]],
    [121, lenses[1]],
  ]) {
    const asked = new Set();
    node.head = head;
    node.view = (call, block) => asked.add(getAddress(call.to)) && recordedView(call, block);
    assert.match((await app.succeed("keeper once")).stdout, new RegExp(`lens +${lens}`));
    assert.deepEqual(
      lenses.filter((address) => asked.has(address)),
      [lens],
    );
  }
});

test("accept passes for cubit, and names the mismatch for cubit-bounty", async (t) => {
  const { app } = await startRecordedApp(t);
  (await app.run("accept", { PROFILE: "cubit-bounty" })).expect(EXIT.USAGE, /PROFILE=cubit\b/);
  await app.succeed("accept");
  assert.equal((await app.succeed("relay once --json")).find({ type: "identity" }).accepted, true);
});
