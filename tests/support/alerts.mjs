// The places that alerts go to.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { json, text } from "node:stream/consumers";
import { defer } from "./cleanup.mjs";
import { serve } from "./http.mjs";
import { startReceiver } from "./monitor.mjs";
import { until } from "./until.mjs";

export const forAlerts = (env) =>
  Object.fromEntries(Object.entries(env).map(([name, value]) => [`ALERT_${name}`, value]));

/** A webhook for alerts. `statesOf(name)` is what it has had, and `awaits` gives the next body. */
export async function startPager(t) {
  const pager = await startReceiver(t);
  const { WEBHOOK_URL, WEBHOOK_SECRET } = pager.env;
  const awaited = new Set();
  return Object.assign(pager, {
    env: { ALERT_TO: "webhook", ...forAlerts({ WEBHOOK_URL, WEBHOOK_SECRET }) },
    statesOf: (name) => pager.bodies.filter((it) => it.name === name).map((it) => it.state),
    async awaits(name, state = "firing") {
      const body = await until(
        () => pager.bodies.find((it) => it.name === name && it.state === state && !awaited.has(it)),
        { what: { toString: () => `${name} ${state} among ${JSON.stringify(pager.bodies)}` } },
      );
      awaited.add(body);
      return body;
    },
  });
}

/** Counts the `beats` of a HEARTBEAT_URL. */
export async function startHeartbeat(t) {
  const heartbeat = { beats: 0 };
  const { url } = await serve(t, (request, response) => response.end(`${++heartbeat.beats}`));
  return Object.assign(heartbeat, { url });
}

/**
 * PagerDuty's Events API v2, after its OpenAPI file (PagerDuty/api-schema) and its guide
 * (PagerDuty/developer-docs). It keeps the `events` that it takes, and the `open` incidents. It
 * first answers with each status in `refusals`, or drops the connection for a 0.
 */
export async function startPagerDuty(t) {
  const key = "0123456789abcdef0123456789abcdef";
  const [events, open, refusals] = [[], new Set(), []];
  const faultOf = ({ routing_key, event_action, dedup_key, payload }) => {
    if (routing_key !== key) return "Invalid routing key";
    if (!dedup_key || dedup_key.length > 255) return "'dedup_key' is invalid";
    if (event_action === "resolve") return null;
    if (event_action !== "trigger") return "'event_action' is invalid";
    if (!payload?.summary || payload.summary.length > 1024) return "'summary' is invalid";
    if (!payload.source) return "'source' is missing";
    return !/^(critical|error|warning|info)$/.test(payload.severity) && "'severity' is invalid";
  };
  const { url } = await serve(t, async (request, response) => {
    const answer = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (`${request.method} ${request.url}` !== "POST /v2/enqueue") return answer(404);
    const event = await json(request);
    const refusal = refusals.shift();
    if (refusal === 0) return request.socket.destroy();
    if (refusal) return answer(refusal, { status: "error", message: "Try again" });
    const fault = faultOf(event);
    if (fault) return answer(400, { status: "invalid event", message: "Invalid", errors: [fault] });
    events.push(event);
    open[event.event_action === "trigger" ? "add" : "delete"](event.dedup_key);
    answer(202, { status: "success" }); // The schema requires no more.
  });
  const env = forAlerts({ PAGERDUTY_KEY: key, PAGERDUTY_API_URL: url });
  return { events, open, refusals, env };
}

/** A real SMTP server, which takes the user "ops" with the password "p@ssw0rd-1". */
export async function startSmtp(t, { host = "127.0.0.1", tls, ...options } = {}) {
  const { SMTPServer } = await import("smtp-server");
  const mails = [];
  const server = new SMTPServer({
    ...(tls && { key: readFileSync(tls.key), cert: readFileSync(tls.certificate) }),
    disabledCommands: tls ? [] : ["STARTTLS"],
    authOptional: !tls,
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ username, password }, session, done) =>
      password === "p@ssw0rd-1" ? done(null, { user: username }) : done(new Error("No")),
    async onData(stream, { envelope, secure }, done) {
      const to = envelope.rcptTo.map(({ address }) => address);
      mails.push({ to, secure, raw: await text(stream) });
      done();
    },
    ...options,
  });
  server.on("error", () => {}); // A client that refuses the certificate.
  await once(server.listen(0, host), "listening");
  defer(t, () => server.close());
  const address = `${host}:${server.server.address().port}`;
  const env = {
    SMTP_URL: `smtp://${address}`,
    EMAIL_FROM: "keeper@example.org",
    EMAIL_TO: "a@example.org, b@example.org",
  };
  return { mails, address, env: forAlerts(env) };
}
