// `jobs`, `why`, and dry runs at past blocks.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { compileFile } from "../support/solc.mjs";
import { passTime, startWorld } from "../support/world.mjs";

const { Tasks } = compileFile("tests/contracts/Traps.sol");
const { Roster } = compileFile("tests/contracts/Roster.sol");
const LIST = {
  name: "work",
  for_each: "range(12)",
  when: "job.due(item)",
  call: "job.finish(item)",
};
const WEEKLY = { name: "sweep", every: "7d", call: "job.work(100)" };
const DRY = { DRY_RUN: "true" };

test("`jobs` lists states and runs beside a keeper, and no countdown goes stale", async (t) => {
  const counted = { name: "count", every: "50 blocks", call: "job.work(101)" };
  const world = await startWorld(t, Tasks, { actions: [WEEKLY, counted, LIST] });
  const { job, app } = world;
  (await app.run("jobs")).expect(EXIT.USAGE, /no keeper has run/);
  await job.send("setDue", [10, true]);
  await job.send("setBroken", [7, true]);
  const keeper = await startKeeper(world);
  await keeper.step(4);

  const { lines } = await app.succeed("jobs --json");
  const byName = Object.fromEntries(lines.map((line) => [line.job, line]));
  assert.deepEqual(
    lines.slice(0, 6).map((line) => `${line.type} ${line.job} ${line.state}`),
    ["work[7] failing", "count waiting", "sweep waiting"]
      .concat([0, 1, 2].map((id) => `work[${id}] waiting`))
      .map((text) => `job ${text}`),
  );
  assert.equal(lines.length, 14);
  const { sweep, count } = byName;
  assert.equal(Date.parse(sweep.nextRun) - Date.parse(sweep.lastRun), 7 * 86_400_000);
  assert.equal(sweep.reason, "its time has not come");
  assert.equal(count.nextRunBlock, count.lastRunBlock + 50);
  const receipt = keeper.find({ type: "receipt", job: "work[10]" });
  assert.equal(byName["work[10]"].lastRunBlock, receipt.block);
  assert.equal(byName["work[9]"].lastRun, null);

  const { stdout } = await app.succeed("jobs WORK");
  assert.match(stdout, /live, wallet 0x.*running since.*\nJobs +1 failing, 11 waiting/);
  assert.match(stdout, /^work 7 +failing .*Stale/m);
  assert.doesNotMatch(stdout, /sweep/);
  (await app.run("jobs swep")).expect(EXIT.USAGE, /did you mean sweep/);

  await keeper.stop();
  await world.anvil.automine(true);
  await passTime(world.anvil, 7 * 86_400);
  await app.run("keeper once", { ACTIONS: "sweep" });
  const [later] = (await app.succeed("jobs sweep --json")).lines;
  assert.ok(Date.parse(later.nextRun) >= Date.parse(sweep.nextRun) + 7 * 86_400_000);
});

test("`why` tells what kept a job at some time, and what became of it", async (t) => {
  const world = await startWorld(t, Tasks, { actions: [LIST] });
  const { anvil, job, app } = world;
  await setBaseFee(anvil, 30n * GWEI);
  await job.send("setDue", [3, true]);
  const keeper = await startKeeper(world);
  const heldAt = new Date();
  await new Promise((resolve) => setTimeout(resolve, 1001 - heldAt.getMilliseconds()));
  await setBaseFee(anvil, GWEI);
  await keeper.step(2);

  const past = (run) => run.lines.filter(({ time, job }) => time && job);
  const run = await app.succeed("why work 3 --json");
  assert.deepEqual(
    past(run).map(({ state, outcome }) => state ?? outcome),
    ["held back", "open", "success", "waiting"],
  );
  assert.equal(run.find({ type: "job" }).state, "waiting");
  assert.equal(run.find({ type: "keeper" }).event, "start");
  assert.deepEqual(past(await app.succeed("why work --json")), past(run));

  const iso = heldAt.toISOString();
  const inBerlin = new Date(heldAt.getTime() + 3_600_000).toISOString().slice(0, 19);
  for (const at of [iso, iso.slice(11, 19), `${inBerlin.replace("T", " ")} +01:00`]) {
    const { stdout } = await app.succeed(["why", "work[3]", "--at", at]);
    assert.match(stdout, /Then +at \S+ it was held back, since .*MAX_UNPAID_FEE_GWEI/);
    assert.match(stdout, /held back .*\n.*<-- the time in question\n.* open /);
  }
  assert.match((await app.succeed("why work 3 --at 2h")).stdout, /no change is stored from before/);
  for (const at of ["noon", "2027-02-30 03:00", "100 blocks", "25:00", ""])
    (await app.run(["why", "work", "--at", at])).expect(EXIT.USAGE, /expected such as/);
  (await app.run("why work --at 2999-01-01")).expect(EXIT.USAGE, /future/);
  (await app.run("why work 12")).expect(EXIT.USAGE, /work has no job "12"; its keys are such as/);
});

