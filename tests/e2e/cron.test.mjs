// Calendars: their slots beside those of cron-parser, and the keeper that follows them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { CronExpressionParser } from "cron-parser";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { startKeeper, verdict } from "../support/keeper.mjs";
import { projectPath } from "../support/paths.mjs";
import { seededRandom } from "../support/random.mjs";
import { compileFile } from "../support/solc.mjs";
import { startWorld } from "../support/world.mjs";

const { VestingWallet } = compileFile("@openzeppelin/contracts/finance/VestingWallet.sol");
const DAY = 86400;
const WEEK = 7 * DAY; // The first day of 1970 was a Thursday.
const seconds = (date) => Date.parse(date) / 1000;

/** For each `[time, calendar]`, the next five slots as a line of text, or the error. */
function slotsOf(cases) {
  const input = cases.map((pair) => `${pair.join(" ")}\n`).join("");
  const output = execFileSync(projectPath("build/checked/tests/cron_slots"), {
    input,
    encoding: "utf8",
  });
  return output.trimEnd().split(/ ?\n/);
}

const FIELDS = [
  [0, 59],
  [0, 23],
  [1, 28],
  [1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"],
  [0, 6, "sun mon tue wed thu fri sat"],
];

function randomField(random, [min, max, names], index) {
  const word = (value) => (names && random.chance(0.5) ? names.split(" ")[value - min] : value);
  const [a, b, c] = [0, 0, 0].map(() => random.int(min, max)).sort((x, y) => x - y);
  const step = random.int(1, max);
  const forms = ["*", word(b), `${word(a)}-${word(c)}`, `${word(a)}-${word(c)}/${step}`];
  if (b < c) forms.push(`${word(a)}-${word(b)},${word(c)}`);
  if (index === 2) forms.push(`${c},${random.int(29, 31)}`);
  // cron-parser does not read a starred step in a field of days as Vixie cron does.
  if (index !== 2 && index !== 4) forms.push(`*/${step}`);
  return String(random.pick(forms));
}

test("the slots of random calendars are those that cron-parser finds", () => {
  const random = seededRandom();
  const cases = Array.from({ length: 1500 }, () => [
    seconds("2020-01-01") + random.int(0, 2 ** 31),
    FIELDS.map((field, index) => randomField(random, field, index)).join(" "),
  ]);
  slotsOf(cases).forEach((found, index) => {
    const [time, calendar] = cases[index];
    const theirs = CronExpressionParser.parse(calendar, { currentDate: time * 1000, tz: "UTC" });
    const expected = theirs.take(5).map((date) => date.getTime() / 1000);
    assert.equal(found, expected.join(" "), `${calendar} after ${time}`);
  });
});

test("days, shorthands and leap years are read as Vixie cron reads them", () => {
  for (const [calendar, first] of [
    ["0 0 */2 * mon", "2027-01-11"],
    ["0 0 1-31/2 * mon", "2027-01-03"],
    ["0 0 * * 7", "2027-01-03"],
    ["0 0 * * SAT-SUN", "2027-01-03"],
    [" @Weekly ", "2027-01-03"],
    ["0\u00a00\t29 2 *", "2028-02-29"],
    ["0 0 29 2 */7", "2032-02-29"],
    ["0 0 31 2 mon", "2027-02-01"],
  ]) {
    const [slots] = slotsOf([[seconds("2027-01-02"), calendar]]);
    assert.equal(parseInt(slots), seconds(first), calendar);
  }
});

test("other dialects and dates that never come are refused", () => {
  for (const [calendar, message] of [
    ["0 0 0 * * *", /found 6; leave out seconds/],
    ["0 0 * *", /expected five fields/],
    ["@reboot", /expected five fields/],
    ["CRON_TZ=UTC 0 0 * * *", /time zone/],
    ["0 0 ? * mon", /write \*/],
    ["0 0 L * *", /L, W and #/],
    ["0 0 * * 5#2", /L, W and #/],
    ["5/10 * * * *", /such as 5-59/],
    ["*/90 * * * *", /use `every`/],
    ["*/0 * * * *", /a step/],
    ["0 22-2 * * *", /backwards/],
    ["0 24 * * *", /the hour "24".*0 to 23/],
    ["0 0 * * thursday", /three letters/],
    ["0 0 30 2 *", /never comes/],
    ["0 0 31 4,6 *", /never comes/],
  ])
    assert.match(slotsOf([[0, calendar]])[0], message, calendar);
});

/** The example on a funded VestingWallet, which pays out whenever it is asked. */
async function startEpochs(t) {
  const args = [accounts.deployer.address, 0, 2n ** 33n];
  const env = { PROFILE: projectPath("examples/weekly-epoch.yaml") };
  const world = await startWorld(t, VestingWallet, {}, { args, env, accept: false });
  const { anvil, app, job } = world;
  app.write("manifest.json", { chainId: anvil.chainId, vesting: job.address });
  await anvil.rpc("anvil_setBalance", job.address, toQuantity(parseEther("1000")));
  const mineAt = async (time) => {
    await anvil.rpc("evm_setNextBlockTimestamp", time);
    await anvil.mine();
  };
  const start = Math.ceil(Number((await anvil.block()).timestamp) / WEEK + 1) * WEEK;
  await mineAt(start + DAY);
  const accepted = await app.succeed("accept");
  /** The weeks since the start in which the wallet has paid out. */
  const weeks = async () => {
    const blocks = (await job.events("EtherReleased")).map((log) => anvil.block(log.blockNumber));
    return (await Promise.all(blocks)).map(({ timestamp }) =>
      Math.floor((timestamp - start) / WEEK),
    );
  };
  return { ...world, start, mineAt, weeks, accepted };
}

test("a first start waits for the next slot, across runs of `keeper once`", async (t) => {
  const { once, start, mineAt, weeks, accepted } = await startEpochs(t);
  const slot = (week) => new Date((start + week * WEEK) * 1000).toISOString().replace(".000", "");
  const reason = async (env) =>
    verdict((await once(env)).find({ type: "decision" }), "epoch").reason;
  assert.match(accepted.stdout, new RegExp(`next slots are ${slot(1)}, ${slot(2)}`));
  assert.doesNotMatch(accepted.stdout, /Runs at once/);
  assert.match(await reason({ DRY_RUN: "true" }), new RegExp(slot(1)));

  // The dry run has started nothing, so the slot that has passed since is not the keeper's.
  await mineAt(start + WEEK + DAY);
  assert.match(await reason(), new RegExp(slot(2)));
  await mineAt(start + 2 * WEEK + DAY);
  await once();
  await once();
  assert.deepEqual(await weeks(), [2]);

  await mineAt(start + 6 * WEEK + DAY);
  await once();
  assert.match(await reason(), new RegExp(slot(7)));
  assert.deepEqual(await weeks(), [2, 6]);
});

test("a given last run makes up for a slot before the first start", async (t) => {
  const { app, once, weeks } = await startEpochs(t);
  await app.succeed("accept --last-run epoch=2d");
  await once();
  assert.deepEqual(await weeks(), [0]);
});

test("the example runs once in each week of a year, with kills", async (t) => {
  const world = await startEpochs(t);
  const { start, mineAt, weeks } = world;
  const random = seededRandom();
  let keeper = await startKeeper(world);
  for (let week = 1; week <= 52; week++) {
    const times = [-60, 0, 12, 24, 3 * DAY].map((offset) => start + week * WEEK + offset);
    const killAt = random.int(0, 2 * times.length);
    for (const [index, time] of times.entries()) {
      await mineAt(time);
      if (index === killAt) {
        if (random.chance(0.5)) await keeper.catchUp();
        await keeper.kill();
        keeper = await startKeeper(world);
      }
      await keeper.catchUp();
    }
  }
  assert.deepEqual(
    await weeks(),
    Array.from({ length: 52 }, (_, index) => index + 1),
  );
});
