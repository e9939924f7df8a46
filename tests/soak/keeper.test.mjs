// Kills the real keeper around its sends, on a chain with rivals, fee spikes and lost transactions.
// SOAK_KILLS sets how often, and SEED which moments.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { formatEther, parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { startCrowd } from "../support/crowd.mjs";
import { startJob } from "../support/job.mjs";
import { GWEI, setBaseFee, startKeeper } from "../support/keeper.mjs";
import { createWorkspace } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { DROP, startProxy } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";
import { compileFile } from "../support/solc.mjs";

const KILLS = Number(process.env.SOAK_KILLS ?? 1000);
const BLOCK_MS = 30;
const BLOCKS_PER_LIFE_MAX = 15;
const KILL_DELAY_MS_MAX = 4;
const MAX_GAS = 100_000n;
const MAX_FEE_GWEI = 15n;
const BUDGET_STEP = parseEther("0.001");

const WALLET = accounts.keeper.address;
const SEND = "eth_sendRawTransaction";

/** When a keeper dies: at which call, whether the node got that, and whether it could reply. */
const MOMENTS = [
  { name: "between simulation and send", method: "eth_estimateGas", arrives: true, replies: true },
  { name: "during a lost send", method: SEND, arrives: false, replies: false },
  { name: "during a send that arrived", method: SEND, arrives: true, replies: false },
  { name: "just after a send", method: SEND, arrives: true, replies: true },
  { name: "at a receipt", method: "eth_getTransactionReceipt", arrives: true, replies: true },
];

async function setUp(t) {
  const anvil = await startAnvil(t, { slotsInAnEpoch: 4 });
  const queue = await deploy(anvil, compileFile("tests/contracts/Queue.sol").Queue);
  const proxy = await startProxy(t, anvil);
  const app = createWorkspace(t, {
    files: { "manifest.json": { chainId: anvil.chainId, deployBlock: 1, queue: queue.address } },
    env: {
      RPC_URL: proxy.url,
      DEPLOYMENT: "manifest.json",
      PROFILE: projectPath("tests/profiles/queue.yaml"),
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "5",
      BUMP_AFTER_BLOCKS: "1",
      MAX_GAS: String(MAX_GAS),
      MAX_FEE_GWEI: String(MAX_FEE_GWEI),
    },
  });
  await app.succeed("accept");
  await anvil.automine(false);
  return { anvil, queue, proxy, app, random: seededRandom(), budget: BUDGET_STEP, spent: 0n };
}

function killAt({ proxy, random }, keeper, { method, arrives, replies }) {
  const delayMs = random.float() * KILL_DELAY_MS_MAX;
  let spared = random.int(0, 2);
  proxy.onRequest(async ({ calls }, forward) => {
    if (!calls.some((call) => call.method === method) || spared-- !== 0) return;
    const reply = arrives && (await forward());
    if (!replies) return keeper.kill().then(() => DROP);
    setImmediate(() => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs); // Timers are too coarse.
      keeper.kill();
    });
    return reply;
  });
}

/** What anvil refuses by now, for its nonce or its fee, is lost. */
const release = (proxy) =>
  proxy.release().catch((error) => assert.match(error.message, /nonce|fee|already|underpriced/));

async function mineRoughly(world) {
  const { anvil, queue, proxy, random } = world;
  if (!proxy.held && random.chance(0.1)) proxy.hold();
  else if (proxy.held && random.chance(0.2)) await release(proxy);
  if (random.chance(0.05)) await anvil.rpc("anvil_dropAllTransactions");
  const baseFee = random.chance(0.2) ? BigInt(random.int(2, 12)) * GWEI : GWEI;
  await setBaseFee(anvil, baseFee);
  if (random.chance(0.05)) {
    await queue.submit("work", [await queue.read("next")], { from: accounts.rival.address });
  }
  if (random.chance(0.15)) await queue.submit("closeUntil", [(await anvil.blockNumber()) + 4]);
  const { transactions } = await anvil.block(await anvil.mine());
  for (const { hash, from, to } of transactions) {
    if (from !== WALLET.toLowerCase()) continue;
    const { gasUsed, effectiveGasPrice } = await anvil.rpc("eth_getTransactionReceipt", hash);
    world.spent += BigInt(gasUsed) * BigInt(effectiveGasPrice);
    // The ceiling never blocks a cancel.
    assert.ok(to === from || world.spent <= world.budget, `${hash} passed the daily ceiling`);
  }
}

/** One keeper, from its start to its kill. Gives the name of the moment at which it died. */
async function live(world) {
  const { app, proxy, random } = world;
  const keeper = app.start("keeper run --json", { MAX_DAILY_SPEND_ETH: formatEther(world.budget) });
  const moment = random.pick(MOMENTS);
  killAt(world, keeper, moment);
  const isOverBudget = () => keeper.stdout.includes("MAX_DAILY_SPEND_ETH");
  for (let blocks = 0; blocks < BLOCKS_PER_LIFE_MAX && !isOverBudget(); blocks++) {
    await sleep(BLOCK_MS);
    if (!keeper.running) break;
    await mineRoughly(world);
  }
  const name = keeper.running ? "while waiting" : moment.name;
  assert.equal((await keeper.kill()).signal, "SIGKILL", `${keeper}`);
  assert.ok(!keeper.find({ status: "halted" }), `${keeper}`);
  proxy.heal();
  if (isOverBudget()) world.budget += BUDGET_STEP;
  return name;
}

