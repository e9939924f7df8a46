// The relay against real log queries, real pruning and real reorgs.
import assert from "node:assert/strict";
import { accounts } from "../support/accounts.mjs";
import { startChannel, textsOf } from "../support/board.mjs";
import { deploy } from "../support/contract.mjs";
import { createWorkspace, EXIT } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { startProxy } from "../support/proxy.mjs";
import { upTo } from "../support/publishing.mjs";
import { WebhookService } from "../support/services/webhook.mjs";
import { compile } from "../support/solc.mjs";
import { until } from "../support/until.mjs";
import { onlyGeth, scenario } from "./scenario.mjs";

const { Board } = compile(`contract Board {
    uint256 public count;
    event Noted(uint256 indexed id, uint256 amount);
    function note(uint256 notes) external {
        uint256 id = count;
        count = id + notes;
        unchecked { while (notes-- > 0) emit Noted(++id, 1); }
    }
}`);

const notesUpTo = (count) => upTo(count).map((id) => `Note ${id}`);

/** A client with a Board, and the workspace of a relay that reads it. */
async function startBoard(t, client, { env, ...options } = {}) {
  const node = await client.start(options);
  await node.automine(false);
  const board = await deploy(node, Board);
  const app = createWorkspace(t, {
    manifest: { chainId: node.chainId, deployBlock: board.deployBlock, board: board.address },
    env: {
      RPC_URL: node.url,
      PROFILE: projectPath("tests/profiles/board.yaml"),
      POLL_MS: "20",
      ...env,
    },
  });
  const scan = async (settings) => textsOf(await app.succeed("relay once --json", settings));
  return { node, board, app, scan };
}

scenario("only final events are announced, each once and in order", async (t, client) => {
  const { node, board, scan } = await startBoard(t, client);
  await board.submit("note", [2], { gas: 99_000 });
  await board.send("note", [1], { gas: 99_000 });
  await node.finalize();
  await board.send("note", [2]);
  const isFinal = (await node.block("finalized")).hash === (await node.block()).hash;
  const first = await scan();
  assert.deepEqual(first, notesUpTo(isFinal ? 5 : 3));
  await node.finalize();
  assert.deepEqual([...first, ...(await scan())], notesUpTo(5));
});

scenario(
  "a limit on the range of a log query loses nothing",
  async (t, client) => {
    const { node, board, scan } = await startBoard(t, client, {
      args: ["--rpc.rangelimit=7"],
      limits: { GET_LOGS_BLOCK_RANGE_LIMIT: 7 },
    });
    for (let round = 0; round < 5; round++) {
      await board.send("note", [2]);
      await node.mine(7);
    }
    const everything = { fromBlock: "0x0", toBlock: "latest" };
    await assert.rejects(node.rpc("eth_getLogs", everything), /block range/);
    assert.deepEqual(await scan(), notesUpTo(10));
  },
  { skip: { hardhat: "it has no limit" } },
);

scenario(
  "a limit on the size of a batch's reply loses nothing",
  async (t, client) => {
    const args = ["--rpc.batch-response-max-size=8000"];
    const { node, board, scan } = await startBoard(t, client, { args });
    for (let block = 0; block < 12; block++) await board.send("note", [7]);
    await node.finalize();
    assert.deepEqual(await scan(), notesUpTo(84));
  },
  onlyGeth("it has no such limit"),
);

scenario(
  "a reply that is cut short without a word loses nothing",
  async (t, client) => {
    const { node, board, scan } = await startBoard(t, client, { limits: { GET_LOGS_LIMIT: 30 } });
    for (let block = 0; block < 12; block++) await board.send("note", [7]);
    await node.finalize();
    assert.equal((await board.events()).length, 35);
    assert.deepEqual(await scan(), notesUpTo(84));
  },
  { skip: { geth: "it never cuts a reply", hardhat: "it never cuts a reply" } },
);