test("a job goes by its key as people write it", async (t) => {
  const address = accounts.keeper.address;
  const each = (name, list, call) => ({ name, for_each: list, call: `job.${call}(item)` });
  const actions = [
    each("pay", "job.members()", "pay"),
    each("drip", "job.symbols()", "drip"),
    each("greet", "job.names()", "greet"),
  ];
  const { app } = await startWorld(t, Roster, { actions }, { args: [address], env: DRY });
  const { stdout } = await app.succeed("keeper once");
  assert.match(stdout, new RegExp(`^pay +1 due\\n +${address}: eligible`, "m"));
  assert.match(stdout, /^drip +2 due; of those due, 1 not simulated\n +ETH-A: eligible/m);
  assert.match(stdout, new RegExp(`would send pay ${address}`));

  const keyOf = async (...words) =>
    (await app.succeed(["why", ...words, "--json"])).find({ type: "job" }).key;
  for (const typed of [address, address.toLowerCase(), address.toUpperCase(), ` ${address} `])
    assert.equal(await keyOf("pay", typed), address);
  assert.equal(await keyOf(`pay[${address.toLowerCase()}]`), address);
  assert.equal(await keyOf(`Pay ${address}`), address);
  assert.equal(await keyOf("drip", "eth-a"), "ETH-A");
  assert.equal(await keyOf("greet", "alice"), "alice");
  assert.equal(await keyOf("greet", "Alice"), "Alice");
  assert.equal(await keyOf("greet", "@all"), "0x40616c6c");
  (await app.run("why greet ALICE")).expect(EXIT.USAGE, /may mean/);
  assert.equal(await keyOf("pay", address.slice(0, 8)), address);
  (await app.run(["why", "pay", address.slice(-8)])).expect(EXIT.USAGE, /did you mean 0x7099/);
});

