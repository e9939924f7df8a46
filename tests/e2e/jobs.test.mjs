// Profiles at work on other people's contracts, and on the ordinary kinds of job.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { encodeFunctionData, parseEther, stringToHex, toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { compileChainlinkUpkeeps } from "../support/chainlink.mjs";
import { Contract, deploy } from "../support/contract.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { EXIT, createWorkspace } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";
import { toAddress } from "../support/scripted-node.mjs";
import { compileFile } from "../support/solc.mjs";

const require = createRequire(import.meta.url);
const { keeper: wallet, deployer, rival } = accounts;
const { UpkeepCounter, KeeperConsumer, EthBalanceMonitor } = compileChainlinkUpkeeps();
const { Chores } = compileFile("tests/contracts/Chores.sol");
const HOUR = 3600;

/** A live workspace. `profile` is a built-in name or the text of a profile. */
function prepare(t, node, profile, manifest) {
  return createWorkspace(t, {
    files: { "manifest.json": { chainId: 31337, ...manifest }, "profile.yaml": profile },
    env: {
      RPC_URL: node.url,
      DEPLOYMENT: "manifest.json",
      PROFILE: profile.includes("\n") ? "profile.yaml" : profile,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: wallet.key,
      POLL_MS: "20",
    },
  });
}

async function decide(app, env) {
  return (await app.succeed("keeper once --json", env)).find({ type: "decision" });
}

async function pass(anvil, seconds) {
  await anvil.rpc("evm_increaseTime", seconds);
  await anvil.mine();
}

test("upkeep: a check that admits only the zero address", async (t) => {
  const anvil = await startAnvil(t);
  const target = await deploy(anvil, KeeperConsumer, [HOUR]);
  const app = prepare(t, anvil, "upkeep", { target: target.address });
  await app.succeed("accept");
  assert.equal((await decide(app)).outcome, "sent");
  assert.equal(await target.read("counter"), 1n);
});

test("upkeep: an unguarded perform runs once a check, and is cancelled when stale", async (t) => {
  const anvil = await startAnvil(t);
  const proxy = await startProxy(t, anvil);
  const target = await deploy(anvil, UpkeepCounter, [1000 * HOUR, HOUR]);
  const app = prepare(t, proxy, "upkeep", { target: target.address, checkData: "0xc0ffee" });
  await app.succeed("accept");
  const keeper = await startKeeper({ anvil, app });
  await keeper.step(4);
  const [performed] = await assertMined(anvil, ["call"]);
  assert.match(performed.input, /c0ffee/);

  const heal = proxy.onCall("eth_sendRawTransaction", () => rpcError("txpool is full"));
  await pass(anvil, HOUR);
  await keeper.stepUntil(() => proxy.sent.some(({ nonce }) => nonce === 1));
  await target.send("performUpkeep", ["0x"], { from: rival.address });
  await keeper.catchUp();
  heal();
  await keeper.stepUntil(async () => (await anvil.nonce(wallet.address)) === 2);
  await assertMined(anvil, ["call", "cancel"]);
  assert.equal(await target.read("counter"), 2n);
});

test("upkeep: a contract that admits only its forwarder is explained", async (t) => {
  const anvil = await startAnvil(t);
  const needy = toAddress(0xbeef);
  const target = await deploy(anvil, EthBalanceMonitor, [rival.address, 0]);
  const app = prepare(t, anvil, "upkeep", { target: target.address });
  const idle = await app.succeed("accept --json");
  assert.equal(idle.find({ subject: "action performUpkeep" }).outcome, "not_exercised");

  await anvil.transact({ from: deployer.address, to: target.address, value: "0xffff" });
  await target.send("setWatchList", [[needy], [100], [500]]);
  (await app.run("keeper once")).expect(EXIT.FAULT, /admits only its Chainlink forwarder/);
  (await app.run("accept")).expect(EXIT.FAULT, /admits only its Chainlink forwarder/);
  await assertMined(anvil, []);

  await target.send("setKeeperRegistryAddress", [wallet.address]);
  await app.succeed("accept");
  await decide(app);
  assert.equal(await anvil.balance(needy), 500n);
});

