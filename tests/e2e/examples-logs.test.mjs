// The examples that live on logs, on other people's contracts, with kills in the middle.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { encodeFunctionData, parseEther, toHex, zeroAddress, zeroHash } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil } from "../support/anvil.mjs";
import { compileChainlinkUpkeeps } from "../support/chainlink.mjs";
import { deploy } from "../support/contract.mjs";
import { assertMined, startKeeper } from "../support/keeper.mjs";
import { createWorkspace } from "../support/keepwatch.mjs";
import { compileMorpho } from "../support/morpho.mjs";
import { projectPath } from "../support/paths.mjs";
import { toAddress } from "../support/scripted-node.mjs";
import { compile, compileFile } from "../support/solc.mjs";
import { passTime } from "../support/world.mjs";

const { keeper: wallet, deployer } = accounts;
const HOUR = 3600;
const calls = (count) => Array(count).fill("call");

async function prepare(t, anvil, profile, manifest) {
  const app = createWorkspace(t, {
    manifest: { ...manifest, chainId: anvil.chainId },
    env: {
      RPC_URL: anvil.url,
      PROFILE: profile.endsWith(".yaml") ? projectPath("examples", profile) : profile,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: wallet.key,
      POLL_MS: "20",
    },
  });
  await app.succeed("accept");
  return app;
}

test("a timelock's operations are executed after their delay, with or without a salt", async (t) => {
  const anvil = await startAnvil(t);
  const { TimelockController } = compileFile(
    "@openzeppelin/contracts/governance/TimelockController.sol",
  );
  const roles = [[deployer.address], [zeroAddress], zeroAddress];
  const timelock = await deploy(anvil, TimelockController, [HOUR, ...roles]);
  const schedule = async (data, salt, delay) => {
    const operation = [toAddress(0xbeef), 0, data, zeroHash, salt];
    await timelock.send("schedule", [...operation, delay]);
    return timelock.read("hashOperation", operation);
  };
  const executed = async () => (await timelock.events("CallExecuted")).map(({ args }) => args.id);
  const plain = await schedule("0x01", zeroHash, HOUR);
  const cancelled = await schedule("0x02", zeroHash, HOUR);
  const app = await prepare(t, anvil, "timelock.yaml", { timelock: timelock.address });

  let keeper = await startKeeper({ anvil, app });
  const salted = await schedule("0x03", toHex(7, { size: 32 }), HOUR);
  await timelock.send("cancel", [cancelled]);
  await keeper.step(2);
  assert.deepEqual(await executed(), []);
  await keeper.kill();
  const late = await schedule("0x04", toHex(8, { size: 32 }), 3 * HOUR);
  await passTime(anvil, HOUR);

  await (await startKeeper({ anvil, app })).kill();
  keeper = await startKeeper({ anvil, app });
  await keeper.step(4);
  assert.deepEqual(await executed(), [plain, salted]);
  await passTime(anvil, 2 * HOUR);
  await keeper.catchUp();
  await keeper.step(2);
  assert.deepEqual(await executed(), [plain, salted, late]);
  await assertMined(anvil, calls(3));

  for (const data of [["0x05"], ["0x06", "0x07"]]) {
    const [targets, values] = [data.map(() => toAddress(0xbeef)), data.map(() => 0)];
    await timelock.send("scheduleBatch", [targets, values, data, zeroHash, zeroHash, HOUR]);
  }
  await passTime(anvil, HOUR);
  await keeper.catchUp();
  await keeper.kill();
  await (await startKeeper({ anvil, app })).step(3);
  await assertMined(anvil, calls(5));
  const done = (await timelock.events("CallExecuted")).map(({ args }) => args.data);
  assert.deepEqual(done.slice(3).sort(), ["0x05", "0x06", "0x07"]);
});

const { Borrowers } = compile(`
  struct Market { address loan; address collateral; address oracle; address irm; uint256 lltv; }
  interface Lender {
    function supplyCollateral(Market memory, uint256, address, bytes memory) external;
    function borrow(Market memory, uint256, uint256, address, address) external;
    function setAuthorization(address, bool) external;
    function approve(address, uint256) external;
  }
  contract Borrower { constructor(Lender morpho) { morpho.setAuthorization(msg.sender, true); } }
  contract Borrowers {
    function open(Lender morpho, Market memory market, uint256[] memory debts) external {
      Lender(market.collateral).approve(address(morpho), type(uint256).max);
      for (uint256 i; i < debts.length; i++) {
        address borrower = address(new Borrower(morpho));
        morpho.supplyCollateral(market, 100 ether, borrower, "");
        morpho.borrow(market, debts[i], 0, borrower, borrower);
      }
    }
  }`);

