import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { startBoard } from "../support/board.mjs";
import { JOB_PROFILE, startJob } from "../support/job.mjs";
import { GWEI, setBaseFee } from "../support/keeper.mjs";
import { startBrowser, startMonitored, startReceiver } from "../support/monitor.mjs";
import { startPublishing } from "../support/publishing.mjs";
import { DROP } from "../support/proxy.mjs";
import { reply } from "../support/services/service.mjs";
import { compileFile } from "../support/solc.mjs";
import { startWorld } from "../support/world.mjs";

const { Tasks } = compileFile("tests/contracts/Traps.sol");
const WALLET = accounts.keeper.address;
const chore = (name, id) => ({ name, when: `job.due(${id})`, call: `job.finish(${id})` });
const HOSTILE = `<img src=x onerror=alert(1)></script><b>${"W".repeat(120)}`;
const SCREENS = [
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
  { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
];
const [PHONE, DESK] = SCREENS;
const browser = await startBrowser({ after });
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));

/** Opens the page, waits for `texts`, and checks what holds for every page. */
async function visit(service, screen, texts) {
  const page = await browser.newPage(screen);
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => complaints.push(message.text()));
  page.on(
    "request",
    (request) => request.url().startsWith(service.url) || complaints.push(request.url()),
  );
  const response = await page.goto(service.url);
  assert.match(response.headers()["content-security-policy"], /default-src 'none'/);
  for (const text of texts) await page.getByText(text).first().waitFor();
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.doesNotMatch(await page.locator("main").innerHTML(), /undefined|NaN|Infinity/);
  assert.deepEqual(complaints, []);
  return page;
}

test("the status pages fit a phone and a desk, and hostile text stays text", async (t) => {
  const profile = readFileSync(JOB_PROFILE, "utf8")
    .replace("nothing is due", `"${HOSTILE}"`)
    .replace(
      /text: .*/,
      `text: "${HOSTILE}"\n    plot: { name: "<i>Runs", value: "execution * 1000000000000000000000000" }`,
    );
  const [receiver, { anvil, job, proxy, app }] = await Promise.all([
    startReceiver(t),
    startJob(t, { due: 3, accept: false }),
  ]);
  app.env.PROFILE = app.write("hostile.yaml", profile);
  await app.succeed("accept");
  await anvil.finalize();
  const relay = await startMonitored(app, "relay", receiver.env);
  await relay.untilHealth(200);
  receiver.status = 503;
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 3);
  await anvil.finalize();
  await relay.untilMetrics((m) => m.pending_posts === 3);

  for (const screen of SCREENS) {
    const first = await visit(keeper, screen, ["Healthy", HOSTILE, job.address, "0.003 ETH"]);
    assert.equal(await first.locator("svg path").count(), 2);
    const second = await visit(relay, screen, ["3 waiting", HOSTILE, "<i>Runs"]);
    assert.equal(await second.locator("svg circle").count(), 3);
    const [line] = await second.locator("svg line").all();
    assert.ok((await line.boundingBox()).width > 220, "large numbers leave room for the plot");
    await Promise.all([first.close(), second.close()]);
  }

  proxy.hold();
  await job.send("setDue", [1]);
  await keeper.untilMetrics((m) => m.pending_transactions === 1);
  await job.send("revise");
  await keeper.untilHealth(503);
  const page = await visit(keeper, SCREENS[0], ["Needs attention", "not accepted", "open for"]);
  await keeper.stop();
  await page.getByText("No answer").waitFor();
});

/** Waits until the part of the page holds the pattern, without waiting for the page's own timer. */
async function expectText(page, selector, pattern) {
  await page.evaluate(() => dispatchEvent(new Event("popstate")));
  await page.locator(selector).filter({ hasText: pattern }).first().waitFor();
}

const jobNames = (page) => page.locator(".job > b").allTextContents();

