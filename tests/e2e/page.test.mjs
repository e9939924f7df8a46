import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { JOB_PROFILE, startJob } from "../support/job.mjs";
import { startBrowser, startMonitored, startReceiver } from "../support/monitor.mjs";

const HOSTILE = `<img src=x onerror=alert(1)></script><b>${"W".repeat(120)}`;
const SCREENS = [
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
  { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
];

/** Opens the page, waits for `texts`, and checks what holds for every page. */
async function visit(browser, service, screen, texts) {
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
    .replace(/text: .*/, `text: "${HOSTILE}"\n    plot: { name: "<i>Runs", value: execution }`);
  const [browser, receiver, { anvil, job, proxy, app }] = await Promise.all([
    startBrowser(t),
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
    const first = await visit(browser, keeper, screen, [
      "Healthy",
      HOSTILE,
      job.address,
      "0.003 ETH",
    ]);
    assert.equal(await first.locator("svg path").count(), 2);
    const second = await visit(browser, relay, screen, ["3 waiting", HOSTILE, "<i>Runs"]);
    assert.equal(await second.locator("svg circle").count(), 3);
    await Promise.all([first.close(), second.close()]);
  }

  proxy.hold();
  await job.send("setDue", [1]);
  await keeper.untilMetrics((m) => m.pending_transactions === 1);
  await job.send("revise");
  await keeper.untilHealth(503);
  const page = await visit(browser, keeper, SCREENS[0], [
    "Needs attention",
    "not accepted",
    "open for",
  ]);
  await keeper.stop();
  await page.getByText("No answer").waitFor();
});
