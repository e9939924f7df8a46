// Answers each log as viem's documentation teaches it: watchContractEvent, simulateContract,
// writeContract. It keeps nothing, so it misses the logs that come while it is stopped.
import { createPublicClient, createWalletClient, http, parseAbi, webSocket } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { foundry as chain } from "viem/chains";
import { address, KEEPER_PRIVATE_KEY, RPC_URL, WS_URL } from "./keeper-job.mjs";

const abi = parseAbi([
  "event Rang(uint256 indexed id, string note)",
  "function answer(uint256 id, bytes extra)",
]);
const account = privateKeyToAccount(KEEPER_PRIVATE_KEY);
const transport = http(RPC_URL, { batch: true });
const reader = createPublicClient({ chain, transport });
const wallet = createWalletClient({ chain, transport, account });

async function onLogs(logs) {
  for (const { args } of logs) {
    const call = { address, abi, functionName: "answer", args: [args.id, "0x"], account };
    await wallet.writeContract((await reader.simulateContract(call)).request);
  }
}

const watcher = createPublicClient({ chain, transport: webSocket(WS_URL) });
watcher.watchContractEvent({ address, abi, eventName: "Rang", onLogs });
watcher.watchBlockNumber({ onBlockNumber() {} }); // Shows the benchmark that it has subscribed.