test("each job of a list is counted in its state, and can be found", async (t) => {
  const actions = [
    { ...chore("work", "item"), for_each: "range(200)" },
    { name: "sweep", every: "7d", call: "job.work(1000)" },
  ];
  const { job, proxy, app } = await startWorld(t, Tasks, { actions });
  await app.succeed("keeper once");
  for (let id = 100; id < 105; id++) await job.send("setBroken", [id, true]);
  for (let id = 0; id < 31; id++) await job.send("setDue", [id, true]);
  proxy.hold();
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m['jobs{state="open"}'] === 1);

  const page = await visit(keeper, PHONE, [
    "5 failing, 1 open, 30 due, 164 waiting",
    "1–12 of 201",
  ]);
  assert.equal((await jobNames(page))[0], "work 100");
  await page.getByRole("link", { name: "Next", exact: true }).click();
  await expectText(page, "#jobs", "13–24 of 201");
  await page.locator(".chip", { hasText: "failing" }).click();
  await page.getByText("of 201").waitFor({ state: "detached" });
  assert.deepEqual(
    await jobNames(page),
    [100, 101, 102, 103, 104].map((id) => `work ${id}`),
  );
  await page.goBack();
  await expectText(page, "#jobs", "13–24 of 201");

  await page.getByRole("searchbox").pressSequentially("WORK 177", { delay: 40 });
  await page.waitForFunction(() => document.querySelectorAll(".job").length === 1);
  assert.deepEqual(await jobNames(page), ["work 177"]);
  await page.getByRole("searchbox").fill("%");
  await expectText(page, "#jobs", "No job matches");
  await page.getByRole("searchbox").fill("sweep");
  await expectText(page, ".job", /sweep.*last run \d+ s ago.*next run in [67] d/);
  await page.locator(".job").click();
  await expectText(page, ".timeline", /waiting.*success.*gas 0\.0\d+ ETH.*open/);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

  for (const query of [
    "skip=99999999999999999999",
    "skip=500",
    "search=%ff%00'",
    "state=x&job=%5B",
  ])
    assert.equal(JSON.parse((await keeper.get(`status.json?${query}`)).text).stored.jobsAPage, 12);
});

test("with 10,000 jobs and many overdue, the verdict stays short", async (t) => {
  const actions = [
    { name: "list", for_each: "range(9995)", when: "item < 500", call: "job.work(item)" },
    ...[1, 2, 3, 4, 5].map((id) => ({ name: `single${id}`, call: `job.earn(${id})` })),
  ];
  const env = { OVERDUE_S: "1", MAX_UNPAID_FEE_GWEI: "0.001" };
  const { anvil, app } = await startWorld(t, Tasks, { actions }, { env });
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(503, /overdue/);
  await anvil.mine();
  await keeper.untilHealth(503, /495 more jobs/);

  const page = await visit(keeper, PHONE, ["1–12 of 10,000", "3 more actions overdue"]);
  assert.ok((await page.locator("#health").boundingBox()).height < PHONE.viewport.height);
  await page.locator("#health p", { hasText: "500 jobs of list are overdue" }).locator("a").click();
  await expectText(page, ".timeline", /held back.*MAX_UNPAID_FEE_GWEI/);
});

test("a long key is cut short, and is whole beside its timeline", async (t) => {
  const for_each = [WALLET];
  const actions = [{ name: "set", for_each, every: "1h", call: "job.setModule(item)" }];
  const { app } = await startWorld(t, Tasks, { actions });
  await app.succeed("keeper once");
  const page = await visit(await startMonitored(app, "keeper"), PHONE, []);
  for (const row of [".job", ".transaction"]) await expectText(page, row, /set 0x709979…79c8/i);
  await page.locator(".job").click();
  await expectText(page, ".job", new RegExp(WALLET, "i"));
});

