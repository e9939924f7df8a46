// A keeper tuned for Node: one speculative batch on a warm connection, a local nonce, a tip that is
// kept ready, local signing, and a durable SQLite journal.
import Database from "better-sqlite3";
import { Agent, request } from "node:http";
import { encodeFunctionData, keccak256 } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { WebSocket } from "ws";
import { abi, address as to, KEEPER_PRIVATE_KEY, RPC_URL, WS_URL } from "./keeper-job.mjs";

const account = privateKeyToAccount(KEEPER_PRIVATE_KEY);
const [due, revision, work] = ["due", "revision", "work"].map((functionName) => ({
  from: account.address,
  to,
  data: encodeFunctionData({ abi, functionName }),
}));

const journal = new Database("journal.sqlite");
journal.pragma("journal_mode = WAL");
journal.pragma("synchronous = FULL");
journal.exec("CREATE TABLE attempt (nonce INTEGER PRIMARY KEY, hash TEXT, raw TEXT)");
const record = journal.prepare("INSERT INTO attempt VALUES (?, ?, ?)");

const { hostname, port } = new URL(RPC_URL);
const headers = { "content-type": "application/json" };
const options = { hostname, port, method: "POST", headers, agent: new Agent({ keepAlive: true }) };

/** Gives each call's result, or undefined for an error. */
function batch(...calls) {
  const body = calls.map(([method, ...params], id) => ({ jsonrpc: "2.0", id, method, params }));
  return new Promise((resolve) => {
    request(options, (response) => {
      let text = "";
      response.on("data", (chunk) => (text += chunk));
      response.on("end", () => {
        const results = [];
        for (const { id, result } of JSON.parse(text)) results[id] = result;
        resolve(results);
      });
    }).end(JSON.stringify(body));
  });
}

const start = await batch(
  ["eth_chainId"],
  ["eth_call", revision, "latest"],
  ["eth_getTransactionCount", account.address, "latest"],
  ["eth_maxPriorityFeePerGas"],
);
const [chainId, accepted] = [Number(start[0]), start[1]];
let [nonce, tip] = [Number(start[2]), BigInt(start[3])];

async function onHead({ number, baseFeePerGas }) {
  const [runs, current, paid, estimate] = await batch(
    ["eth_call", due, number],
    ["eth_call", revision, number],
    ["eth_call", work, number],
    ["eth_estimateGas", work, number],
  );
  if (BigInt(runs) === 0n || current !== accepted || !paid) return;
  if (BigInt(paid) < BigInt(estimate) * (BigInt(baseFeePerGas) + tip)) return;
  const raw = await account.signTransaction({
    type: "eip1559",
    chainId,
    nonce,
    to,
    data: work.data,
    gas: (BigInt(estimate) * 6n) / 5n,
    maxFeePerGas: 2n * BigInt(baseFeePerGas) + tip,
    maxPriorityFeePerGas: tip,
  });
  record.run(nonce++, keccak256(raw), raw);
  await batch(["eth_sendRawTransaction", raw]);
  tip = BigInt((await batch(["eth_maxPriorityFeePerGas"]))[0]);
}

const socket = new WebSocket(WS_URL, { perMessageDeflate: false });
socket.on("open", () =>
  socket.send('{"jsonrpc":"2.0","id":1,"method":"eth_subscribe","params":["newHeads"]}'),
);
socket.on("message", (data) => {
  const head = JSON.parse(data).params?.result;
  if (head) onHead(head);
});
