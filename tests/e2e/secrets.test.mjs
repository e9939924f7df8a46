// Each kind of key against anvil, and markers in every secret that must turn up nowhere.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { encryptKeystoreJsonSync } from "ethers";
import { accounts } from "../support/accounts.mjs";
import { freePort, serve } from "../support/http.mjs";
import { startJob } from "../support/job.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { DATABASE_PASSWORD, startPostgres } from "../support/postgres.mjs";
import { httpReply, rpcError } from "../support/proxy.mjs";
import { startSigner } from "../support/signer.mjs";
import { until } from "../support/until.mjs";

const { keeper } = accounts;
const marker = (name) => `Planted${name}0123456789`;
const PASSWORD = marker("Password");
const KEYSTORE = encryptKeystoreJsonSync(
  { address: keeper.address, privateKey: keeper.key },
  PASSWORD,
  { scrypt: { N: 1024 } },
);
const NO_RAW_KEY = { KEEPER_PRIVATE_KEY: undefined };
const KEYSTORE_ENV = { ...NO_RAW_KEY, KEEPER_KEYSTORE: "gas.json", KEEPER_PASSWORD: PASSWORD };

const base64 = (plain) => Buffer.from(plain).toString("base64");
const DESTINATIONS = ["webhook", "x", "telegram", "discord", "slack", "bluesky", "mastodon"];
const FORBIDDEN = [
  "Planted",
  base64("Planted").slice(0, 8),
  DATABASE_PASSWORD,
  keeper.key.slice(2, 34),
  Buffer.from(keeper.key.slice(2), "hex"),
];

function assertClean(where, content) {
  const bytes = Buffer.from(content);
  for (const secret of FORBIDDEN) {
    const at = bytes.indexOf(secret);
    assert.equal(at, -1, `${where} holds: ${bytes.subarray(Math.max(0, at - 200), at + 100)}`);
  }
}

const plantedUrl = (url, name) =>
  `${url.replace("//", `//${marker("User")}:${marker(`${name}Pass`)}%21@`)}/v2/${marker(name)}?key=${marker(`${name}Query`)}`;

/** All that a careless server could repeat of a request. */
function echoOf(path, { authorization = "" }, body = "") {
  const basic = /^Basic (.*)/.exec(authorization)?.[1] ?? "";
  return `echo ${authorization} ${Buffer.from(basic, "base64")} ${path} ${body}`;
}

/** Refuses every request, with its echo wherever one of the services puts an error's text. */
async function startEcho(t) {
  const echo = { status: 400, seen: [] };
  const { url } = await serve(t, async (request, response) => {
    const message = echoOf(request.url, request.headers, await text(request).catch(() => ""));
    echo.seen.push(message);
    const body = { ok: false, error: message, message, detail: message, description: message };
    response.writeHead(echo.status).end(JSON.stringify(body));
  });
  return Object.assign(echo, { url });
}

function plantedDestinations(url) {
  const tokens = `X_API_KEY X_API_SECRET X_ACCESS_TOKEN X_ACCESS_SECRET DISCORD_BOT_TOKEN
    SLACK_BOT_TOKEN BLUESKY_APP_PASSWORD MASTODON_TOKEN`.split(/\s+/);
  const urls = "X_API TELEGRAM_API DISCORD_API SLACK_API BLUESKY MASTODON".split(" ");
  return {
    ...Object.fromEntries(tokens.map((name) => [name, marker(name)])),
    ...Object.fromEntries(urls.map((name) => [`${name}_URL`, url])),
    RELAY_PUBLISH: "true",
    PUBLISH_TO: DESTINATIONS.join(),
    WEBHOOK_URL: plantedUrl(url, "Webhook"),
    WEBHOOK_SECRET: `whsec_${base64(marker("WebhookSecret"))}`,
    TELEGRAM_BOT_TOKEN: `1234:${marker("Telegram")}`,
    TELEGRAM_CHAT_ID: "1",
    DISCORD_CHANNEL_ID: "1",
    SLACK_CHANNEL: "C0123456789",
    BLUESKY_HANDLE: "relay.test",
  };
}

test("each kind of key gets a call mined", async (t) => {
  const { anvil, app } = await startJob(t, { due: 3 });
  app.write("gas.json", KEYSTORE);
  const { url } = await startSigner(t, [keeper.key]);
  for (const env of [{}, KEYSTORE_ENV, { ...NO_RAW_KEY, KEEPER_SIGNER_URL: url }]) {
    const run = await app.succeed("keeper once --json", env);
    assert.ok(run.find({ type: "receipt", outcome: "success" }), String(run));
  }
  assert.equal(await anvil.nonce(keeper.address), 3);
});

test("a signer's lie is neither journaled nor sent, and costs no nonce", async (t) => {
  const signer = await startSigner(t, [keeper.key]);
  const env = { ...NO_RAW_KEY, KEEPER_SIGNER_URL: signer.url };
  const { app, proxy } = await startJob(t, { due: 1, env });
  signer.answer = (transaction, sign) => sign({ ...transaction, value: 10n ** 18n });
  (await app.run("keeper once")).expect(EXIT.FAULT, /another transaction/);
  assert.deepEqual(proxy.sent, []);
  signer.answer = (transaction, sign) => sign(transaction);
  await app.succeed("keeper once");
  assert.deepEqual(
    proxy.sent.map(({ nonce, value }) => [nonce, value]),
    [[0, undefined]],
  );
});

