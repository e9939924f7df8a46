// The EthereumJS client on an in-memory chain, without peers. One port serves its JSON-RPC and
// Engine APIs. Its own command would first spend seconds on the setup for blobs.
import { once } from "node:events";
import { Config, EthereumClient } from "@ethereumjs/client/dist/esm/src/index.js";
import { createCommonFromGethGenesis, parseGethGenesisState } from "@ethereumjs/common";
import { createBlockchain } from "@ethereumjs/blockchain";
import { MemoryLevel } from "memory-level";
import { RPCManager } from "@ethereumjs/client/dist/esm/src/rpc/index.js";
import {
  createRPCServer,
  createRPCServerListener,
  MethodConfig,
} from "@ethereumjs/client/dist/esm/src/util/index.js";

const [genesis, limits] = process.argv.slice(2).map((text) => JSON.parse(text));
const common = createCommonFromGethGenesis(genesis, { chain: "test" });
const genesisState = parseGethGenesisState(genesis);
const blockchain = await createBlockchain({
  common,
  genesisState,
  hardforkByHeadBlockNumber: true,
});
common.setForkHashes(blockchain.genesisBlock.hash());

const config = new Config({
  common,
  datadir: process.env.HOME,
  saveReceipts: true,
  isSingleNode: true,
  syncmode: "none",
  discDns: false,
  discV4: false,
});
const metaDB = new MemoryLevel();
const client = await EthereumClient.create({ config, blockchain, genesisState, metaDB });
await client.open();
config.updateSynchronizedState(client.chain.headers.latest);
client.service.txPool.checkRunState();
await client.start();
Object.assign(client.service.execution.receiptsManager, limits);

const manager = new RPCManager(client, config);
const { server } = createRPCServer(manager, {
  methodConfig: MethodConfig.WithEngine,
  rpcDebug: "",
  rpcDebugVerbose: "",
});
const listener = createRPCServerListener({ server }).listen(0, "127.0.0.1");
await once(listener, "listening");
console.log(`http://127.0.0.1:${listener.address().port}`);
process.stdin.resume().on("end", () => process.exit());
