// A profile's `apis`, against services on loopback.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  encodeAbiParameters,
  encodeFunctionData,
  parseAbiParameters,
  parseEther,
  toHex,
} from "viem";
import { accounts } from "../support/accounts.mjs";
import { startApi } from "../support/api.mjs";
import { freePort } from "../support/http.mjs";
import { assertMined, GWEI, setBaseFee, startKeeper, verdict } from "../support/keeper.mjs";
import { EXIT, ON_SQLITE } from "../support/keepwatch.mjs";
import { compile, compileFile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { startWorld } from "../support/world.mjs";

const { Toll } = compileFile("tests/contracts/Toll.sol");
const WALLET = accounts.keeper.address;
const DRY = { DRY_RUN: "true" };
const QUOTE = {
  function: "quote(uint256 id) returns (uint256 price)",
  url: "PRICES_URL",
  get: "/latest?id={id}",
};
const PUSH = { name: "push", call: "job.setPrice(quote(1).price)" };

const profileOf = (api, action, ...others) => ({
  apis: [{ ...QUOTE, ...api }],
  actions: [{ ...PUSH, ...action }, ...others],
});
const pushOf = (run) => verdict(run.find({ type: "decision" }), "push");
const calldata = (functionName, ...args) =>
  encodeFunctionData({ abi: Toll.abi, functionName, args });
const journal = async (app) =>
  (await app.succeed("export transactions --json")).lines.map(({ inputs }) => inputs);

async function start(t, profile, { answer = '{"price": 7}', env, ...options } = {}) {
  const api = await startApi(t, answer);
  const settings = { PRICES_URL: api.url, ...env };
  const world = await startWorld(t, Toll, profile, { env: settings, ...options });
  api.requests.length = 0;
  return { ...world, api };
}

test("accept and a dry run show the answer, and the journal keeps it", async (t) => {
  const { api, app, job, once } = await start(t, profileOf({}, { every: "1h" }));
  assert.match((await app.succeed("accept")).stdout, /apis of push.*"quote\(1\).price":"7"/);
  assert.match((await app.succeed("keeper once", DRY)).stdout, /it uses {"quote\(1\).price":"7"}/);
  api.answer = '{"price": 8}';
  assert.deepEqual(pushOf(await once()).inputs, { "quote(1).price": "8" });
  assert.equal(await job.read("price"), 8n);
  assert.deepEqual(await journal(app), ['{"quote(1).price":"8"}']);
  assert.equal(api.requests[0].path, "/latest?id=1");
});

test("a service is asked only once the other conditions hold", async (t) => {
  const when = "quote(1).price > 5 and not job.closed()";
  const { api, job, once } = await start(t, profileOf({}, { every: "1h", when }));
  await job.send("setClosed", [true]);
  assert.match(pushOf(await once()).reason, /not job.closed\(\) is false/);
  assert.equal(api.requests.length, 0);
  await job.send("setClosed", [false]);
  api.answer = '{"price": 5}';
  assert.match(pushOf(await once()).reason, /quote\(1\).price > 5 is false/);
  api.answer = '{"price": 6}';
  await once();
  await once();
  assert.equal(await job.read("price"), 6n);
  assert.equal(api.requests.length, 2);
});

test("numbers stay exact, and what does not fit its type is refused", async (t) => {
  const { api, app, writeProfile } = await start(t, profileOf());
  const read = async (price) => {
    api.answer = `{"price": ${price}}`;
    const { inputs, reason } = pushOf(await app.run("keeper once --json", DRY));
    return inputs?.["quote(1).price"] ?? reason;
  };
  const max = String(2n ** 256n - 1n);
  assert.equal(await read(max), max);
  assert.equal(await read('"9007199254740993"'), "9007199254740993");
  assert.equal(await read('"0xff"'), "255");
  assert.equal(await read("1.5E+21"), "1500000000000000000000");
  assert.match(await read("1.5"), /a fraction; give the result `decimals`/);
  for (const price of [2n ** 256n, -1, true, "[1]", '"7\\u0000"', '""', "1e999999999"])
    assert.match(await read(price), /at "\/price" in its answer: it is no uint256/, `${price}`);
  assert.match(await read(null), /the uint256 is missing/);
  writeProfile(profileOf({ decimals: { price: 18 } }));
  assert.equal(await read("1234.567890123456789012999"), "1234567890123456789012");
  assert.equal(await read("1e-7"), "100000000000");
});

test("a POST carries typed arguments, and results fill any type", async (t) => {
  const types = "(address who, int24[2] ticks)[] rows, string note, bool ok";
  const profile = profileOf(
    {
      function: `quote(string name, uint8 count, uint256[] ids) returns (${types})`,
      get: undefined,
      post: "/find/{name}",
      body: { name: "{name}", page: { size: "{count}", ids: "{ids}" }, exact: true },
      pick: { note: "/a~1b/0" },
    },
    {
      let: { found: `quote('a/b &"c', 2, [3])` },
      call: "job.keep(encode(found.rows, found.note, found.ok))",
    },
  );
  const rows = [{ who: WALLET, ticks: [-1, 2] }];
  const answer = JSON.stringify({ rows, "a/b": ['é "12"'], ok: true });
  const { api, job, once } = await start(t, profile, { answer });
  await once();
  const { method, path, body } = api.requests[0];
  assert.deepEqual(
    [method, path, JSON.parse(body)],
    [
      "POST",
      "/find/a%2Fb%20%26%22c",
      { name: 'a/b &"c', page: { size: 2, ids: ["3"] }, exact: true },
    ],
  );
  const expected = encodeAbiParameters(parseAbiParameters(types), [rows, 'é "12"', true]);
  assert.equal(await job.read("kept"), expected);
});

test("a failing service fails its own job, and says how", async (t) => {
  const other = { name: "other", call: "job.setFee(1)" };
  const { api, app } = await start(t, profileOf({ timeout: "1s" }, {}, other));
  const check = async (reason, env) => {
    const run = await app.run("keeper once --json", { ...DRY, ...env });
    assert.equal(pushOf(run).state, "failing");
    assert.match(pushOf(run).reason, reason);
    assert.equal(run.find({ type: "decision" }).action, "other");
  };
  for (const [answer, reason] of [
    [(_, response) => response.writeHead(500).end('{"price": 7}'), /HTTP 500/],
    [(_, response) => response.writeHead(302, { location: api.url }).end(), /HTTP 302/],
    [() => {}, /timed out|time-out|timeout/i],
    [`{"price": 7${" ".repeat(2 ** 20)}}`, /limit of 1048576 bytes/],
    ["<html>", /not JSON/],
    ["[".repeat(50000), /not JSON/],
  ]) {
    api.answer = answer;
    await check(reason);
  }
  await check(/connect/i, { PRICES_URL: `http://127.0.0.1:${await freePort()}` });
  await check(/PRICES_URL is not set/, { PRICES_URL: undefined });
  api.answer = "{}";
  (await app.run("accept")).expect(EXIT.FAULT, /the API quote\(1\).*missing/);
});

test("other jobs run while a service hangs, and its answer needs no new block", async (t) => {
  const other = { name: "other", every: "1h", call: "job.setFee(1)" };
  const world = await start(t, profileOf({ timeout: "60s" }, { every: "1h" }, other));
  const { api, job } = world;
  let release;
  api.answer = () => new Promise((resolve) => (release = resolve));
  const keeper = await startKeeper(world);
  await keeper.stepUntil(async () => release && (await job.read("fee")) === 1n);
  assert.match(verdict(await keeper.step(), "push").reason, /awaits the answer to quote\(1\)/);
  release('{"price": 9}');
  await keeper.waitFor({ type: "attempt", action: "push" });
  await keeper.step();
  assert.equal(await job.read("price"), 9n);
  assert.equal(api.requests.length, 1);
});

test("on a chain without new blocks, a service is asked again", async (t) => {
  const when = "quote(1).price != job.price()";
  const world = await start(t, profileOf({ max_age: "1s" }, { when }));
  const { api, app, job } = world;
  api.answer = (_, response) => response.writeHead(503).end();
  const keeper = app.start("keeper run --json");
  const reasonIs = (reason) => (line) =>
    line.type === "decision" && reason.test(verdict(line, "push").reason);
  await keeper.waitFor(reasonIs(/HTTP 503/));
  api.answer = '{"price": 0}';
  await keeper.waitFor(reasonIs(/is false/));
  api.answer = '{"price": 3}';
  await until(async () => (await job.read("price")) === 3n);
});

test("a pending call keeps its answer through a kill, an outage and a bump", async (t) => {
  const when = "quote(1).price != job.price()";
  const world = await start(t, profileOf({}, { when }), { env: { BUMP_AFTER_BLOCKS: "1" } });
  const { anvil, api, app, job } = world;
  let keeper = await startKeeper(world);
  const first = await keeper.waitFor({ type: "attempt" });
  api.answer = '{"price": 8}';
  await keeper.kill();
  keeper = await startKeeper(world);
  assert.equal(keeper.find({ type: "attempt" }), undefined);

  api.answer = (_, response) => response.writeHead(500).end();
  await keeper.stepUntil(async () => {
    await setBaseFee(anvil, BigInt(first.maxFee) + GWEI / 10n);
    return keeper.find({ type: "attempt" });
  });
  assert.equal(api.requests.length, 1);
  api.answer = '{"price": 8}';
  await until(async () => (await keeper.step()) && (await job.read("price")) === 8n);
  const mined = await assertMined(anvil, ["call", "call"]);
  assert.equal(mined[0].input, calldata("setPrice", 7n));
  const prices = (await journal(app)).map((inputs) => JSON.parse(inputs)["quote(1).price"]);
  assert.deepEqual(prices, ["7", "7", "8"]);
});

test("a pending call keeps its default when the service comes back", async (t) => {
  const action = { every: "1h", call: "job.setPrice(quote(1) | default(3))" };
  const world = await start(t, profileOf({}, action), { answer: "{}" });
  const { anvil, api, app, job } = world;
  const keeper = await startKeeper(world);
  await keeper.waitFor({ type: "attempt" });
  await keeper.kill();
  api.answer = '{"price": 8}';
  const next = await startKeeper(world);
  assert.equal(verdict(await next.catchUp(), "push").state, "open");
  await next.step();
  await assertMined(anvil, ["call"]);
  assert.equal(await job.read("price"), 3n);
  assert.deepEqual(await journal(app), ['{"quote(1).price":null}']);
  assert.equal(api.requests.length, 1);
});

test("a script gives the calldata, within the listed selectors", async (t) => {
  const profile = profileOf(
    { function: "script() returns (bool canExec, bytes callData)", get: "/" },
    {
      call: undefined,
      when: "script().canExec",
      to: "job",
      data: "script().callData",
      selectors: ["setPrice(uint256)"],
    },
  );
  const answer = '{"canExec": false, "message": "nothing to do"}';
  const { anvil, api, app, job, once } = await start(t, profile, { answer });
  assert.equal(pushOf(await once()).state, "waiting");
  api.answer = JSON.stringify({ canExec: true, callData: calldata("setFee", 1n) });
  assert.match(pushOf(await app.run("keeper once --json")).reason, /selector/);
  api.answer = JSON.stringify({ canExec: true, callData: calldata("setPrice", 4n) });
  await once();
  assert.equal(await job.read("price"), 4n);
  await assertMined(anvil, ["call"]);
});

test("a profile is refused if an answer could choose a target, a function or a job", async (t) => {
  const { app, writeProfile } = await start(t, profileOf(), { accept: false });
  const raw = { call: undefined, to: "job", data: "0x" };
  const there = { there: "if(quote(1) > 0, job, wallet)" };
  for (const [profile, message] of [
    [profileOf({}, { call: "job(address(quote(1))).pass()" }), /cannot choose where/],
    [profileOf({}, { ...raw, let: there, to: "there" }), /cannot choose where/],
    [{ let: there, ...profileOf({}, { ...raw, to: "there" }) }, /cannot choose where/],
    [profileOf({}, { ...raw, data: "encode(quote(1))" }), /from an API, so list the selectors/],
    [profileOf({}, { for_each: "range(quote(1))" }), /quote asks an API/],
    [profileOf({}, { key: "quote(1)" }), /quote asks an API/],
    [profileOf({}, { bounty: "quote(1)" }), /quote asks an API/],
    [{ reads: { a: "quote(1)" }, ...profileOf() }, /quote asks an API/],
    [{ let: { a: "quote(1)" }, checks: ["a > 0"], ...profileOf() }, /a asks an API/],
    [profileOf({ url: "http://127.0.0.1" }), /url: expected the name of a setting/],
    [profileOf({ url: "RPC_URL" }), /built-in setting/],
    [profileOf({ headers: { Key: "{KEEPER_PRIVATE_KEY}" } }), /built-in setting/],
    [profileOf({ rate: 0 }), /rate: expected 0.001 to 1000/],
    [profileOf({ get: "/{ids}" }), /{ids} is no argument of quote/],
    [profileOf({ pick: { price: "data.price" } }), /expected a JSON Pointer/],
    [profileOf({ function: "balance() returns (uint256)" }), /already has a meaning/],
  ]) {
    writeProfile(profile);
    (await app.run("accept")).expect(EXIT.USAGE, message);
  }
});

test("the acceptance binds the function, and not its secrets or limits", async (t) => {
  const headers = { Authorization: "Bearer {PRICES_KEY}" };
  const env = { PRICES_KEY: "first-secret" };
  const { app, once, writeProfile } = await start(t, profileOf({ headers }), { env });
  const moved = await startApi(t, '{"price": 7}');
  const pasted = QUOTE.function.replaceAll(" ", "\u00a0");
  writeProfile(profileOf({ headers, function: pasted, timeout: "9s" }));
  await once({ PRICES_URL: moved.url, PRICES_KEY: "second-secret" });
  assert.equal(moved.requests[0].headers.authorization, "Bearer second-secret");
  for (const change of [
    { get: "/other?id={id}" },
    { url: "OTHER_URL" },
    { pick: { price: "/other" } },
    { decimals: { price: 1 } },
    { function: "quote(uint256 id) returns (uint128 price)" },
  ]) {
    writeProfile(profileOf({ headers, ...change }));
    (await app.run("keeper once")).expect(EXIT.OPERATOR, /accept/);
  }
});

test("no secret reaches the output or the store, even if the service repeats it", async (t) => {
  const secrets = ["path-secret-1", "query-secret-2", "header-secret-3"];
  const profile = profileOf(
    { function: "quote(uint256 id) returns (string price)", headers: { "X-Key": "PRICES_KEY" } },
    { call: "job.keep(bytes(quote(1)))" },
  );
  const { api, app } = await start(t, profile, { accept: false, env: ON_SQLITE });
  const env = {
    PRICES_URL: `${api.url}/${secrets[0]}/?key=${secrets[1]}`,
    PRICES_KEY_FILE: app.write("key", `${secrets[2]}\r\n`),
    LOG_LEVEL: "debug",
  };
  const runs = [await app.succeed("accept", env), await app.succeed("keeper once --json", env)];
  assert.equal(api.requests[0].path, `/${secrets[0]}/latest?key=${secrets[1]}&id=1`);
  assert.equal(api.requests[0].headers["x-key"], secrets[2]);
  for (const status of [200, 401]) {
    api.answer = ({ path, headers }, response) =>
      response.writeHead(status).end(JSON.stringify({ price: path + headers["x-key"] }));
    runs.push(await app.run("keeper once --json", env));
    assert.match(pushOf(runs.at(-1)).reason, /repeats a secret|HTTP 401/);
  }
  const stored = readdirSync(app.stateDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"));
  assert.ok(stored.some((text) => text.includes("quote(1).price")));
  for (const text of [...stored, ...runs.map((run) => run.stdout + run.stderr)])
    for (const secret of secrets) assert.ok(!text.includes(secret), secret);
});

test("a secret is refused in whatever type it comes back", async (t) => {
  const { api, app, writeProfile } = await start(t, profileOf());
  const [text, uuid] = ["Header-Secret-3", "0A1B2C3D-4E5F-6071-8293-A4B5C6D7E8F9"];
  const digits = uuid.replaceAll("-", "");
  for (const [type, PRICES_KEY, price] of [
    ["bytes", text, toHex(`key=${text}`)],
    ["bytes32", text, toHex(text, { size: 32 })],
    ["string", text, toHex(text)],
    ["string", text, text.toUpperCase()],
    ["uint256", text, String(BigInt(toHex(text)))],
    ["uint8[]", text, [...Buffer.from(text)]],
    ["(string a, string b)", text, [text.slice(0, 7), text.slice(7)]],
    ["uint256", "0048151623420", 48151623420],
    ["int256", "48151623420", -48151623420],
    ["bytes", uuid, digits],
    ["uint256", `0x${digits}`, String(BigInt(`0x${digits}`))],
    ["address", digits, `0x${digits.toLowerCase()}00000000`],
  ]) {
    const quote = { function: `quote() returns (${type} price)`, get: "/" };
    const headers = { "X-Key": "PRICES_KEY" };
    writeProfile(profileOf({ ...quote, headers }, { call: "job.keep(encode(quote()))" }));
    api.answer = JSON.stringify({ price });
    const push = async (env) => pushOf(await app.run("keeper once --json", { ...DRY, ...env }));
    assert.match((await push({ PRICES_KEY })).reason, /repeats a secret/, `${type} ${price}`);
    assert.equal((await push({ PRICES_KEY: "another-secret" })).state, "due");
  }
});

test("a short number in another URL is no secret in an answer, but a key is", async (t) => {
  const { api, app, proxy } = await start(t, profileOf(), { answer: '{"price": 11155111}' });
  const push = async (env) => pushOf(await app.run("keeper once --json", { ...DRY, ...env }));
  assert.equal((await push({ RPC_URL: `${proxy.url}/11155111` })).state, "due");
  assert.match((await push({ PRICES_URL: `${api.url}/11155111` })).reason, /repeats a secret/);
  const key = "48151623420481516234";
  api.answer = `{"price": ${key}}`;
  assert.match((await push({ RPC_URL: `${proxy.url}/${key}` })).reason, /repeats a secret/);
});

/** Has each of `count` jobs ask its own question. */
const askMany = (api, count) =>
  profileOf(api, { for_each: `range(${count})`, call: "job.setPrice(quote(item))" });

// A busy machine can only widen the gaps that these two tests demand.
test("a service is asked no faster than its rate", async (t) => {
  const { api, app } = await start(t, askMany({ rate: 2.5 }, 4), { accept: false });
  const began = performance.now();
  const times = [];
  api.answer = () => times.push(performance.now() - began) && '{"price": 7}';
  await app.succeed("keeper once", DRY);
  assert.equal(times.length, 4);
  times.forEach((ms, i) => assert.ok(ms >= i * 399, `request ${i} came after ${ms} ms`));
});

test("Retry-After puts off the next request", async (t) => {
  const { api, app } = await start(t, profileOf(), { accept: false });
  const times = [];
  api.answer = (_, response) =>
    times.push(performance.now()) && response.writeHead(429, { "retry-after": "3" }).end();
  app.start("keeper run", DRY);
  await until(() => times.length > 1);
  assert.ok(times[1] - times[0] > 2990, `it came after ${times[1] - times[0]} ms`);
});

test("requests, answers and what is held of them have limits", async (t) => {
  const { api, app, writeProfile } = await start(t, profileOf(), { accept: false });
  const reasonOf = async (profile, answer) => {
    writeProfile(profile);
    api.answer = answer;
    api.requests.length = 0;
    return pushOf(await app.run("keeper once --json", DRY)).reason;
  };
  const ofSize = (size) => '{"price": 7}'.padEnd(size);
  const ofValues = (count) => JSON.stringify({ price: 7, more: Array(count).fill(0) });
  assert.equal(await reasonOf(profileOf(), ofSize(2 ** 20)), "due");
  assert.match(await reasonOf(profileOf(), ofSize(2 ** 20 + 1)), /limit of 1048576 bytes/);
  assert.equal(await reasonOf(profileOf(), ofValues(99_990)), "due");
  assert.match(await reasonOf(profileOf(), ofValues(100_000)), /over 100,000 values/);

  const post = (size) => profileOf({ get: undefined, post: "/", body: { a: "x".repeat(size) } });
  assert.equal(await reasonOf(post(65_000), ofSize(0)), "due");
  assert.match(await reasonOf(post(65_536), ofSize(0)), /request would be over 65536 bytes/);
  assert.equal(api.requests.length, 0);

  let [open, most] = [0, 0];
  await reasonOf(askMany({ rate: 1000, max_age: "1h" }, 70), async () => {
    most = Math.max(most, ++open);
    await until(() => most >= 8);
    open--;
    return ofSize(2 ** 20);
  });
  assert.equal(most, 8);
  const jobs = (await app.succeed("jobs --json", DRY)).filter({ type: "job" });
  assert.equal(jobs.filter(({ reason }) => /over 64 MiB together/.test(reason)).length, 6);
});

test("a reload takes a new secret from .env, whose name may be near a built-in one", async (t) => {
  const profile = profileOf({ url: "SENT_URL" }, { when: "quote(1).price != job.price()" });
  const world = await start(t, profile, { answer: '{"price": 0}', accept: false });
  const { api, app, job } = world;
  app.write(".env", `SENT_URL=${api.url}\n`);
  await app.succeed("accept");
  const keeper = await startKeeper(world);
  const moved = await startApi(t, '{"price": 5}');
  app.write(".env", `SENT_URL=${moved.url}/moved-secret-1\n`);
  process.kill(keeper.pid, "SIGHUP");
  await until(async () => (await keeper.step()) && (await job.read("price")) === 5n);
  const { stdout } = await app.succeed("export history --json");
  assert.match(stdout, /reload/);
  assert.doesNotMatch(stdout + keeper.stderr, /moved-secret/);
});

test("a log outlasts a slow and a failing service, and then gets its one call", async (t) => {
  const { Job } = compile(`contract Job {
    uint256 public price;
    event Asked(uint256 id);
    function ask(uint256 id) external { emit Asked(id); }
    function setPrice(uint256 value) external { price = value; }
  }`);
  const api = await startApi(t, (_, response) => response.writeHead(503).end());
  const action = { on: "job.Asked", when: "quote(id) > 0", call: "job.setPrice(quote(id))" };
  const world = await startWorld(t, Job, profileOf({}, action), { env: { PRICES_URL: api.url } });
  const keeper = await startKeeper(world);
  await world.job.submit("ask", [4]);
  await until(async () => verdict(await keeper.step(), "push").state === "failing");
  api.answer = '{"price": 7}';
  await until(async () => (await keeper.step()) && (await world.job.read("price")) === 7n);
  await keeper.step(2);
  await assertMined(world.anvil, ["call"]);
  assert.equal(api.requests.at(-1).path, "/latest?id=4");
});

test("a past block is judged without asking a service", async (t) => {
  const { anvil, api, app } = await start(t, profileOf());
  const run = await app.run(`keeper once --json --block ${await anvil.blockNumber()}`);
  assert.match(pushOf(run).reason, /no API is asked here/);
  assert.equal(api.requests.length, 0);
});

for (const [source, price] of [
  ["a view", "job.price()"],
  ["an API", "quote(1).price"],
])
  test(`a bounty in a token is valued at the live price from ${source}`, async (t) => {
    const profile = profileOf(
      {},
      {
        when: "not job.closed()",
        call: "job.earn()",
        value: "job.fee()",
        bounty: "result",
        bounty_token: { price, decimals: 18 },
      },
    );
    const { api, app, job, once } = await start(t, profile, { env: { MAX_VALUE_ETH: "1" } });
    const runAt = async (ether) => {
      api.answer = `{"price": ${parseEther(ether)}}`;
      await job.send("setPrice", [parseEther(ether)]);
      const { eligible, bounty } = pushOf(await once());
      return [eligible, BigInt(bounty)];
    };
    assert.deepEqual(await runAt("0.25"), [false, parseEther("0.005")]);
    assert.deepEqual(await runAt("3"), [true, parseEther("0.06")]);
    const [inputs] = await journal(app);
    assert.equal(JSON.parse(inputs)["bounty_token.price"], String(parseEther("3")));
  });
