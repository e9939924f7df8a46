// A keeper as viem's documentation teaches it: batched reads, simulateContract, writeContract.
import { createPublicClient, createWalletClient, http, webSocket } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { foundry as chain } from "viem/chains";
import { abi, address, KEEPER_PRIVATE_KEY, RPC_URL, WS_URL } from "./keeper-job.mjs";

const account = privateKeyToAccount(KEEPER_PRIVATE_KEY);
const transport = http(RPC_URL, { batch: true });
const reader = createPublicClient({ chain, transport });
const wallet = createWalletClient({ chain, transport, account });
const accepted = await reader.readContract({ address, abi, functionName: "revision" });

async function onBlockNumber(blockNumber) {
  const [due, revision] = await Promise.all([
    reader.readContract({ address, abi, functionName: "due", blockNumber }),
    reader.readContract({ address, abi, functionName: "revision", blockNumber }),
  ]);
  if (due === 0n || revision !== accepted) return;
  const { request } = await reader.simulateContract({
    address,
    abi,
    functionName: "work",
    account,
  });
  await wallet.writeContract(request);
}

createPublicClient({ chain, transport: webSocket(WS_URL) }).watchBlockNumber({ onBlockNumber });
