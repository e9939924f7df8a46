// Many jobs as a practised user of viem serves them: Multicall3 in parallel requests whose calldata
// is encoded once, then one batch of estimates, then one batch of sends with local nonces.
import {
  createPublicClient,
  decodeFunctionResult,
  encodeFunctionData,
  http,
  parseAbi,
  toHex,
  webSocket,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";

const abi = parseAbi([
  "function due(uint256 id) view returns (bool)",
  "function work(uint256 id)",
  // It tolerates a failing view as aggregate3 does, with less calldata.
  "function tryAggregate(bool strict, (address, bytes)[] calls) returns ((bool, bytes)[])",
]);
const TRUE = toHex(1, { size: 32 });

const { RPC_URL, WS_URL, KEEPER_PRIVATE_KEY, BOARD, MULTICALL } = process.env;
const [jobs, chunkSize, perBlock] = ["JOBS", "CHUNK", "PER_BLOCK"].map((name) =>
  Number(process.env[name]),
);

const account = privateKeyToAccount(KEEPER_PRIVATE_KEY);
const direct = createPublicClient({ transport: http(RPC_URL, { timeout: 60_000 }) });
const batched = createPublicClient({ transport: http(RPC_URL, { batch: true }) });
const chainId = await direct.getChainId();
let nonce = await direct.getTransactionCount(account);
let open = new Set();

const encode = (functionName, ...args) => encodeFunctionData({ abi, functionName, args });
const chunks = [];
for (let first = 0; first < jobs; first += chunkSize) {
  const length = Math.min(chunkSize, jobs - first);
  const views = Array.from({ length }, (_, i) => [BOARD, encode("due", first + i)]);
  chunks.push({ first, call: { to: MULTICALL, data: encode("tryAggregate", false, views) } });
}

async function readDue({ first, call }, block) {
  const data = await direct.request({ method: "eth_call", params: [call, block] });
  const answers = decodeFunctionResult({ abi, functionName: "tryAggregate", data });
  return answers.flatMap(([success, answer], i) => (success && answer === TRUE ? [first + i] : []));
}

/** Gives no gas for a call that reverts. */
async function estimate(id, block) {
  const data = encode("work", id);
  const params = [{ from: account.address, to: BOARD, data }, block];
  const gas = await batched.request({ method: "eth_estimateGas", params }).catch(() => 0);
  return { id, data, gas: (BigInt(gas) * 6n) / 5n };
}

async function start(ids, { number, baseFeePerGas }) {
  const [tip, ...estimated] = await Promise.all([
    batched.request({ method: "eth_maxPriorityFeePerGas" }).then(BigInt),
    ...ids.map((id) => estimate(id, number)),
  ]);
  const fees = { maxFeePerGas: 2n * BigInt(baseFeePerGas) + tip, maxPriorityFeePerGas: tip };
  const sign = ({ id, data, gas }) => {
    open.add(id);
    return account.signTransaction({ chainId, nonce: nonce++, to: BOARD, data, gas, ...fees });
  };
  const signed = await Promise.all(estimated.filter(({ gas }) => gas > 0n).map(sign));
  await Promise.all(
    signed.map((serializedTransaction) => batched.sendRawTransaction({ serializedTransaction })),
  );
}

async function onHead(head) {
  const due = (await Promise.all(chunks.map((chunk) => readDue(chunk, head.number)))).flat();
  open = new Set(due.filter((id) => open.has(id)));
  const fresh = due.filter((id) => !open.has(id)).slice(0, perBlock);
  if (fresh.length > 0) await start(fresh, head);
}

// watchBlocks would spend a round trip on fetching the block that was just announced.
let pass = Promise.resolve();
await createPublicClient({ transport: webSocket(WS_URL) }).transport.subscribe({
  params: ["newHeads"],
  onData: ({ result }) => (pass = pass.then(() => onHead(result))),
});