async function checkSends({ anvil, app }, sent) {
  const journal = await app.succeed("export transactions");
  const confirmed = await anvil.nonce(WALLET);
  for (const { hash, nonce, gas, maxFeePerGas } of sent) {
    assert.ok(journal.stdout.includes(hash), `${hash} was sent but not journaled`);
    assert.ok(nonce <= confirmed, `${hash} skipped nonce ${confirmed}`);
    assert.ok(gas <= MAX_GAS && maxFeePerGas <= MAX_FEE_GWEI * GWEI, `${hash} passed a ceiling`);
  }
}

async function jobsDone({ queue }) {
  const events = await queue.events("Worked");
  const ids = events.filter(({ args }) => args.keeper === WALLET).map(({ args }) => args.id);
  assert.deepEqual(
    ids.filter((id, index) => id <= ids[index - 1]),
    [],
    "jobs ran twice",
  );
  return ids.length;
}

test(`${KILLS} kills double no job, skip no nonce and pass no limit`, async (t) => {
  const world = await setUp(t);
  const { anvil, proxy, random } = world;
  t.diagnostic(`SEED=${random.seed}`);

  const deaths = {};
  for (let kills = 0, checked = 0; kills < KILLS; kills++) {
    const moment = await live(world);
    deaths[moment] = (deaths[moment] ?? 0) + 1;
    const sent = proxy.sent.slice(checked);
    checked += sent.length;
    await checkSends(world, sent);
  }
  const doneUnderFire = await jobsDone(world);
  assert.ok(doneUnderFire >= KILLS / 20, `only ${doneUnderFire} jobs were done between the kills`);

  if (proxy.held) await release(proxy);
  const keeper = await startKeeper(world, { MAX_DAILY_SPEND_ETH: "100" });
  await keeper.stepUntil(() => keeper.filter({ type: "receipt", outcome: "success" }).length >= 10);

  const [jobs, nonces] = [await jobsDone(world), await anvil.nonce(WALLET)];
  const cancels = (await anvil.mined(WALLET)).filter(({ to, from }) => to === from).length;
  assert.equal(jobs + cancels, nonces);
  const attempts = new Set(proxy.sent.map(({ hash }) => hash)).size;
  t.diagnostic(
    `${await anvil.blockNumber()} blocks, ${attempts} attempts at ${nonces} nonces, ${jobs} jobs, ${cancels} cancels`,
  );
  t.diagnostic(`the daily ceiling was reached ${world.budget / BUDGET_STEP - 1n} times`);
  for (const [moment, count] of Object.entries(deaths)) t.diagnostic(`${count} kills ${moment}`);
});

test(`${KILLS / 5} kills among 100 open nonces double no job and skip no nonce`, async (t) => {
  const env = { POLL_MS: "5", BUMP_AFTER_BLOCKS: "1", MAX_DAILY_SPEND_ETH: "1000" };
  const crowd = await startCrowd(t, { jobs: 150, env });
  const world = { ...crowd, random: seededRandom() };
  const { anvil, job, proxy, app, random } = world;
  t.diagnostic(`SEED=${random.seed}`);
  await anvil.automine(false);

  // Each round makes every job due once, so a call too many shows in the counts.
  let [rounds, mostOpen] = [1, 0];
  async function mine() {
    if (!proxy.held && random.chance(0.1)) proxy.hold();
    else if (proxy.held && random.chance(0.3)) await release(proxy);
    if (random.chance(0.05)) await anvil.rpc("anvil_dropAllTransactions");
    await setBaseFee(anvil, random.chance(0.2) ? BigInt(random.int(2, 8)) * GWEI : GWEI);
    const nextNonce = 1 + (proxy.sent.at(-1)?.nonce ?? 0);
    mostOpen = Math.max(mostOpen, nextNonce - (await anvil.nonce(WALLET)));
    await anvil.mine();
    if ((await job.read("total")) < 150 * rounds) return;
    await crowd.assertRuns(() => rounds);
    await job.send("setDue", [0, 150, true]);
    rounds++;
  }
  for (let kills = 0; kills < KILLS / 5; kills++) {
    const keeper = app.start("keeper run --json");
    killAt(world, keeper, random.pick(MOMENTS));
    for (let blocks = 0; blocks < 5 && keeper.running; blocks++) {
      await sleep(5 * BLOCK_MS);
      await mine();
    }
    await keeper.kill();
    assert.ok(!keeper.find({ status: "halted" }), `${keeper}`);
    proxy.heal();
  }
  if (proxy.held) await release(proxy);
  const keeper = await startKeeper(world);
  await keeper.stepUntil(async () => (await job.read("total")) >= 150 * rounds);
  await keeper.step(3);
  await crowd.assertRuns(() => rounds);
  assert.ok(mostOpen >= 100 && rounds > 1, `${rounds} rounds, at most ${mostOpen} open`);
  t.diagnostic(
    `${rounds} rounds of 150 jobs, up to ${mostOpen} open, at ${await anvil.nonce(WALLET)} nonces`,
  );
});

test("a dropped transaction is sent again on a chain that makes no block without it", async (t) => {
  const { proxy, app } = await startJob(t, { due: 1 });
  proxy.onNextCall(SEND, () => ({ result: proxy.sent[0].hash }));
  const run = await app.succeed("keeper once --json");
  assert.ok(run.find({ type: "receipt", hash: proxy.sent[0].hash }));
});
