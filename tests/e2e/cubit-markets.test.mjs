// CUBIT's child markets: scripted Forges and hooks beside the recording of the real parent.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { encodeAbiParameters, parseAbiParameters, stringToHex, toFunctionSelector } from "viem";
import { parse, stringify } from "yaml";
import { textsOf } from "../support/board.mjs";
import { verdict } from "../support/keeper.mjs";
import { projectPath } from "../support/paths.mjs";
import { recordedView, recording, startRecordedApp } from "../support/recording.mjs";
import { eventEncoder, revert, RpcFailure, toAddress } from "../support/scripted-node.mjs";

const moduleUpdated = eventEncoder(
  "event ModuleUpdated(bytes32 indexed module, address indexed previous, address indexed current, uint256 revision)",
);
const LAUNCH =
  "event ChildLaunched(address indexed token, address indexed hook, address indexed by";
const launchedV1 = eventEncoder(`${LAUNCH}, address team, uint256 fee)`);
const launchedV2 = eventEncoder(
  `${LAUNCH}, address quote, address team, uint256, uint256, uint256)`,
);
const funded = eventEncoder("event WallFunded(uint256 indexed, int24 indexed, uint256, uint128)");
const absorbed = eventEncoder("event WallAbsorbed(uint256 indexed, uint256, uint256)");

const [ETH, USDC, WBTC, OLD_FORGE, FORGE, ANYONE] = [0, 0xc1, 0xc2, 0xf1, 0xf2, 0xa].map(toAddress);
const LAUNCH_VALUES = { [ETH]: 375n * 10n ** 16n, [USDC]: 10n ** 10n, [WBTC]: 12_030_000n }; // Mainnet's.
const START = recording.headers.length;

async function startMarkets(t) {
  const { node, app } = await startRecordedApp(t, { CHILD_MARKETS: "true" });
  const views = new Map();
  const answer = (to, signature, types, ...values) =>
    views.set(
      to + toFunctionSelector(signature),
      encodeAbiParameters(parseAbiParameters(types), values),
    );
  node.view = (call, block) => {
    const result = views.get(call.to + call.data.slice(0, 10)) ?? recordedView(call, block);
    if (result === "0x") throw revert();
    return result;
  };
  for (const [quote, symbol, decimals] of [
    [USDC, "USDC", 6],
    [WBTC, "WBTC", 8],
  ]) {
    answer(quote, "symbol()", "string", symbol);
    answer(quote, "decimals()", "uint8", decimals);
  }
  const forge = stringToHex("FORGE", { size: 32 });
  node.emit(START, [moduleUpdated(recording.manifest.v2, forge, OLD_FORGE, FORGE, 1n)]);

  let count = 0;
  /** Launches a market whose first wall is funded in the same transaction, and later emptied. */
  const launch = ({
    by = FORGE,
    quote = ETH,
    tokenFirst,
    lower = 146_380,
    added = 10n ** 18n,
    symbol = "KID",
  }) => {
    const [token, hook] = [toAddress(0x7000 + ++count), toAddress(0x8000 + count)];
    const pair = tokenFirst ? [token, quote] : [quote, token];
    answer(token, "symbol()", "string", symbol);
    answer(hook, "token()", "address", token);
    answer(hook, "poolKey()", "address, address, uint24, int24, address", ...pair, 100, 10, hook);
    answer(hook, "walls(uint256)", "int24, uint128, uint256, uint256", lower, 0n, 0n, added);
    if (by !== OLD_FORGE) answer(hook, "LAUNCH_QUOTE()", "uint256", LAUNCH_VALUES[quote]);
    const launched =
      by === OLD_FORGE
        ? launchedV1(by, token, hook, ANYONE, ANYONE, 0n)
        : launchedV2(by, token, hook, ANYONE, quote, ANYONE, 0n, 0n, 0n);
    node.emit(node.head + 1, [funded(hook, 0n, lower, added, 1n), launched]);
    node.emit(node.head + 1, [absorbed(hook, 0n, 5n * 10n ** 18n, 0n)]);
  };
  const scan = async (env) =>
    textsOf(await app.succeed(`relay once --json --from-block ${START + 1}`, env));
  return { node, app, launch, scan, answer };
}