test("`--block` reports on a past block, with the last runs of then", async (t) => {
  const { anvil, job, app } = await startWorld(t, Tasks, { actions: [WEEKLY, LIST] });
  for (const id of [2, 5]) await job.send("setDue", [id, true]);
  const before = await anvil.blockNumber();
  for (let i = 0; i < 3; i++) await app.succeed("keeper once");
  const stored = async () => (await app.succeed("export history")).stdout;
  const history = await stored();

  const at = async (block) => (await app.succeed(`keeper once --json --block ${block}`)).lines[0];
  const early = await at(before);
  assert.deepEqual([early.block, early.action, early.status], [before, "sweep", "would_send"]);
  assert.deepEqual([verdict(early, "work").jobs.due, verdict(early, "work").jobs.waiting], [2, 10]);
  const late = await at(before + 2);
  assert.match(verdict(late, "sweep").reason, /next run in/);
  assert.equal(verdict(late, "work").job, "work[5]");
  assert.equal(await anvil.blockNumber(), before + 3);
  assert.equal(await stored(), history);

  (await app.run("keeper once --block 999")).expect(EXIT.USAGE, /does not exist yet/);
  (await app.run("keeper once --block 0")).expect(EXIT.USAGE, /before the manifest's deployBlock/);
  (await app.run("keeper once --block soon")).expect(EXIT.USAGE, /needs a block number/);
});

test("`replay` counts each spell once, keeps intervals, and stores nothing", async (t) => {
  const counted = { name: "count", every: "20 blocks", call: "job.work(101)" };
  const paid = { name: "earn", when: "job.due(50)", call: "job.earn(50)", bounty: "result.paid" };
  const profile = { actions: [counted, LIST, paid] };
  const { anvil, job, app } = await startWorld(t, Tasks, profile, { accept: false });
  const first = await anvil.blockNumber();
  const set = async (id, isDue) => {
    await job.send("setDue", [id, isDue]);
    const block = await anvil.blockNumber();
    for (let i = 0; i < 5; i++) await anvil.mine();
    return block;
  };
  const blocks = [await set(1, true), await set(2, true), await set(1, false), await set(1, true)];
  blocks.push(await set(50, true));
  await setBaseFee(anvil, 30n * GWEI);
  blocks.push(await set(3, true));
  await setBaseFee(anvil, GWEI);
  blocks.push(await set(50, false));
  const last = await anvil.blockNumber();

  const run = await app.succeed(`keeper replay ${first}..${last} --json`);
  const of = (action) =>
    run.filter({ type: "change", action }).map(({ job, state, block }) => [job, state, block]);
  assert.deepEqual(of("work"), [
    ["work[1]", "due", blocks[0]],
    ["work[2]", "due", blocks[1]],
    ["work[1]", "waiting", blocks[2]],
    ["work[1]", "due", blocks[3]],
    ["work[3]", "held back", blocks[5]],
    ["work[3]", "due", blocks[6]],
  ]);
  assert.deepEqual(
    of("count"),
    [0, 20, 40].map((offset) => ["count", "due", first + offset]),
  );
  const costs = run.filter({ state: "due" }).reduce((sum, { cost }) => sum + BigInt(cost), 0n);
  const { calls, heldBack, bounty, cost } = run.find({ type: "total" });
  assert.deepEqual([calls, heldBack, bounty, cost], [8, 1, String(10n ** 16n), String(costs)]);
  assert.ok(costs > 0n);
  assert.equal(existsSync(app.stateDir), false);
  assert.equal(await anvil.blockNumber(), last);

  const sparse = await app.succeed(`keeper replay ${first}..${last} --step 10 --json`);
  assert.equal(sparse.find({ type: "total" }).blocks, 5);
  for (const range of ["5", "9..5", "a..b", "1...5"])
    (await app.run(`keeper replay ${range}`)).expect(EXIT.USAGE, /two block numbers|backwards/);
});

test("a calendar's next slot is its job's next run, and a replay meets each slot once", async (t) => {
  const hourly = { name: "epoch", cron: "@hourly", call: "job.work(1)" };
  const { anvil, app } = await startWorld(t, Tasks, { actions: [hourly] });
  await app.succeed("keeper once");
  const [job] = (await app.succeed("jobs --json")).lines;
  assert.match(job.nextRun, /:00:00Z$/);
  assert.deepEqual([job.state, job.lastRun], ["waiting", null]);

  const first = await anvil.blockNumber();
  for (let i = 0; i < 18; i++) {
    await anvil.rpc("evm_setNextBlockTimestamp", Date.parse(job.nextRun) / 1000 + 5 + i * 600);
    await anvil.mine();
  }
  for (const env of [{}, { STATE_DIR: `${app.dir}/unused` }]) {
    const run = await app.succeed(`keeper replay ${first}..${first + 18} --json`, env);
    assert.deepEqual(
      run.filter({ type: "change" }).map(({ block }) => block - first),
      [1, 7, 13],
    );
  }
});

test("a node that has dropped a block's state says so", async (t) => {
  const node = { args: ["--prune-history", "4"] };
  const { anvil, app } = await startWorld(t, Tasks, { actions: [LIST] }, { node, accept: false });
  const block = await anvil.blockNumber();
  for (let i = 0; i < 12; i++) await anvil.mine();
  for (const command of [`once --block ${block}`, `replay ${block}..${block + 9}`])
    (await app.run(`keeper ${command}`)).expect(EXIT.USAGE, /no longer keeps the state.*archive/);
});