test("many open transactions are counted, and a few are shown", async (t) => {
  const actions = [{ name: "work", for_each: "range(30)", every: "1h", call: "job.work(item)" }];
  const { anvil, app, writeProfile } = await startWorld(t, Tasks, { per_block: 20, actions });
  await anvil.automine(false);
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m.pending_transactions === 20);
  const page = await visit(keeper, PHONE, ["20 open, 10 due", "12 more are open"]);
  assert.equal(await page.locator(".transaction").count(), 8);
  await page.locator(".transaction").getByRole("link", { name: "work 3" }).click();
  await expectText(page, ".timeline", /open.*at nonce 3/);

  await anvil.mine();
  writeProfile({ per_block: 20, actions: [{ ...actions[0], for_each: "range(3)" }] });
  await keeper.stop();
  await app.succeed("accept");
  const shorter = await startMonitored(app, "keeper");
  await anvil.mine();
  await shorter.untilMetrics((m) => m['jobs{state="waiting"}'] === 3);
  await page.goto(shorter.url + new URL(page.url()).hash);
  await expectText(page, "#jobs .row", /gone.*success.*open/);
});

test("an open transaction bears the name of its job", async (t) => {
  const { anvil, app, job } = await startWorld(t, Tasks, { actions: [chore("sweep", 1)] });
  await job.send("setDue", [1, true]);
  await anvil.automine(false);
  // glibc then overwrites freed memory, so a name that outlives its place would show.
  const env = { GLIBC_TUNABLES: "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0" };
  const keeper = await startMonitored(app, "keeper", env);
  await keeper.untilMetrics((m) => m.pending_transactions === 1);
  const { stored } = JSON.parse((await keeper.get("status.json")).text);
  assert.equal(stored.open[0].label, "sweep");
});

test("a revert stays in the history, and a job that rests says so", async (t) => {
  const chain = { explorer: "https://explorer.example" };
  const actions = [chore("flaky", 1), { ...chore("work", "item + 10"), for_each: "range(9)" }];
  const { job, proxy, app } = await startWorld(t, Tasks, { actions }, { chain });
  await job.send("setDue", [1, true]);
  const loseRace = async () => {
    proxy.onNextCall("eth_sendRawTransaction", async () => {
      await job.send("setBroken", [1, true]);
    });
    const run = await app.run("keeper once --json");
    await job.send("setBroken", [1, false]);
    return run.find({ type: "receipt", outcome: "reverted" });
  };
  const { hash } = await loseRace();
  for (let id = 10; id < 19; id++) await job.send("setDue", [id, true]);
  for (let i = 0; i < 9; i++) await app.succeed("keeper once", { ACTIONS: "work" });
  await loseRace();
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(200);

  const page = await visit(keeper, DESK, []);
  await expectText(page, ".job", /resting.*flaky.*backing off until block/);
  const link = page.locator(`a[href="https://explorer.example/tx/${hash}"]`);
  assert.equal(await link.count(), 0);
  await page.getByRole("link", { name: "Older" }).click();
  await link.waitFor();
  await page.getByRole("link", { name: "unsuccessful" }).click();
  await page.waitForFunction(() => document.querySelectorAll(".transaction").length === 2);
  await expectText(page, ".transaction", /reverted.*flaky.*cost 0\.0\d+ ETH.*block \d+.*\d+ s ago/);
});

test("the page has the newest balance, a token's bounty, and why a call is stuck", async (t) => {
  const token = { call: "job.earn(2)", bounty: "result.paid" };
  const actions = [
    chore("work", 1),
    { ...chore("claim", 2), ...token, bounty_token: { price: "2 ether", decimals: 18 } },
  ];
  const env = { MAX_FEE_GWEI: "9" };
  const { anvil, job, proxy, app } = await startWorld(t, Tasks, { actions }, { env });
  await job.send("setDue", [2, true]);
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilMetrics((m) => m['receipts_total{outcome="success"}'] === 1);
  const page = await visit(keeper, DESK, ["earned tokens valued at 0.02 ETH"]);
  assert.doesNotMatch(await page.locator(".tiles").textContent(), /net|earned/);

  await anvil.rpc("anvil_setBalance", WALLET, "0x0");
  await job.send("setDue", [1, true]);
  await keeper.untilMetrics((m) => m['jobs{state="held back"}'] === 1);
  await expectText(page, ".tiles", /Wallet, read \d+ s ago0 ETH/);

  proxy.hold();
  await anvil.rpc("anvil_setBalance", WALLET, toQuantity(10n ** 18n));
  await anvil.mine();
  await keeper.untilMetrics((m) => m.pending_transactions === 1);
  await setBaseFee(anvil, 40n * GWEI);
  await anvil.mine();
  const head = await anvil.blockNumber();
  await keeper.untilMetrics((m) => m.last_block === head);
  await expectText(page, ".tiles", /Wallet, read \d+ s ago1 ETH/);
  await expectText(page, ".job", /open.*a replacement would be over MAX_FEE_GWEI \(9\)/);
});