test("resolver: only the manifest's selectors are ever signed", async (t) => {
  const anvil = await startAnvil(t);
  const chores = await deploy(anvil, Chores);
  const calldata = (functionName, ...args) => encodeFunctionData({ ...Chores, functionName, args });
  const manifest = { checker: chores.address, target: chores.address };
  const app = prepare(t, anvil, "resolver", { ...manifest, selectors: ["increase(uint256)"] });
  await chores.send("setAnswer", [false, stringToHex("too soon")]);
  await app.succeed("accept");
  assert.equal((await decide(app)).actions[0].reason, "the checker says no: too soon");

  for (const payload of [calldata("reset"), calldata("increase", 1).slice(0, 8), "0x"]) {
    await chores.send("setAnswer", [true, payload]);
    (await app.run("keeper once")).expect(EXIT.FAULT, /not among the allowed selectors/);
  }
  await chores.send("setAnswer", [true, calldata("increase", 5)]);
  await decide(app);
  assert.equal(await chores.read("count"), 5n);
  await assertMined(anvil, ["call"]);

  const selectors = [toFunctionSelector("increase(uint256)"), "reset()"];
  app.write("manifest.json", { chainId: 31337, ...manifest, selectors });
  (await app.run("keeper once")).expect(EXIT.OPERATOR, /accept/);
});

test("a VestingWallet is released on an interval", async (t) => {
  const anvil = await startAnvil(t);
  const artifact = "@openzeppelin/contracts/build/contracts/VestingWallet.json";
  const beneficiary = toAddress(0xbeef);
  const start = Number((await anvil.block()).timestamp);
  const vesting = await deploy(anvil, require(artifact), [beneficiary, start, 100 * HOUR], {
    value: parseEther("100"),
  });
  const profile = `
    name: vesting
    core: vesting
    contracts:
      vesting: { address: manifest.vesting, abi: ${projectPath("node_modules", artifact)} }
    actions:
      - name: release
        every: 10h
        when: block.timestamp > vesting.start() and vesting.releasable() >= 1 ether
        call: vesting.release()
        effect: vesting.EtherReleased`;
  const app = prepare(t, anvil, profile, { vesting: vesting.address });
  await app.succeed("accept");

  const outcomes = [(await decide(app)).outcome];
  for (const hours of [2, 9, 2]) {
    await pass(anvil, hours * HOUR);
    outcomes.push((await decide(app)).outcome);
  }
  assert.deepEqual(outcomes, ["idle", "sent", "idle", "sent"]);
  assert.equal((await anvil.balance(beneficiary)) / parseEther("1"), 13n);
});

test("the swaps of a Uniswap v2 factory's pairs are announced", async (t) => {
  const anvil = await startAnvil(t);
  const artifact = (name) => {
    const { abi, bytecode } = require(`@uniswap/v2-core/build/${name}.json`);
    return { abi, bytecode: `0x${bytecode}` };
  };
  const factory = await deploy(anvil, artifact("UniswapV2Factory"), [deployer.address]);
  const mint = () => deploy(anvil, artifact("ERC20"), [parseEther("1000")]);
  const base = await mint();

  async function openPair() {
    const other = await mint();
    await factory.send("createPair", [base.address, other.address]);
    const address = await factory.read("getPair", [base.address, other.address]);
    const pair = new Contract(anvil, artifact("UniswapV2Pair").abi, address);
    for (const token of [base, other]) await token.send("transfer", [address, parseEther("100")]);
    await pair.send("mint", [deployer.address]);
    const first = (await pair.read("token0")) === base.address ? base : other;
    return async (paid, got) => {
      await first.send("transfer", [address, parseEther(paid)]);
      // An estimate falls short if the block lands in the next second, when the pair writes more.
      await pair.send("swap", [0, parseEther(got), rival.address, "0x"], { gas: 500_000 });
      return `${address}: ${paid} UNI-V2 in, ${got} out, to 0x3C44…93BC`;
    };
  }

  const profile = `
    name: uniswap
    core: factory
    contracts:
      factory: { address: manifest.factory, abi: abi/factory.json }
      erc20:
        abi:
          - function symbol() view returns (string)
          - function decimals() view returns (uint8)
    children:
      pair:
        abi: abi/pair.json
        found: { event: factory.PairCreated, address: pair }
        facts:
          symbol: erc20(pair.token0()).symbol()
          decimals: erc20(pair.token0()).decimals()
    announce:
      - event: pair.Swap
        text: "{pair}: {amount0In | units(decimals)} {symbol} in, {amount1Out | ether} out, to {to | short}"`;
  const app = prepare(t, anvil, profile, { factory: factory.address });
  app.write("own/abi/factory.json", artifact("UniswapV2Factory").abi);
  app.write("own/abi/pair.json", artifact("UniswapV2Pair"));
  const env = { DRY_RUN: "true", PROFILE: app.write("own/uniswap.yaml", profile) };
  async function announced() {
    await anvil.finalize();
    const run = await app.succeed("relay once --json", env);
    return run.filter({ type: "post" }).map(({ text }) => text);
  }

  const swapA = await openPair();
  const early = [await swapA("1.5", "1.25")];
  assert.deepEqual(await announced(), early);
  const swapB = await openPair();
  const late = [await swapB("2", "0.5"), await swapA("3", "1")];
  assert.deepEqual(await announced(), late);
});

