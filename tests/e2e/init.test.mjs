import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { keccak256, parseAbi, parseGwei, toFunctionSelector } from "viem";
import { accounts } from "../support/accounts.mjs";
import { startAnvil, toQuantity } from "../support/anvil.mjs";
import { deploy } from "../support/contract.mjs";
import { deployCubit } from "../support/cubit.mjs";
import { createWorkspace, EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { rpcError, startProxy } from "../support/proxy.mjs";
import { compileFile } from "../support/solc.mjs";
import { followTutorial } from "../support/tutorial.mjs";

const { Awkward } = compileFile("tests/contracts/Awkward.sol");
const read = (app, name) => readFileSync(join(app.dir, name), "utf8");
const texts = (run, type) => run.filter({ type }).map(({ text }) => text);

async function start(t, files) {
  const anvil = await startAnvil(t);
  await anvil.mine(11);
  const contract = await deploy(anvil, Awkward);
  await anvil.mine(6);
  const app = createWorkspace(t, { files: { "Awkward.json": Awkward.abi, ...files } });
  return { anvil, contract, app, where: `--address ${contract.address} --rpc-url ${anvil.url}` };
}

test("from an ABI, the relay words every event at once", async (t) => {
  const { contract, app, where } = await start(t);
  await contract.send("emitAll");
  await app.succeed(`init Awkward.json ${where}`);
  assert.deepEqual(JSON.parse(read(app, "manifest.json")), {
    chainId: 31337,
    deployBlock: 12,
    awkward: contract.address,
  });
  assert.equal(statSync(join(app.dir, ".env")).mode & 0o777, 0o600);

  const posts = texts(await app.succeed("relay once --json"), "post");
  const { address } = accounts.deployer;
  assert.deepEqual(
    posts.map((text) => /^Awkward: (.*) in 0x\S+$/.exec(text)[1]),
    [
      "Plain",
      `Moved (from ${address}, amount 5)`,
      `Moved (from ${address}, step -3, done true)`,
      `Unnamed (7, ${address})`,
      `Ordered (order (9, [], hi), tag ${keccak256("0x")}, codes [0x01020304, 0x00000000])`,
      "Keywords (not 1, and 2, tx 3, args 4, block 5, awkward 6, $ 7)",
    ],
  );
});

test("each commented-out action, once uncommented, sends its own function", async (t) => {
  const { anvil, app, where } = await start(t);
  await app.succeed(`init Awkward.json ${where}`);
  app.write("profile.yaml", read(app, "profile.yaml").replace(/^ {2}# (?=- | {2})/gm, "  "));
  await app.succeed("accept");
  const calls = Awkward.abi.filter(({ stateMutability }) => /payable/.test(stateMutability));
  const live = { DRY_RUN: "false", POLL_MS: "20", KEEPER_PRIVATE_KEY: accounts.keeper.key };
  for (let pass = 0; pass <= calls.length; pass++) await app.succeed("keeper once", live);
  const sent = await anvil.mined(accounts.keeper.address, 18);
  assert.deepEqual(
    sent.map(({ input, receipt }) => [input.slice(0, 10), receipt.status]),
    calls.map((item) => [toFunctionSelector(item), "0x1"]),
  );
});

test("artifacts and odd file names give usable names", async (t) => {
  const { contract, anvil, app, where } = await start(t);
  for (const [file, content, key] of [
    ["hardhat.json", { contractName: "ERCVault", abi: Awkward.abi }, "ercVault"],
    ["out/Block.json", { abi: Awkward.abi, bytecode: { object: "0x" } }, "blockContract"],
    ["1inch{v5}.abi", `\uFEFF["event E(uint a)",\r\n"function null()"]`, "contract1inch_v5_"],
    ["twins.json", ["event E(uint indexed a)", "event E(uint b)"], "twins"],
  ]) {
    app.write(file, content);
    await app.succeed(`init ${file} ${where} --dir ${key}`);
    assert.equal(JSON.parse(read(app, `${key}/manifest.json`))[key], contract.address);
  }
  app.write("Deployed.json", { address: contract.address, abi: Awkward.abi });
  await app.succeed("init Deployed.json", { RPC_URL: anvil.url });
  await app.succeed("accept");
});

test("a Foundry broadcast gives the address, block, deployer and artifact", async (t) => {
  const { anvil, contract, app } = await start(t, { "out/Many.sol/Awkward.json": Awkward });
  const creation = (contractName, address) => ({
    transactionType: "CREATE",
    contractName,
    contractAddress: address.toLowerCase(),
    transaction: { from: accounts.deployer.address.toLowerCase() },
  });
  const broadcast = {
    transactions: [
      creation("Helper", accounts.rival.address),
      creation("Awkward", contract.address),
      { ...creation("Awkward", contract.address), transactionType: "CALL" },
    ],
    receipts: [11, 12, 13].map((block) => ({ blockNumber: toQuantity(block) })),
    chain: 31337,
  };
  const file = "broadcast/Deploy.s.sol/31337/run-latest.json";
  const init = (options) => app.run(`init ${file} --rpc-url ${anvil.url} ${options}`);
  app.write(file, { ...broadcast, chain: 1 });
  (await init("--contract Awkward")).expect(
    EXIT.USAGE,
    /on chain 31337, the deployment on chain 1/,
  );
  app.write(file, broadcast);
  (await init("")).expect(EXIT.USAGE, /--contract or --address: Helper at .*, Awkward at/);
  (await init("--contract Helper")).expect(EXIT.USAGE, /0 artifacts named Helper/);
  (await init(`--address ${contract.address} --dir other`)).expect(EXIT.DONE);
  (await init("--contract Awkward")).expect(EXIT.DONE);
  assert.equal(read(app, "manifest.json"), read(app, "other/manifest.json"));
  assert.deepEqual(JSON.parse(read(app, "manifest.json")), {
    chainId: 31337,
    deployBlock: 11,
    awkward: contract.address,
    deployer: accounts.deployer.address,
  });
});

const BROADCAST = "broadcast/Deploy.s.sol/31337/run-latest.json";
const manifestOf = (app, dir = ".") => JSON.parse(read(app, `${dir}/manifest.json`));
const deployed = ({ address }) => ({
  chainId: 31337,
  deployBlock: 12,
  awkward: address,
  deployer: accounts.deployer.address,
});

/** A script that creates a Helper, which then creates the contract that `fields` describe. */
const broadcastThroughHelper = (fields) => ({
  transactions: [
    { transactionType: "CREATE", additionalContracts: [] },
    { transactionType: "CALL", additionalContracts: [{ transactionType: "CREATE2", ...fields }] },
  ].map((entry) => ({
    ...entry,
    contractName: "Helper",
    contractAddress: accounts.rival.address.toLowerCase(),
    transaction: { from: accounts.deployer.address.toLowerCase() },
  })),
  receipts: [{ blockNumber: "0xc" }],
  chain: 31337,
});

test("a broadcast's contract that a helper made is listed, named or not", async (t) => {
  const { anvil, contract, app } = await start(t, {
    "out/Many.sol/Awkward.json": { abi: Awkward.abi, bytecode: { object: Awkward.bytecode } },
    "out/Many.sol/Abstract.json": { abi: [], bytecode: { object: "0x" } },
    "out/Many.sol/Helper.json": {
      abi: ["event Upgraded(address to)"],
      bytecode: { object: "0xfe" },
    },
  });
  const init = (options, file = BROADCAST) =>
    app.run(`init ${file} --rpc-url ${anvil.url} ${options}`);
  const address = contract.address.toLowerCase();
  const initCode = `${Awkward.bytecode}${"0".repeat(64)}`;
  const versions = [{ contractName: "Awkward" }, { initCode }, { initCode: initCode.slice(2) }];
  for (const [i, fields] of versions.entries()) {
    app.write(BROADCAST, broadcastThroughHelper({ address, ...fields }));
    (await init("")).expect(EXIT.USAGE, new RegExp(`Helper at .*, Awkward at ${contract.address}`));
    (await init(`--contract awkward --dir ${i}`)).expect(EXIT.DONE);
    assert.deepEqual(manifestOf(app, i), deployed(contract));
  }

  app.write(BROADCAST, broadcastThroughHelper({ address, initCode: "0x00" }));
  (await init("")).expect(EXIT.USAGE, /Helper at .*, one without a name at/);
  (await init(`--address ${address}`)).expect(EXIT.USAGE, /its name as --contract/);
  (await init(`--address ${address} --contract Awkward`)).expect(EXIT.DONE);
  assert.deepEqual(manifestOf(app), deployed(contract));
  (await init(`--address ${address} --contract Helper --dir proxy`)).expect(
    EXIT.DONE,
    /like a proxy/,
  );
  assert.equal(manifestOf(app, "proxy").helper, contract.address);

  const dryRun = BROADCAST.replace("run-latest", "dry-run/run-latest");
  app.write(dryRun, { ...broadcastThroughHelper({ address, initCode }), receipts: [] });
  (await init("--contract Awkward --dir dry", dryRun)).expect(EXIT.DONE);
  assert.deepEqual(manifestOf(app, "dry"), deployed(contract));
});

test("a hardhat-deploy record gives its block and deployer, also on a pruned node", async (t) => {
  const { anvil, contract, app } = await start(t);
  const proxy = await startProxy(t, anvil);
  proxy.onCall("eth_getCode", ({ params }) =>
    Number(params[1]) < 17 ? rpcError("missing trie node") : undefined,
  );
  const file = "deployments/local/Awkward.json";
  const init = (options) => app.run(`init ${file} --rpc-url ${proxy.url} ${options}`);
  const record = (fields) => ({
    address: contract.address,
    abi: Awkward.abi,
    receipt: {
      from: accounts.deployer.address,
      contractAddress: contract.address,
      blockNumber: 12,
      ...fields,
    },
  });
  for (const [i, fields] of [{}, { contractAddress: null, blockNumber: "0xc" }].entries()) {
    app.write(file, record(fields));
    (await init(`--dir ${i}`)).expect(EXIT.DONE);
    assert.deepEqual(manifestOf(app, i), deployed(contract));
  }
  (await init(`--address deployer=${accounts.team.address} --dir given`)).expect(EXIT.DONE);
  assert.equal(manifestOf(app, "given").deployer, accounts.team.address);

  app.write(file, record({ contractAddress: accounts.rival.address }));
  (await init("--dir other")).expect(EXIT.DONE, /cannot find the block/);
  assert.equal(manifestOf(app, "other").deployer, accounts.deployer.address);
  app.write("deployments/local/.chainId", "1\r\n");
  (await init("")).expect(EXIT.USAGE, /on chain 31337, the deployment on chain 1/);
});

test("an ABI gives the same profile in whatever a tool or an explorer wraps it", async (t) => {
  const { contract, app, where } = await start(t);
  await app.succeed(`init Awkward.json ${where}`);
  const { abi } = Awkward;
  const text = JSON.stringify(abi);
  const other = { address: accounts.rival.address, abi: ["event Other()"] };
  for (const [i, [name, content, options = ""]] of [
    ["Awkward", { status: "1", message: "OK", result: text }],
    [
      "reply",
      { status: "1", result: [{ ABI: text, ContractName: "Awkward", Implementation: "" }] },
    ],
    ["Awkward", JSON.stringify(text)],
    ["Awkward", { abi: text }],
    ["Awkward", { language: "Solidity", output: { abi } }],
    [
      "all",
      { contracts: { "A.sol:Awkward": { abi }, "A.sol:B": { abi: [] } } },
      "--contract Awkward",
    ],
    [
      "export",
      {
        chainId: "31337",
        contracts: { Other: other, Awkward: { address: contract.address, abi } },
      },
    ],
  ].entries()) {
    app.write(`in/${name}.json`, content);
    await app.succeed(`init in/${name}.json ${where} --dir ${i} ${options}`);
    for (const file of ["profile.yaml", "manifest.json"]) {
      assert.equal(read(app, `${i}/${file}`), read(app, file), `${i}/${file}`);
    }
  }
});

test("a file without one clear ABI is refused with its cause", async (t) => {
  const { app, where } = await start(t);
  const unverified = "Contract source code not verified";
  for (const [content, message] of [
    [
      { status: "0", message: "NOTOK", result: "Invalid API Key" },
      /without an ABI: Invalid API Key/,
    ],
    [{ status: "0", message: unverified, result: null }, /not verified/],
    [{ status: "1", message: "OK", result: [{ ABI: unverified }] }, /not verified/],
    [{ status: "1", message: "OK", result: "[]" }, /for a proxy, give the implementation's/],
    [{ contracts: { A: Awkward, B: Awkward } }, /with --contract: A, B/],
    ["\r\n", /is empty/],
    [{ deployments: [{ transactions: [] }] }, /several chains/],
  ]) {
    app.write("in.json", content);
    (await app.run(`init in.json ${where}`)).expect(EXIT.USAGE, message);
  }
});

const gwei = (amount) => toQuantity(parseGwei(String(amount)));

test("where gas stays dear, the limits that init writes let a job run", async (t) => {
  const { anvil, app, contract } = await start(t);
  const proxy = await startProxy(t, anvil);
  proxy.onCall("eth_maxPriorityFeePerGas", () => ({ result: gwei(25) }));
  proxy.onCall("eth_feeHistory", () => ({
    result: { baseFeePerGas: [29, 30, 45, 30, 900].map(gwei) },
  }));
  await anvil.rpc("anvil_setNextBlockBaseFeePerGas", gwei(30));
  await anvil.mine(1);
  const run = await app.succeed(
    `init --json Awkward.json --address ${contract.address} --rpc-url ${proxy.url}`,
  );
  const limits = ["MAX_UNPAID_FEE_GWEI=110", "MAX_FEE_GWEI=220", "MAX_DAILY_SPEND_ETH=0.22"];
  assert.deepEqual(texts(run, "limit"), limits);
  assert.deepEqual(read(app, ".env").match(/^MAX_.*/gm), limits);
  assert.match(read(app, ".env"), /usually cost 55 gwei and at most 70/);
  assert.match(run.stderr, /too dear for the default limits/);

  app.write("profile.yaml", read(app, "profile.yaml").replace(/^ {2}# (?=- | {2})/gm, "  "));
  await app.succeed("accept");
  const live = { DRY_RUN: "false", POLL_MS: "20", KEEPER_PRIVATE_KEY: accounts.keeper.key };
  await app.run("keeper once", { ...live, MAX_UNPAID_FEE_GWEI: "10" });
  assert.equal(await anvil.nonce(accounts.keeper.address), 0);
  await app.succeed("keeper once", live);
  assert.ok((await anvil.nonce(accounts.keeper.address)) > 0);
});

test("limits follow whatever the node and the chain's table tell of fees", async (t) => {
  const { anvil, app, contract } = await start(t);
  const missing = rpcError("the method does not exist", -32601);
  const head = await anvil.rpc("eth_getBlockByNumber", "latest", false);
  const headAt = (baseFeePerGas) => ({ result: { ...head, baseFeePerGas } });
  const history = (...fees) => ({ result: { baseFeePerGas: fees.map(gwei) } });
  const tip = { eth_maxPriorityFeePerGas: { result: gwei(1) } };
  const dear = { ...tip, eth_getBlockByNumber: headAt(gwei(19)) };
  const cases = [
    [{}, []],
    [{ ...dear, eth_feeHistory: history(1, 1, 500, 1) }, []],
    [{ ...tip, eth_feeHistory: history(9, 9, 499, 9) }, [20, 1000]],
    [{ ...dear, eth_feeHistory: missing }, [40, 0.08]],
    [{ ...dear, eth_feeHistory: { result: { baseFeePerGas: [1, null] } } }, [40, 0.08]],
    [
      {
        ...dear,
        eth_feeHistory: missing,
        eth_maxPriorityFeePerGas: missing,
        eth_gasPrice: { result: gwei(21) },
      },
      [42, 0.084],
    ],
    [
      { eth_getBlockByNumber: headAt(undefined), eth_gasPrice: { result: gwei(50.2) } },
      [110, 220, 0.22],
    ],
    [
      { ...tip, eth_chainId: { result: toQuantity(137) }, eth_feeHistory: history(0, 0) },
      [50, 0.1],
    ],
    [{ eth_maxPriorityFeePerGas: missing, eth_gasPrice: missing }, []],
  ];
  for (const [i, [answers, limits]] of cases.entries()) {
    const proxy = await startProxy(t, anvil);
    for (const [method, answer] of Object.entries(answers)) proxy.onCall(method, () => answer);
    await app.succeed(
      `init Awkward.json --address ${contract.address} --rpc-url ${proxy.url} --dir ${i}`,
    );
    const written = read(app, `${i}/.env`).match(/(?<=^MAX_\w+=).*/gm) ?? [];
    assert.deepEqual(written.map(Number), limits, `case ${i}`);
  }
});

test("a node without old state gives a warning, and its URL stays secret", async (t) => {
  const { anvil, contract, app } = await start(t);
  const proxy = await startProxy(t, anvil);
  const url = `${proxy.url}/v2/Marker1234?a=$b`;
  proxy.onCall("eth_getCode", ({ params }) =>
    Number(params[1]) < 17 ? rpcError(`missing trie node at ${url}`) : undefined,
  );
  const run = await app.succeed(`init Awkward.json --address ${contract.address} --rpc-url ${url}`);
  assert.match(run.stderr, /cannot find the block of the deployment.*deployBlock is 18/);
  assert.doesNotMatch(run.stdout + run.stderr, /Marker1234/);
  await app.succeed("relay once");
  assert.equal(proxy.requests.at(-1).path, "/v2/Marker1234?a=$b");
});

test("init overwrites nothing, and leaves nothing when it fails", async (t) => {
  const { anvil, app, where } = await start(t, { ".env": "MINE=1\n", "a.sol": "contract A {}" });
  const before = readdirSync(app.dir);
  for (const [options, message] of [
    [`Awkward.json ${where}`, /\.env exists, and init overwrites nothing/],
    ["", /give one ABI/],
    [`a.sol ${where} --dir new`, /a\.sol is not JSON/],
    ["Awkward.json --dir new", /add --address/],
    [`Awkward.json --address ${accounts.rival.address} --dir new`, /add --rpc-url/],
    [`Awkward.json --address ${accounts.rival.address} --rpc-url ${anvil.url}`, /no contract at/],
    ["--profile cubit-bonty", /did you mean cubit-bounty/],
    ["--profile cubit-bounty Awkward.json Awkward.json", /both .* look like/],
  ]) {
    (await app.run(`init ${options}`)).expect(EXIT.USAGE, message);
    assert.deepEqual(readdirSync(app.dir), before);
  }
  assert.equal(read(app, ".env"), "MINE=1\n");
});

test("each built-in profile can be copied out, alone or with a manifest", async (t) => {
  const { app, where } = await start(t);
  for (const file of readdirSync(projectPath("profiles")).filter((f) => f.endsWith(".yaml"))) {
    const name = file.replace(".yaml", "");
    await app.succeed(`init --profile ${name} --dir ${name}`);
    assert.deepEqual(readdirSync(join(app.dir, name)), ["profile.yaml"]);
    const original = readFileSync(projectPath("profiles", file), "utf8");
    assert.equal(read(app, `${name}/profile.yaml`), original);
    await app.succeed(`init --profile ${name} ${where} --dir ${name}-deployed`);
    assert.ok(existsSync(join(app.dir, `${name}-deployed/.env`)));
  }
});

test("cubit-bounty binds to ABIs that agree with it, and is then accepted", async (t) => {
  const anvil = await startAnvil(t);
  const { hook, lens, registry } = await deployCubit(anvil);
  const files = { "a.json": lens.abi, "b.json": registry.abi, "c.json": hook.abi };
  const app = createWorkspace(t, { files });
  const where = `--address ${hook.address},v2=${registry.address} --rpc-url ${anvil.url}`;
  const run = await app.succeed(`init --json --profile cubit-bounty a.json b.json c.json ${where}`);
  assert.deepEqual(texts(run, "abi"), ["hook: c.json", "registry: b.json", "lens: a.json"]);
  assert.deepEqual(texts(run, "difference"), []);
  assert.match(read(app, "profile.yaml"), /- function buy\(\) payable/);
  await app.succeed("accept");
});

test("binding lists each name and type that differs, and guesses none", async (t) => {
  const { BountyHook } = compileFile("contracts/BountyLens.sol");
  const changed = parseAbi([
    "function canRebalance() returns (bool)",
    "function rebalance() returns (uint256)",
    "function raiseFloor(uint8 mode) returns (uint128 bounty)",
    "function burnAbsorbd()",
    "event FloorRaised(uint256 level, uint256 wallId, uint256 ethAdded)",
    "event TokensBurned(uint256 amount)",
  ]);
  const replaced = [...changed.map(({ name }) => name), "burnAbsorbed"];
  const abi = [...BountyHook.abi.filter(({ name }) => !replaced.includes(name)), ...changed];
  const app = createWorkspace(t, { files: { "Hook.json": abi } });
  const run = await app.succeed("init --json --profile cubit-bounty Hook.json");
  assert.deepEqual(texts(run, "difference"), [
    "hook.canRebalance: no view in your ABI",
    "hook.raiseFloor argument mode: only in your ABI, as uint8",
    "hook.raiseFloor result bounty: uint128 in your ABI, not uint256",
    "hook.burnAbsorbed: missing from your ABI, which has burnAbsorbd",
    "hook.FloorRaised argument wallId: number 2 in your ABI, not 1",
    "hook.FloorRaised argument wallId: not indexed in your ABI",
    "hook.FloorRaised argument level: number 1 in your ABI, not 2",
    "hook.FloorRaised argument addedEth: your ABI has ethAdded in its place",
    "hook.TokensBurned argument totalBurned: missing from your ABI",
  ]);
  assert.match(run.stderr, /edit the files.*profile\.yaml:\d+: .*raiseFloor\(uint8\)/);
});

test("the tutorial works as written", async (t) => followTutorial(t, await startAnvil(t)));