test("each kind of hook has its own orientation and decimals", async (t) => {
  const { app, launch, scan } = await startMarkets(t);
  const markets = [
    [{ by: OLD_FORGE }, "1 ETH", "0.000000439658 ETH"],
    [{ lower: 155_500 }, "1 ETH", "0.000000176628 ETH"],
    [{ quote: USDC, lower: 350_000, added: 12_500_000n }, "12.5 USDC", "0.000631616 USDC"],
    [
      { quote: USDC, tokenFirst: true, lower: -350_010, added: 3_000_000n },
      "3 USDC",
      "0.000631616 USDC",
    ],
    [
      { quote: WBTC, tokenFirst: true, lower: -419_010, added: 150_000_000n },
      "1.5 WBTC",
      "0.00000000636753 WBTC",
    ],
  ];
  for (const [market] of markets) launch(market);
  launch({ by: ANYONE });

  const texts = await scan();
  assert.equal(texts.length, 2 * markets.length);
  for (const [i, [, added, level]] of markets.entries()) {
    assert.ok(
      texts[2 * i].includes(`wall #0 funded with ${added} at ${level} per token`),
      texts[2 * i],
    );
    assert.ok(
      texts[2 * i + 1].includes(`wall #0 at ${level} per token was emptied`),
      texts[2 * i + 1],
    );
  }
  assert.deepEqual(await scan({ CHILD_MARKETS: undefined, STATE_DIR: `${app.stateDir}2` }), []);
});

test("MIN_ANNOUNCE_ETH is the same share of a market's launch value in every quote", async (t) => {
  const { launch, scan } = await startMarkets(t);
  for (const [market, least] of [
    [{ by: OLD_FORGE }, 10n ** 15n],
    [{}, 10n ** 15n],
    [{ quote: USDC }, 2_666_667n],
    [{ quote: WBTC }, 3208n],
  ]) {
    launch({ ...market, added: least - 1n, symbol: "DUST" });
    launch({ ...market, added: least });
  }
  const fundings = (await scan()).filter((text) => text.includes("funded"));
  assert.deepEqual(
    fundings.map((text) => text.match(/\(KID\).* with (.*) at/)?.[1]),
    ["0.001 ETH", "0.001 ETH", "2.667 USDC", "0.00003208 WBTC"],
  );
});

test("a quote token whose views never end cannot stall the relay", async (t) => {
  const { node, launch, scan } = await startMarkets(t);
  node.methods.eth_call = (call, block) => {
    if (call.to !== USDC.toLowerCase()) return node.eth_call(call, block);
    throw new RpcFailure(call.gas ? "out of gas" : "execution aborted (timeout = 5s)");
  };
  launch({ quote: USDC });
  launch({});
  assert.match((await scan()).join(), /^[^,]*KID.*funded with 1 ETH/);
});

test("a child's name cannot pose as CUBIT, mention anybody or carry a link", async (t) => {
  const { launch, scan } = await startMarkets(t);
  const names = [
    "CUBIT",
    "cubit v2",
    "СUВІТ",
    "C\u200bUB1T",
    "@everyone",
    "<!channel>",
    "https://a.example",
    "a.com",
  ];
  for (const symbol of names) launch({ symbol });
  const texts = await scan();
  assert.equal(texts.length, 2 * names.length);
  for (const text of texts)
    assert.doesNotMatch(text, /cub[i1]t|ВІТ|@\w|<!|:\/\/|a\.(com|example)/i);
});

test("the keeper delivers a child's backlog, and an acceptance without that holds", async (t) => {
  const { node, app, launch, answer } = await startMarkets(t);
  const profile = parse(readFileSync(projectPath("profiles/cubit.yaml"), "utf8"));
  profile.actions = profile.actions.filter(({ name }) => name !== "deliverChild");
  answer(recording.manifest.hook.toLowerCase(), "deliverAbsorbed()", "uint256", 0n);
  app.write("parent.yaml", stringify(profile));
  await app.succeed("accept", { PROFILE: "parent.yaml" });
  const { eth_getCode } = node.methods;
  node.methods.eth_getCode = (at) => (at === toAddress(0x8002) ? "0x00" : eth_getCode(at));
  for (const [i, backlog] of [999n, 1000n].entries()) {
    launch({});
    answer(toAddress(0x8001 + i), "pendingAbsorbedTokens()", "uint256", backlog * 10n ** 18n);
    answer(toAddress(0x8001 + i), "deliverAbsorbed()", "uint256", 0n);
  }
  assert.equal((await app.run("status --json")).find({ type: "acceptance" }).accepted, true);
  node.head++;
  for (const CHILD_MARKETS of ["false", "true"]) {
    const run = await app.run("keeper once --json", { CHILD_MARKETS, ACTIONS: "deliverChild" });
    assert.equal(run.find({ type: "identity" }).accepted, true);
    const { job, state, reason } = verdict(run.find({ type: "decision" }), "deliverChild");
    const expected = [`deliverChild[${toAddress(0x8002)}]`, "due"];
    assert.deepEqual([job, state], CHILD_MARKETS === "true" ? expected : [null, "waiting"], reason);
  }
});