const choresProfile = (action) => `
  name: chores
  core: chores
  params: { TOKEN_PRICE: 0.002 ether }
  contracts:
    chores:
      address: manifest.chores
      abi:
        - function harvest(uint256 id)
        - function reward(uint256 amount)
        - event Rewarded(address indexed to, uint256 amount)
  actions:
    - { name: chore, ${action} }`;

test("the elements of a list are served in turn, though all stay due", async (t) => {
  const anvil = await startAnvil(t);
  const chores = await deploy(anvil, Chores);
  const action = `for_each: manifest.ids, call: chores.harvest(item), expected: [fallow]`;
  const ids = [7, 1, "8", 7, "0x09"];
  const app = prepare(t, anvil, choresProfile(action), { chores: chores.address, ids });
  await app.succeed("accept");
  const harvested = [];
  for (let i = 0; i < 6; i++) {
    await decide(app);
    harvested.push(await chores.read("harvested", [i]));
  }
  assert.deepEqual(harvested, [7n, 8n, 9n, 7n, 8n, 9n]);
});

test("a listed address without code costs no gas", async (t) => {
  const anvil = await startAnvil(t);
  const chores = await deploy(anvil, Chores);
  const action = `for_each: manifest.targets, call: chores(item).harvest(7)`;
  const targets = [toAddress(0xbeef), (await deploy(anvil, Chores)).address];
  const app = prepare(t, anvil, choresProfile(action), { chores: chores.address, targets });
  (await app.run("accept")).expect(EXIT.FAULT, /bEEF has no code/);
  const dry = await app.run("keeper once --json", { DRY_RUN: "true" });
  assert.equal(dry.find({ type: "decision" }).actions[0].job, `chore[${targets[1]}]`);
});

test("a bounty is found in an event, and a token's is valued at its stated price", async (t) => {
  const anvil = await startAnvil(t);
  const proxy = await startProxy(t, anvil);
  const chores = await deploy(anvil, Chores);
  const inEvent = `call: chores.reward(2500000),
      bounty_event: { event: chores.Rewarded, when: to == wallet, amount: amount }`;
  const inToken = `${inEvent}, bounty_token: { price: TOKEN_PRICE, decimals: 6 }`;
  const app = prepare(t, proxy, choresProfile(inEvent), { chores: chores.address });
  await app.succeed("accept");
  assert.equal((await decide(app, { DRY_RUN: "true" })).actions[0].bounty, "2500000");
  assert.equal((await decide(app)).outcome, "idle");

  app.write("profile.yaml", choresProfile(inToken));
  assert.equal((await decide(app, { TOKEN_PRICE: "0.000000001" })).outcome, "idle");
  const run = await app.succeed("keeper once --json");
  assert.equal(run.find({ type: "decision" }).actions[0].bounty, `${parseEther("0.005")}`);
  assert.equal(run.find({ type: "receipt" }).outcome, "success");

  proxy.onCall("eth_simulateV1", () => rpcError("the method does not exist", -32601));
  (await app.run("keeper once")).expect(EXIT.FAULT, /lacks eth_simulateV1/);
  await assertMined(anvil, ["call"]);
});
