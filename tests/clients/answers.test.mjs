// Provokes each error that a client can give, and checks the class that src/chain puts it in.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { encodeFunctionData, parseEther, toFunctionSelector } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { accounts } from "../support/accounts.mjs";
import { toQuantity } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { GWEI } from "../support/keeper.mjs";
import { projectPath } from "../support/paths.mjs";
import { compile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { BALANCE, BLOCK_GAS } from "./client.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

const { Failing } = compile(`contract Failing {
    error Refused();
    function refuse() external pure { revert Refused(); }
    function blame() external pure { revert("rate limit"); }
    function silent() external pure { revert(); }
    function invalid() external pure { assembly { invalid() } }
    function spin() external pure { while (true) {} }
}`);

const WALLET = accounts.keeper.address;
const UNKNOWN_HASH = `0x${"ab".repeat(32)}`;
const TRANSFER = { from: WALLET, to: WALLET, gas: 21_000 };

/** Puts `[method, ...params]` calls to the node as one batch, through the product's own code. */
async function ask(node, ...calls) {
  const lines = calls.map(([method, ...params]) => `${method} ${JSON.stringify(params)}\n`);
  const running = promisify(execFile)(projectPath("build/checked/tests/rpc_ask"), [node.url]);
  running.child.stdin.end(lines.join(""));
  const { stdout } = await running;
  return stdout.trim().split("\n").map(JSON.parse);
}

/**
 * Gives `check(what, call, expected)`, where `expected` is a class, or classes by client with `others`
 * for the rest. Each check is a subtest.
 */
const checker = (t, client, node) => (what, call, expected) =>
  t.test(what, async () => {
    const [{ status, message }] = await ask(node, call);
    assert.equal(status, expected[client.name] ?? expected.others ?? expected, message ?? "ok");
  });

async function startPool(t, client, options) {
  const node = await client.start(options);
  await node.automine(false);
  const check = checker(t, client, node);
  const send = async (what, fields, expected) =>
    check(what, ["eth_sendRawTransaction", await node.sign({ ...TRANSFER, ...fields })], expected);
  return { node, send };
}

const priced = (tip, cap) => ({ maxPriorityFeePerGas: tip, maxFeePerGas: cap });

scenario("each refusal of the pool has its class", async (t, client) => {
  const { node, send } = await startPool(t, client);
  await node.transact(TRANSFER);
  const first = { nonce: 1, ...priced(8n * GWEI, 16n * GWEI) };
  await send("a good transaction", first, "ok");
  await send("the same again", first, "known");
  await send("a used nonce", { nonce: 0 }, "nonce_low");
  await send("both fees 5 % up", { nonce: 1, ...priced(84e8, 168e8) }, "underpriced");
  await send("only the cap up", { nonce: 1, ...priced(8e9, 32e9) }, "underpriced");
  await send("both fees an eighth up", { nonce: 1, ...priced(9e9, 18e9) }, "ok");
  await send("too much value", { nonce: 2, value: BALANCE }, "no_funds");
  await send("more gas than a block has", { nonce: 2, gas: BLOCK_GAS + 1 }, "refused");
  await send("more gas than Osaka allows", { nonce: 2, gas: 2 ** 24 + 1 }, "refused");
  await send("another chain", { nonce: 2, chainId: 1 }, "refused");

  // What a pool keeps for later, or lets through.
  await send("a gap in the nonces", { nonce: 9 }, "ok");
  await send("a cap under the base fee", { nonce: 2, ...priced(1, 1) }, "ok");
  await send("no tip", { nonce: 3, ...priced(0, 9e9) }, { geth: "underpriced", others: "ok" });
  await send("too little gas", { nonce: 4, gas: 20_000 }, { ethereumjs: "ok", others: "refused" });
  const data = `0x${"ff".repeat(1000)}`;
  const floor = { nonce: 5, data, gas: 40_000 };
  await send("less gas than the calldata's floor", floor, { ethereumjs: "ok", others: "refused" });
  const costly = { nonce: 6, ...priced(GWEI, parseEther("0.001")) };
  await send("a fee over 1 ETH", costly, { geth: "refused", others: "ok" });
});

scenario(
  "a full pool's refusals have their classes",
  async (t, client) => {
    const args = ["--txpool.nolocals", "--txpool.globalslots=1", "--txpool.globalqueue=1"];
    const { send } = await startPool(t, client, { args });
    const rival = { from: accounts.rival.address, ...priced(5e9, 9e9) };
    await send("the first", { ...rival, nonce: 0 }, "ok");
    await send("the last that fits", { ...rival, nonce: 1 }, "ok");
    await send("a cheaper one", { nonce: 0, ...priced(1e9, 5e9) }, "underpriced");
    await send("a dearer one with a gap", { nonce: 5, ...priced(9e9, 20e9) }, "pool_full");
    const large = { data: `0x${"00".repeat(100_000)}`, gas: 2_000_000 };
    await send("one too large to fit", { nonce: 0, ...large, ...priced(9e9, 20e9) }, "pool_full");
  },
  onlyGeth("its pool has no limit for transactions that come by RPC"),
);

scenario(
  "the refusals for a wallet with EIP-7702 code have their classes",
  async (t, client) => {
    const { node, send } = await startPool(t, client, { args: ["--txpool.nolocals"] });
    const authorization = await privateKeyToAccount(accounts.keeper.key).signAuthorization({
      address: accounts.team.address,
      chainId: node.chainId,
      nonce: 0,
    });
    const sponsor = accounts.deployer.address;
    await node.transact({
      from: sponsor,
      to: sponsor,
      gas: 99_000,
      authorizationList: [authorization],
    });
    const gas = 50_000;
    await send("a gap", { nonce: 3, gas }, "nonce_high");
    await send("the first", { nonce: 1, gas }, "ok");
    await until(async () => (await node.nonce(WALLET, "pending")) === 2);
    await send("a second", { nonce: 2, gas }, "pool_full");
  },
  onlyGeth("its pool treats such a wallet like any other"),
);

scenario("each failure of a call has its class", async (t, client) => {
  const node = await client.start();
  const { address: to, abi } = await deploy(node, Failing);
  const check = checker(t, client, node);
  const call = (functionName, more) => ({
    from: WALLET,
    to,
    data: encodeFunctionData({ abi, functionName }),
    gas: toQuantity(30_000),
    ...more,
  });
  const [refused] = await ask(node, ["eth_call", call("refuse"), "latest"]);
  assert.deepEqual([refused.status, refused.revert], ["revert", toFunctionSelector("Refused()")]);

  for (const [name, expected] of Object.entries({
    refuse: "revert",
    blame: "revert",
    silent: "revert",
    invalid: "execution_failed",
    spin: "execution_failed",
  })) {
    await check(`a call of ${name}`, ["eth_call", call(name), "latest"], expected);
    // EthereumJS gives the gas that a failing call has used.
    const estimate = ["eth_estimateGas", call(name), "latest"];
    await check(`an estimate of ${name}`, estimate, { ethereumjs: "ok", others: expected });
  }
  for (const [what, data] of Object.entries({
    "a jump to nowhere": "0x600056",
    "an empty stack": "0x01",
    "a full stack": "0x5b5f5f56",
    "a read past the return data": "0x60015f5f3e",
  })) {
    const creation = { from: WALLET, data, gas: toQuantity(99_000) };
    await check(what, ["eth_call", creation, "latest"], {
      hardhat: "revert",
      others: "execution_failed",
    });
  }
  const transfer = { from: WALLET, to: WALLET };
  const poor = { ...transfer, from: `0x${"12".repeat(20)}`, gasPrice: toQuantity(9n * GWEI) };
  await check("a price without funds", ["eth_call", poor, "latest"], {
    geth: "no_funds",
    others: "ok",
  });
  await check(
    "a price under the base fee",
    ["eth_call", { ...transfer, gasPrice: "0x1" }, "latest"],
    {
      geth: "execution_failed",
      others: "ok",
    },
  );
  await check("an unknown method", ["eth_nothing"], "unsupported");
  await check("a malformed address", ["eth_getBalance", "0x1", "latest"], "invalid");
});

scenario("a block that the node lacks counts as lag", async (t, client) => {
  const node = await client.start();
  await node.mine(3);
  const fork = await node.checkpoint();
  const replaced = await node.transact(TRANSFER);
  await node.mine();
  await node.reorg(fork);
  await node.mine(2);

  const check = checker(t, client, node);
  const call = { to: WALLET };
  const byHash = (blockHash) => ["eth_call", call, { blockHash, requireCanonical: true }];
  const takesHashes = { ethereumjs: "invalid", others: "lagging" };
  await check("a call by number", ["eth_call", call, "0x99"], "lagging");
  await check("a nonce by number", ["eth_getTransactionCount", WALLET, "0x99"], "lagging");
  await check("a call by hash", byHash(UNKNOWN_HASH), takesHashes);
  await check("a call at a replaced block", byHash(replaced.blockHash), takesHashes);
  await check("logs by hash", ["eth_getLogs", { blockHash: UNKNOWN_HASH }], "lagging");
  // Hardhat gives what it has, so the relay proves each range's last block by itself.
  const range = { fromBlock: "0x1", toBlock: "0x99" };
  await check("logs past the head", ["eth_getLogs", range], { hardhat: "ok", others: "lagging" });
});

scenario(
  "the limits that an operator sets have their classes",
  async (t, client) => {
    const node = await client.start({
      args: [
        "--rpc.rangelimit=2",
        "--rpc.logquerylimit=1",
        "--rpc.evmtimeout=1ms",
        "--rpc.gascap=0",
        "--rpc.batch-request-limit=3",
        "--rpc.batch-response-max-size=1000",
      ],
    });
    const check = checker(t, client, node);
    await check(
      "a receipt before the index",
      ["eth_getTransactionReceipt", UNKNOWN_HASH],
      "lagging",
    );
    await check("no final block yet", ["eth_getBlockByNumber", "finalized", false], "unsupported");
    const { address: to } = await deploy(node, Failing, [], { gas: 1_000_000 });
    await node.mine(5);
    await check("a wide range", ["eth_getLogs", { fromBlock: "0x0", toBlock: "0x5" }], "too_much");
    await check("many addresses", ["eth_getLogs", { address: [WALLET, to] }], "too_much");
    const spin = { to, data: toFunctionSelector("spin()") };
    await check("a slow call", ["eth_call", spin, "latest"], "timed_out");

    const answers = await ask(node, ...Array(10).fill(["eth_blockNumber"]));
    assert.deepEqual(
      answers.map(({ status }) => status),
      Array(10).fill("ok"),
    );
    const large = await ask(node, ...Array(3).fill(["eth_getBlockByNumber", "latest", false]));
    assert.deepEqual(
      large.map(({ status }) => status),
      ["ok", "ok", "ok"],
    );
  },
  onlyGeth("it has no such settings"),
);