test("ten of 300 Morpho borrowers turn unhealthy, and are liquidated in one block", async (t) => {
  const anvil = await startAnvil(t);
  const { Morpho, ERC20Mock, OracleMock } = compileMorpho();
  const morpho = await deploy(anvil, Morpho, [deployer.address]);
  const [loan, collateral] = [await deploy(anvil, ERC20Mock), await deploy(anvil, ERC20Mock)];
  const [oracle, crowd] = [await deploy(anvil, OracleMock), await deploy(anvil, Borrowers)];
  const [lltv, plenty] = [parseEther("0.8"), parseEther("1000000")];
  const terms = [loan.address, collateral.address, oracle.address, zeroAddress, lltv];
  await oracle.send("setPrice", [10n ** 36n]);
  await morpho.send("enableIrm", [zeroAddress]);
  await morpho.send("enableLltv", [lltv]);
  const [, market] = (await morpho.send("createMarket", [terms])).logs[0].topics;
  await collateral.send("setBalance", [crowd.address, plenty]);
  for (const { address } of [deployer, wallet]) {
    await loan.send("setBalance", [address, plenty]);
    await loan.send("approve", [morpho.address, plenty], { from: address });
  }
  await morpho.send("supply", [terms, plenty, 0, deployer.address, "0x"]);
  const debts = Array.from({ length: 60 }, (_, i) => parseEther(i % 30 ? "50" : "79"));
  const open = () => crowd.send("open", [morpho.address, terms, debts], { gas: 25_000_000 });
  for (let i = 0; i < 3; i++) await open();

  const manifest = { morpho: morpho.address, market, deployBlock: morpho.deployBlock };
  const app = await prepare(t, anvil, "morpho.yaml", manifest);
  await (await startKeeper({ anvil, app })).kill();
  await open();
  let keeper = await startKeeper({ anvil, app });
  await open();
  await oracle.send("setPrice", [9n * 10n ** 35n]);
  const fall = await anvil.blockNumber();
  await keeper.catchUp();
  await keeper.kill();
  keeper = await startKeeper({ anvil, app });
  await keeper.step(3);

  const borrows = await morpho.events("Borrow");
  const risky = borrows.filter(({ args }) => args.assets > parseEther("50"));
  const liquidations = await morpho.events("Liquidate");
  assert.deepEqual([borrows.length, risky.length], [300, 10]);
  assert.deepEqual(
    liquidations.map(({ args, blockNumber }) => [args.borrower, Number(blockNumber)]).sort(),
    risky.map(({ args }) => [args.onBehalf, fall + 1]).sort(),
  );
  await assertMined(anvil, calls(11)); // The first is the allowance.
});

test("the built-in upkeep performs LogUpkeepCounter once for each log", async (t) => {
  const anvil = await startAnvil(t);
  const target = await deploy(anvil, compileChainlinkUpkeeps().LogUpkeepCounter, [1000], {
    gas: 3_000_000,
  });
  const example = readFileSync(projectPath("examples/log-upkeep.json"), "utf8");
  const manifest = JSON.parse(example.replaceAll(`0x${"1".repeat(40)}`, target.address));
  await target.send("setAuto", [false]);
  await target.send("start"); // Before the first start, so it is not served.
  const app = await prepare(t, anvil, "upkeep", manifest);

  let keeper = await startKeeper({ anvil, app });
  const { transactionHash } = await target.send("start");
  await keeper.catchUp();
  await keeper.kill();
  await target.send("start");
  await target.send("start");
  await (await startKeeper({ anvil, app })).kill();
  keeper = await startKeeper({ anvil, app });
  await keeper.step(4);
  assert.equal(await target.read("counter"), 3n);
  const [first] = await assertMined(anvil, calls(3));
  assert.ok(first.input.includes(transactionHash.slice(2)));
});

test("upkeep and resolver take a list of targets, and serve them in one block", async (t) => {
  const anvil = await startAnvil(t);
  const { UpkeepCounter } = compileChainlinkUpkeeps();
  const counter = () => deploy(anvil, UpkeepCounter, [1000 * HOUR, HOUR]);
  const counters = [await counter(), await counter(), await counter(), await counter()];
  const [a, b, c, d] = counters.map(({ address }) => address);
  const { Checker } = compile(`contract Checker {
    bytes data; constructor(bytes memory given) { data = given; }
    function checker() external view returns (bool, bytes memory) { return (true, data); } }`);
  const call = { abi: UpkeepCounter.abi, functionName: "performUpkeep", args: ["0x"] };
  const checker = (await deploy(anvil, Checker, [encodeFunctionData(call)])).address;
  await passTime(anvil, HOUR);
  const selectors = ["performUpkeep(bytes)"];
  for (const [profile, manifest] of [
    ["upkeep", { core: a, targets: [a, { target: b, checkData: "0xc0ffee" }] }],
    ["resolver", { core: c, selectors, targets: [c, d].map((target) => ({ checker, target })) }],
  ]) {
    const keeper = await startKeeper({ anvil, app: await prepare(t, anvil, profile, manifest) });
    await keeper.kill();
    await anvil.mine();
  }
  for (const each of counters) assert.equal(await each.read("counter"), 1n);
  assert.match((await assertMined(anvil, calls(4)))[1].input, /c0ffee/);
});

test("upkeeps that revert, burn all gas or flood harm no other of their list", async (t) => {
  const anvil = await startAnvil(t);
  const { Moody } = compile(`contract Moody {
    uint mood; bool public due;
    function set(uint given) external { mood = given; due = true; }
    function checkUpkeep(bytes calldata) external view returns (bool, bytes memory) {
      require(mood != 1, "broken");
      if (mood == 2) assembly { invalid() }
      if (mood == 3) assembly { return(0, 2000000) }
      return (due, "");
    }
    function performUpkeep(bytes calldata) external {
      require(mood != 4, "only the forwarder");
      if (mood == 5) assembly { invalid() }
      due = false;
    } }`);
  const [moods, upkeeps] = [[0, 1, 2, 3, 0, 4, 5, 0], []];
  while (upkeeps.length < moods.length) upkeeps.push(await deploy(anvil, Moody));
  const targets = upkeeps.map(({ address }) => address);
  const app = await prepare(t, anvil, "upkeep", { core: targets[0], targets });
  for (const [i, mood] of moods.entries()) await upkeeps[i].send("set", [mood]);
  await (await startKeeper({ anvil, app })).step();
  await assertMined(anvil, calls(3));
  assert.deepEqual(await Promise.all(upkeeps.map((each) => each.read("due"))), moods.map(Boolean));
});