scenario(
  "where the final block's state is dropped, views are read at the latest",
  async (t, client) => {
    // Geth keeps the state of 128 blocks.
    const { node, job, app } = await client.startJob({ due: 1, node: { finalityLag: 140 } });
    await job.send("work", [], { from: accounts.rival.address });
    await node.mine(141);
    const call = node.rpc("eth_getBalance", job.address, "finalized");
    await assert.rejects(call, /historical state|missing trie node/);
    const run = (await app.run("relay once --json")).expect(EXIT.DONE, /keeps no state/);
    assert.match(textsOf(run).join(), /^Run 1 paid/);
  },
  onlyGeth("it keeps all state"),
);

scenario("a reorg withdraws its events, and the new branch's are announced", async (t, client) => {
  const channel = await startChannel(t);
  const env = { ...channel.env, FINALITY: "0" };
  const { node, board, app, scan } = await startBoard(t, client, { env, finalityLag: 32 });
  await app.succeed("accept");
  await scan();
  await board.send("note", [1]);
  const fork = await node.checkpoint();
  const lost = await board.send("note", [1]);
  await scan();

  await node.reorg(fork);
  // Geth has put the lost transaction back into its pool, so this one must outbid it.
  const nonce = await node.nonce(accounts.deployer.address);
  await board.send("note", [2], { nonce, maxPriorityFeePerGas: 10n ** 10n });
  const run = (await app.run("relay once --json")).expect(EXIT.DONE, /reorg/);
  assert.deepEqual(
    run.filter({ type: "withdrawn" }).map(({ key }) => key),
    [`${lost.transactionHash}:0`],
  );
  assert.deepEqual(channel.texts, ["Note 1", "Note 2", "Note 2", "Note 3"]);
});

scenario("kills lose no post and double none", async (t, client) => {
  const webhook = await WebhookService.start(t);
  const env = { ...webhook.env, DRY_RUN: "false", RELAY_PUBLISH: "true", PUBLISH_TO: "webhook" };
  const { node, board, app } = await startBoard(t, client, { env, finalityLag: 0 });
  await app.succeed("accept");
  await app.succeed("relay once");
  const proxy = await startProxy(t, node);
  for (let round = 1; round <= 6; round++) {
    await board.send("note", [5]);
    const posted = webhook.texts.length;
    const relay = app.start("relay run --json", { RPC_URL: proxy.url });
    // In turn while it reads and while it posts.
    if (round % 2) await proxy.onNextCall("eth_getLogs");
    else await until(() => webhook.texts.length > posted, { everyMs: 1 });
    await relay.kill();
  }
  await app.succeed("relay once");
  assert.deepEqual(webhook.texts, notesUpTo(30));
});

scenario("a backend that lags only makes an event late", async (t, client) => {
  const { node, board, scan } = await startBoard(t, client, { env: { FINALITY: "0" } });
  await board.send("note", [1]);
  const behind = await node.blockNumber();
  await board.send("note", [1]);
  await node.mine(40); // Out of the reach of blooms.
  const proxy = await startProxy(t, node);
  proxy.onCall("eth_getLogs", async (call, forward) => ({
    result: (await forward()).result.filter((log) => log.blockNumber <= behind),
  }));
  assert.deepEqual(await scan({ RPC_URL: proxy.url }), ["Note 1"]);
  assert.deepEqual(await scan(), ["Note 2"]);
  assert.deepEqual(await scan(), []);
});

scenario(
  "blocks that were mined in bulk, and name no parent, are passed",
  async (t, client) => {
    const { node, board, scan } = await startBoard(t, client, { env: { FINALITY: "3" } });
    await board.send("note", [1]);
    await node.rpc("hardhat_mine", "0xc4e0");
    assert.equal(BigInt((await node.block(10_001)).parentHash), 0n);
    assert.deepEqual(await scan(), ["Note 1"]);
    await board.send("note", [1]);
    assert.deepEqual(await scan(), []);
    await node.rpc("hardhat_mine", "0x3");
    assert.deepEqual(await scan(), ["Note 2"]);
  },
  { skip: { geth: "it mines every block", ethereumjs: "it mines every block" } },
);