test("a stranger's pending transaction is named as the cause of a pause", async (t) => {
  const { anvil, app } = await startWorld(t, Tasks, { actions: [chore("work", 1)] });
  await anvil.automine(false);
  await anvil.rpc("eth_sendTransaction", { from: WALLET, to: WALLET });
  const keeper = await startMonitored(app, "keeper");
  await keeper.untilHealth(200, /paused/);
  const page = await visit(keeper, DESK, ["with warnings", "something else is using its key"]);
  assert.doesNotMatch(await page.locator("#health").textContent(), /by itself/);
});

test("held, parked and skipped posts come with their text and whole commands", async (t) => {
  const kinds = ["telegram", "discordWebhook", "slack", "webhook"];
  const world = await startPublishing(t, kinds, { DISCORD_IF_UNCLEAR: "skip" });
  const { app, post, telegram, discordWebhook, slack } = world;
  for (const service of [telegram, discordWebhook]) service.plan(() => reply(503));
  slack.plan(() => slack.refusal);
  const [key] = post(2);
  await app.run("relay once");
  const relay = await startMonitored(app, "relay");
  await relay.untilHealth(503, /slack: post \S+ is parked[^]*discord|discord: [^]*slack: post/);

  const page = await visit(relay, PHONE, ["Needs attention", `discord: post ${key} was skipped`]);
  await expectText(page, "#unposted .row", /telegram.*held.*Note 1.*See whether it is there/);
  await expectText(page, "#unposted .row", /slack.*parked.*Note 1/);
  await expectText(page, "#unposted .row", /discord.*skipped.*Note 1.*by hand/);
  for (const counts of [/slack.*1 posted · 1 parked/, /discord.*1 posted · 1 skipped/])
    await expectText(page, "#destinations .row", counts);
  await expectText(
    page,
    "#posts .row",
    /Note 1.*discord: skipped.*slack: parked.*telegram: held.*webhook: posted/,
  );
  await expectText(page, "#posts .row", /Note 2.*telegram: waiting/);

  const commands = await page.locator(".command").allTextContents();
  assert.equal(commands.length, 5);
  for (const command of commands.filter((text) => text.endsWith("retry")))
    await app.succeed(command.replace("keepwatch ", ""));
  await relay.untilMetrics((m) => m.pending_posts === 0 && m.healthy === 1);
  await expectText(page, "#posts .row", /Note 1.*slack: posted.*telegram: posted/);
  await expectText(page, "#health", "Working, with warnings");
});

test("a relay that restarts without its node shows its stored cursor", async (t) => {
  const { app, node, proxy, scan } = await startBoard(t);
  await scan();
  const { block } = (await app.succeed("status --json")).find({ type: "cursor" });
  assert.ok(block > 0 && block <= node.head);
  proxy.onRequest(() => DROP);
  const relay = await startMonitored(app, "relay");
  await relay.untilHealth(503, /no block has been processed/);
  const page = await visit(relay, DESK, []);
  await expectText(page, ".tiles", `Read up to${block}`);
  assert.doesNotMatch(await page.locator(".tiles").textContent(), /none yet/);
});

test("a proxy's error is no answer, and a hidden tab notices a dead service", async (t) => {
  const { app } = await startBoard(t);
  const relay = await startMonitored(app, "relay");
  await relay.untilHealth(200);
  const page = await visit(relay, DESK, ["Healthy"]);
  for (const status of [502, 200]) {
    await page.route(/status\.json/, (route) => route.fulfill({ status, json: { error: "no" } }));
    await expectText(page, "#health", "No answer");
    await page.unrouteAll();
    await expectText(page, "#health", "Healthy");
  }
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  await relay.kill();
  await page.waitForFunction(() => document.title.startsWith("No answer"));
});
