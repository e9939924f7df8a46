import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { rpc } from "../support/http.mjs";
import { projectPath } from "../support/paths.mjs";
import { spawnChild, temporaryDirectory } from "../support/process.mjs";
import { until } from "../support/until.mjs";

function startDemo(t) {
  const scratch = temporaryDirectory(t);
  const { child, closed } = spawnChild(t, process.execPath, [projectPath("demo/demo.mjs")], {
    detached: true, // Ctrl-C signals a whole process group.
    env: { PATH: process.env.PATH, KEEPWATCH: process.env.KEEPWATCH, TMPDIR: scratch },
  });
  const demo = { child, closed, shown: "", errors: text(child.stderr) };
  child.stdout.setEncoding("utf8").on("data", (chunk) => (demo.shown += chunk));
  demo.assertCleanedUp = async () => {
    assert.deepEqual(readdirSync(scratch), []);
    const [, url] = /anvil listens on (\S+)\./.exec(demo.shown);
    await assert.rejects(rpc(url, "eth_chainId"), { code: "ECONNREFUSED" });
  };
  return demo;
}

test("the demo shows the whole story in order, and cleans up", async (t) => {
  const demo = startDemo(t);
  const { status } = await demo.closed;
  assert.deepEqual([status, await demo.errors], [0, ""], `${demo.shown}${await demo.errors}`);

  const story = [
    /\$ keepwatch keeper once\n[^$]*not accepted/,
    /\$ keepwatch accept\n[^$]*[Aa]ccepted/,
    /keeper │.*rebalance.*success.*bounty 0\.005/,
    /keeper │.*raiseFloor.*success.*bounty 0\.005/,
    /webhook │.*wall #0/,
    /\$ kill -9/,
    /keeper │.*[Rr]esum/,
    /keeper │.*raiseFloor.*success.*bounty 0\.005/,
    /keeper │.*burnAbsorbed.*success.*bounty 0\.005/,
    /pager +│ FIRING low_gas.*\n.*top up the wallet/,
    /4 transactions, 4 jobs done/,
    /keeper │.*harvest\[0\].*success[^]*and 48 more\n.*50 harvests in 1 block/,
    /keeper │.*refill.*success.*\n.*vault 7 is refilled/,
  ];
  let rest = demo.shown;
  for (const scene of story) {
    assert.match(rest, scene);
    const { index, 0: found } = scene.exec(rest);
    rest = rest.slice(index + found.length);
  }

  const post =
    /webhook │.*wall #\d funded with 0\.0*\d{3,} ETH at (0\.0*[1-9]\d{4,}) ETH per token/g;
  const levels = [...demo.shown.matchAll(post)].map(([, level]) => Number(level));
  assert.equal(levels.length, 2);
  assert.ok(levels[1] < levels[0]);
  assert.doesNotMatch(demo.shown, /(relay|webhook) │.*(\brise|\braised|guarantee)/i);
  await demo.assertCleanedUp();
});

test("the demo cleans up after Ctrl-C", async (t) => {
  const demo = startDemo(t);
  await until(() => demo.shown.includes("keeper │"));
  process.kill(-demo.child.pid, "SIGINT");
  assert.deepEqual([(await demo.closed).status, await demo.errors], [130, ""]);
  await demo.assertCleanedUp();
});
