// Many views travel in one call, and get the answers that they would get alone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { keccak256, numberToHex } from "viem";
import { startAnvil } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { HANG, httpReply, rpcError, startProxy } from "../support/proxy.mjs";
import { seededRandom } from "../support/random.mjs";
import { checkBulkAnswers, startReader, view, Views, viewsIn } from "../support/views.mjs";

const word = (number) => numberToHex(number, { size: 32 });
const range = (count) => Array.from({ length: count }, (_, index) => index);
const plainAnswers = (count) => range(count).map((id) => `ok ${word(3 * id)}`);
const timeOf = (answer) => Number(answer.slice(3, 69));

const without = (count) => (call, forward) =>
  forward({ ...call, params: call.params.slice(0, count) });
const refusing =
  (count, message = "too many arguments", code = -32602) =>
  ({ params }) =>
    params.length > count ? rpcError(message, code) : undefined;

/** `pass` also gives the eth_calls and the requests that it cost. */
async function start(t, { node, timeoutMs, endpoints = 1 } = {}) {
  const anvil = await startAnvil(t, node);
  const contract = await deploy(anvil, Views);
  const proxies = await Promise.all(range(endpoints).map(() => startProxy(t, anvil)));
  const ask = startReader(
    t,
    proxies.map(({ url }) => url),
    timeoutMs,
  );
  const [proxy] = proxies;
  const pass = async (views, keys) => {
    const [calls, requests] = [proxy.callsOf("eth_call").length, proxy.requests.length];
    return {
      ...(await ask({ views, ...keys })),
      calls: proxy.callsOf("eth_call").length - calls,
      requests: proxy.requests.length - requests - 1,
    };
  };
  const many = (name, count, keys) => range(count).map((id) => view(contract, name, id, keys));
  return { anvil, contract, proxy, proxies, pass, many };
}

test("hostile views get the answers of single calls", async (t) => {
  const size = 200;
  const costs = await checkBulkAnswers(t, await startAnvil(t), seededRandom(), { passes: 4, size });
  assert.ok(costs.at(-1) < size / 3, `${costs}`);
});

test("a hundred views cost one call, even if they revert or write", async (t) => {
  const { pass, many } = await start(t);
  const views = ["plain", "refuse", "refuseInWords", "write"].flatMap((name) => many(name, 25));
  const first = await pass(views, { price: 5e9 });
  const second = await pass(views, { price: 6e9 });
  assert.deepEqual([second.calls, second.requests], [1, 1]);
  assert.deepEqual(second.answers, first.answers);
  assert.equal(second.answers.at(-1), `ok ${word(25)}`);
});

for (const isStatic of [false, true]) {
  test(`10,000 ${isStatic ? "static" : "other"} views cost at most 8 calls, and few bytes`, async (t) => {
    const { proxy, pass, many } = await start(t);
    const { answers, calls } = await pass(many("plain", 10_000, { isStatic }));
    assert.deepEqual(answers, plainAnswers(10_000));
    assert.ok(calls <= 8, `${calls}`);
    assert.ok(JSON.stringify(proxy.callsOf("eth_call")).length < 10 * 10_000);
  });
}

test("functions that write, though declared as views, still share one call", async (t) => {
  const { pass, many } = await start(t);
  const views = ["write", "tryToWrite"].flatMap((name) => many(name, 50, { isStatic: true }));
  const expected = range(100).map((i) => `ok ${word((i % 50) + 1)}`);
  const first = await pass(views);
  const second = await pass(views);
  assert.deepEqual([first.answers, second.answers, second.calls], [expected, expected, 1]);
  assert.ok(first.calls < 10, `${first.calls}`);
});

test("a view that spoils a bulk call is asked alone from then on", async (t) => {
  const { contract, pass, many } = await start(t);
  const spoilers = [view(contract, "burn", 1), view(contract, "flood", 1_000_000)];
  const views = [...spoilers, ...many("plain", 100)];
  await pass(views);
  const { answers, calls, requests } = await pass(views);
  assert.deepEqual(answers.slice(2), plainAnswers(100));
  assert.deepEqual([answers[0], answers[1].length], ["execution_failed 0x", 2_000_005]);
  assert.deepEqual([calls, requests], [3, 1]);
});

test("costly views are spread over as many calls as the node's gas demands", async (t) => {
  const { contract, pass } = await start(t, { node: { args: ["--gas-limit=10000000"] } });
  const views = range(100).map((id) => view(contract, "toil", 300_000 + id));
  const expected = range(100).map((id) => `ok ${word(300_000 + id)}`);
  assert.deepEqual((await pass(views)).answers, expected);
  const { answers, calls, requests } = await pass(views);
  assert.deepEqual(answers, expected);
  assert.ok(calls <= 5 && requests === 1, `${calls} calls in ${requests} requests`);
});

