// A running service's METRICS_ADDR, a webhook for its posts, and a browser for its page.
import { execFileSync } from "node:child_process";
import { json } from "node:stream/consumers";
import { defer } from "./cleanup.mjs";
import { serve } from "./http.mjs";
import { until } from "./until.mjs";

/** Starts `<service> run` on a free port, and adds ways to look at it. */
export async function startMonitored(app, service, env) {
  const run = app.start(`${service} run`, { METRICS_ADDR: "0", ...env });
  [, run.url] = await run.waitForText(/metrics at (http:\/\/[^/]+\/)/);
  run.get = async (path, options) => {
    const response = await fetch(run.url + path, options);
    return { status: response.status, headers: response.headers, text: await response.text() };
  };
  /** The samples by name and labels, without the common prefix. */
  run.metrics = async () => {
    const samples = (await run.get("metrics")).text.matchAll(/^keepwatch_(.+) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  };
  const eventually = (probe, what) =>
    until(probe, { everyMs: 25, what: { toString: () => `${what} of ${run}` } });
  /** Waits until the samples satisfy `holds`, and gives them. */
  run.untilMetrics = (holds) =>
    eventually(() => run.metrics().then((samples) => holds(samples) && samples), holds);
  run.untilHealth = (status, reason = /^/) =>
    eventually(async () => {
      const health = await run.get("healthz");
      return health.status === status && reason.test(health.text) && health.text;
    }, `${status} ${reason}`);
  return run;
}

/** Collects the `bodies` of posts, or answers with another `status`. `env` publishes to it. */
export async function startReceiver(t) {
  const receiver = { bodies: [], status: 200 };
  const { url } = await serve(t, async (request, response) => {
    const body = await json(request).catch(() => null);
    if (body && receiver.status === 200) receiver.bodies.push(body);
    response.writeHead(receiver.status).end();
  });
  const secret = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;
  const env = {
    RELAY_PUBLISH: "true",
    PUBLISH_TO: "webhook",
    WEBHOOK_URL: url,
    WEBHOOK_SECRET: secret,
  };
  return Object.assign(receiver, { url, env });
}

export async function startBrowser(t) {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  defer(t, () => browser.close());
  return browser;
}