test("a running keeper has locked its key, and has none in its environment", async (t) => {
  const { app } = await startJob(t, { env: ON_SQLITE });
  const run = app.start("keeper run --json");
  await run.waitFor({ type: "decision" });
  assert.match(readFileSync(`/proc/${run.pid}/limits`, "utf8"), /core file size +0 +0/);
  // ASan turns mlock into nothing.
  if (!process.env.KEEPWATCH) {
    assert.match(readFileSync(`/proc/${run.pid}/status`, "utf8"), /VmLck:\s+[1-9]/);
  }
  let environment;
  try {
    environment = readFileSync(`/proc/${run.pid}/environ`);
  } catch (error) {
    return assert.equal(error.code, "EACCES"); // Only a privileged user may look.
  }
  assertClean("the environment", environment);
});

/** Runs both services while the node, the signer and every destination echo their secrets. */
async function provokeEchoes(t, storeEnv) {
  const { anvil, app, proxy, job } = await startJob(t, { due: 9, accept: false, env: storeEnv });
  const [echo, signer] = [await startEcho(t), await startSigner(t, [keeper.key])];
  app.write("gas.json", KEYSTORE);
  Object.assign(app.env, plantedDestinations(echo.url), {
    RPC_URL: plantedUrl(proxy.url, "Rpc"),
    WS_URL: plantedUrl(echo.url.replace("http", "ws"), "Ws"),
    FINALITY: "0",
    RECEIPT_TIMEOUT_S: "1",
  });
  const runs = [await app.succeed("accept"), await app.succeed("relay once")];
  runs.push(await app.succeed("keeper once"));

  signer.answer = () => Promise.reject(new Error(`echo ${plantedUrl(signer.url, "Signer")}`));
  const remote = { ...NO_RAW_KEY, KEEPER_SIGNER_URL: plantedUrl(signer.url, "Signer") };
  runs.push((await app.run("keeper once", remote)).expect(EXIT.FAULT, /echo/));

  const ports = [await freePort(), await freePort()];
  const sendUrl = plantedUrl(echo.url, "Send");
  const services = [
    app.start("keeper run", { ...KEYSTORE_ENV, SEND_URL: sendUrl, METRICS_ADDR: ports[0] }),
    app.start("relay run --json", { LOG_FORMAT: "json", METRICS_ADDR: ports[1] }),
  ];
  await job.send("work");
  for (const name of DESTINATIONS) await services[1].waitForText(new RegExp(`${name}.*echo`));
  await until(() => echo.seen.some((line) => line.includes(marker("Send"))));

  let refusals = 0;
  proxy.onRequest(({ path, headers, calls, batch }) => {
    const message = echoOf(path, headers);
    const replies = calls.map(({ id }) => ({ jsonrpc: "2.0", id, ...rpcError(message) }));
    return refusals++ % 2 ? httpReply(401, message) : batch ? replies : replies[0];
  });
  await anvil.mine();
  for (const service of services) await service.waitForText(/echo Basic/);
  for (const port of ports) {
    for (const path of ["metrics", "healthz", "status.json", ""]) {
      const page = await (await fetch(`http://127.0.0.1:${port}/${path}`)).text();
      assert.notEqual(page, "");
      assertClean(`/${path}`, page);
    }
  }
  runs.push(await app.run("accept"), ...(await Promise.all(services.map((run) => run.stop()))));
  const reports = ["transactions", "posts", "deliveries", "history"].map((it) => `export ${it}`);
  for (const command of ["status", "status --json", ...reports]) runs.push(await app.run(command));
  for (const run of runs) assertClean(String(run).split("\n")[0], run.stdout + run.stderr);
  return app;
}

test("no secret reaches output, metrics or SQLite", async (t) => {
  const { stateDir } = await provokeEchoes(t, ON_SQLITE);
  const files = readdirSync(stateDir).map((name) => readFileSync(join(stateDir, name)));
  assert.ok(files.some((content) => content.includes("echo")));
  for (const content of files) assertClean("the state folder", content);
});

test("no secret reaches output, metrics or PostgreSQL", async (t) => {
  const url = (await startPostgres(t)).createDatabase();
  const app = await provokeEchoes(t, { DATABASE_URL: url });
  const dump = execFileSync("pg_dump", [url]);
  assert.ok(dump.includes("echo"));
  assertClean("the database", dump);
  for (const wrong of [
    url.replace(DATABASE_PASSWORD, marker("Wrong")),
    url.replace(DATABASE_PASSWORD, `${marker("Raw")}%zz`),
    `${url}?password=${marker("Query")}&nonsense=1`,
    `host=127.0.0.1 port=${new URL(url).port} password=${marker("Keyword")} nonsense`,
  ]) {
    const run = await app.run("status", { DATABASE_URL: wrong });
    assert.notEqual(run.status, EXIT.DONE);
    assertClean("the error", run.stdout + run.stderr);
  }
});