test("an endpoint's limit on a request's size is learned", async (t) => {
  const { contract, proxy, pass } = await start(t);
  let refusals = 0;
  proxy.onRequest(({ calls }) =>
    JSON.stringify(calls).length > 50_000 && ++refusals ? httpReply(413, "too large") : undefined,
  );
  const ids = range(1000).map((id) => BigInt(keccak256(word(id))) >> 8n); // They share no bytes.
  const views = ids.map((id) => view(contract, "plain", id));
  const expected = ids.map((id) => `ok ${word(3n * id)}`);
  assert.deepEqual((await pass(views)).answers, expected);
  refusals = 0;
  const { answers, calls } = await pass(views);
  assert.deepEqual([answers, calls, refusals], [expected, 2, 0]);
});

for (const [how, hook] of [
  ["refuses", refusing(2)],
  ["vaguely refuses", refusing(2, "something went wrong", -32000)],
  ["ignores", without(2)],
]) {
  test(`on a node that ${how} overrides, views go in parallel batches at the head`, async (t) => {
    const { anvil, contract, proxy, pass, many } = await start(t);
    proxy.onCall("eth_call", hook);
    const views = many("plain", 350);
    assert.deepEqual((await pass(views, { price: 5e9 })).answers, plainAnswers(350));
    const { time, answers } = await pass([view(contract, "clock", 0)], { lead: 12 });
    const head = Number((await anvil.block()).timestamp);
    assert.deepEqual([time, timeOf(answers[0])], [head, head]);

    let open = 0;
    let release;
    const allOpen = new Promise((resolve) => (release = resolve));
    proxy.onRequest(async ({ batch }) => {
      if (batch && ++open === 4) release();
      if (batch) await allOpen;
    });
    const later = await pass(views, { price: 5e9 });
    assert.deepEqual([later.answers, later.calls], [plainAnswers(350), 350]);
  });
}

test("a vague error does not cost a call its price where overrides work", async (t) => {
  const { contract, proxy, pass } = await start(t);
  const priced = view(contract, "context", 0);
  proxy.onCall("eth_call", ({ params: [{ data, gasPrice }] }) =>
    data === priced.data && gasPrice ? rpcError("something went wrong") : undefined,
  );
  const { answers, takesOverrides } = await pass([priced], { price: 8e9 });
  assert.deepEqual([answers, takesOverrides], [["unknown 0x"], true]);
});

test("views see the next block, alone and in bulk, for one call a pass", async (t) => {
  const { anvil, pass, many } = await start(t);
  const head = await anvil.block();
  const next = { lead: 12, baseFee: 3e9, price: 4e9 };
  const seen = [Number(head.timestamp) + 12, Number(head.number) + 1, 3e9];
  await pass(many("clock", 10), next);
  for (const count of [1, 10]) {
    const { time, answers, calls } = await pass(many("clock", count), next);
    assert.deepEqual([time, calls], [seen[0], 1]);
    assert.equal(answers[0], `ok 0x${[...seen, 0].map((it) => word(it).slice(2)).join("")}`);
  }
});

for (const [how, hook] of [
  ["refuses", refusing(3)],
  ["ignores", without(3)],
]) {
  for (const count of [1, 10]) {
    test(`a failover to a node that ${how} block overrides returns ${count} to the head`, async (t) => {
      const { anvil, proxies, pass, many } = await start(t, { endpoints: 2 });
      const head = Number((await anvil.block()).timestamp);
      proxies[1].onCall("eth_call", hook);
      assert.equal((await pass(many("clock", count), { lead: 12 })).time, head + 12);
      proxies[0].onCall("eth_call", () => httpReply(503));
      const { time, answers } = await pass(many("clock", count), { lead: 12 });
      assert.deepEqual([time, ...answers.map(timeOf)], Array(count + 1).fill(head));
    });
  }
}

for (const [how, reply, rests] of [
  ["hangs", HANG, true],
  ["gets a 504", httpReply(504, "Gateway Timeout"), false],
]) {
  test(`a view that ${how} fails alone, and spoils no later pass`, async (t) => {
    const { proxy, pass, many } = await start(t, { timeoutMs: 1500 });
    const views = many("plain", 40);
    let tries = 0;
    proxy.onCall("eth_call", (call) =>
      viewsIn(call).includes(views[5].data) && ++tries ? reply : undefined,
    );
    const expected = plainAnswers(40).with(5, "timed_out 0x");
    assert.deepEqual((await pass(views)).answers, expected);
    tries = 0;
    assert.deepEqual((await pass(views)).answers, expected);
    assert.ok(tries <= (rests ? 0 : 1), `${tries}`);
  });
}

test("a node that answers no eth_call is an outage, and blames no view", async (t) => {
  const { proxy, pass, many } = await start(t);
  proxy.onCall("eth_call", () => httpReply(504, "Gateway Timeout"));
  const { problem, calls } = await pass(many("plain", 1000));
  assert.match(problem, /HTTP 504/);
  assert.ok(calls <= 6, `${calls}`);
  proxy.heal();
  assert.deepEqual((await pass(many("plain", 1000))).answers, plainAnswers(1000));
});
