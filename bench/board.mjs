// One keeper of many jobs: bench/contracts/Board.sol on a chain of its own.
import assert from "node:assert/strict";
import { multicall3Bytecode } from "../node_modules/viem/_esm/constants/contracts.js";
import { startGeth } from "../tests/clients/geth.mjs";
import { accounts } from "../tests/support/accounts.mjs";
import { startAnvil } from "../tests/support/anvil.mjs";
import { deploy } from "../tests/support/contract.mjs";
import { BINARY, createWorkspace } from "../tests/support/keepwatch.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { compileFile } from "../tests/support/solc.mjs";
import { until } from "../tests/support/until.mjs";
import { recordTraffic } from "./traffic.mjs";
import { ALLOY, startWatched } from "./watched.mjs";

const PER_BLOCK = 100;

const WALLET = accounts.keeper.address;
const SEND = /"eth_sendRawTransaction"[^\]]*\]/g;

const NODES = {
  anvil: (t, baseFee) => startAnvil(t, { args: [`--base-fee=${baseFee}`] }),
  geth: (t, baseFee) => startGeth(t, { baseFee }),
};

const COMMANDS = {
  keepwatch: [BINARY, "keeper", "run"],
  viem: [process.execPath, projectPath("bench/peers/board-viem.mjs")],
  alloy: [ALLOY, "board"],
};

function profileOf(jobs, actions) {
  const each = jobs / actions;
  const action = (_, i) => {
    const id = i === 0 ? "item" : `item + ${i * each}`;
    return {
      name: `work${i}`,
      for_each: `range(${each})`,
      when: `board.due(${id})`,
      call: `board.work(${id})`,
      expected: "NotDue",
    };
  };
  const abi = [
    "function due(uint256 id) view returns (bool)",
    "function work(uint256 id)",
    "error NotDue()",
  ];
  return {
    name: "board",
    core: "board",
    contracts: { board: { address: "manifest.board", abi } },
    per_block: PER_BLOCK,
    actions: Array.from({ length: actions }, action),
  };
}

/** `chunk` is how many views a peer puts into one call of Multicall3. */
export async function startBoard(t, options) {
  const {
    name,
    client,
    roundTripMs,
    jobs,
    chunk,
    actions = 1,
    allDue = false,
    baseFee = 10n ** 9n,
    settings,
  } = options;
  const node = await NODES[client](t, baseFee);
  const board = await deploy(node, compileFile("bench/contracts/Board.sol").Board, [allDue]);
  const app = createWorkspace(t, {
    manifest: { chainId: node.chainId, deployBlock: board.deployBlock, board: board.address },
    files: { "profile.yaml": profileOf(jobs, actions) },
    env: {
      RPC_URL: node.url,
      PROFILE: "profile.yaml",
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      MAX_DAILY_SPEND_ETH: "100",
      ...settings,
    },
  });
  let env = {};
  if (name === "keepwatch") {
    await app.succeed("accept");
  } else {
    const multicall = await deploy(node, { abi: [], bytecode: multicall3Bytecode });
    env = {
      BOARD: board.address,
      MULTICALL: multicall.address,
      JOBS: jobs,
      CHUNK: chunk,
      PER_BLOCK,
    };
  }
  const watched = await startWatched(t, { command: COMMANDS[name], node, app, env, roundTripMs });
  return { name, node, board, opened: [], ...watched };
}

/** Mines a block, and gives the traffic until the keeper rests. */
async function follow({ node, proxy, quiet }) {
  const traffic = recordTraffic(proxy);
  await node.mine();
  await until(() => traffic.headLeft, { what: "the head" });
  await quiet();
  traffic.stop();
  return traffic;
}

/** What a block costs in which nothing is sent: the mean of several. */
export async function countCalls(keeper, blocks) {
  const counts = { calls: 0, requests: 0, simulations: 0 };
  const patterns = {
    calls: /"method"/g,
    requests: /POST \//g,
    simulations: /"eth_(estimateGas|simulateV1)"/g,
  };
  for (let block = 0; block < blocks; block++) {
    const traffic = await follow(keeper);
    for (const name in counts) counts[name] += traffic.arrivals(patterns[name]).length;
  }
  for (const name in counts) counts[name] /= blocks;
  return counts;
}

export function pickJobs(random, jobs) {
  const ids = new Set();
  while (ids.size < PER_BLOCK) ids.add(random.int(0, jobs - 1));
  return [...ids];
}

/** Makes these jobs due in one block, and mines the keeper's answer in the next. Gives milliseconds. */
export async function burst(keeper, ids) {
  const { name, node, board } = keeper;
  keeper.opened.push(...ids);
  await board.submit("open", [ids]);
  const traffic = recordTraffic(keeper.proxy);
  await follow(keeper);
  const isPooled = async () => (await node.pooled(WALLET)).length >= ids.length;
  await until(isPooled, { what: `${ids.length} transactions of ${name}`, everyMs: 200 }).catch(
    (cause) => {
      throw new Error(`${name} did not answer:\n${keeper.log()}`, { cause });
    },
  );
  traffic.stop();
  await follow(keeper);
  return traffic.arrivals(SEND)[ids.length - 1] - traffic.headLeft;
}

/** Fails unless each job that fell due was done once, and nothing else was sent. */
export async function assertDoneOnce({ name, node, board, opened }) {
  const worked = (await board.events("Worked")).map(({ args }) => Number(args.id));
  const sorted = (ids) => ids.toSorted((a, b) => a - b);
  assert.deepEqual(sorted(worked), sorted(opened), `${name} must do each job once`);
  const sent = (await node.nonce(WALLET)) + (await node.pooled(WALLET)).length;
  assert.equal(sent, opened.length, `${name} sent too much`);
}
