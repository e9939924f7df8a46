// Replays the recording of the published CUBIT contracts; see tests/fixtures/README.md.
import { readFileSync } from "node:fs";
import { toFunctionSelector } from "viem";
import { toQuantity } from "./anvil.mjs";
import { createWorkspace } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { revert, startScriptedNode, toWord } from "./scripted-node.mjs";

export const recording = JSON.parse(
  readFileSync(projectPath("tests/fixtures/cubit-recording.json"), "utf8"),
);

const { manifest } = recording;
const [SNAPSHOT, INITIALIZED, DELIVER, CLAIM] = [
  "snapshot()",
  "initialized()",
  "deliverAbsorbed()",
  "claimTeam()",
].map((signature) => toFunctionSelector(signature));
const CONTRACTS = new Set(Object.keys(recording.views).map((call) => call.split(" ")[0]));
const SNAPSHOT_BLOCK_WORD = 16;
/** What the node estimated with something to do. */
const RECORDED_GAS = { [DELIVER]: 144_823, [CLAIM]: 87_050 };

const expand = (words) => (words ? words.split(" ").map((word) => word.padStart(64, "0")) : []);
const toData = (words) => `0x${words.join("")}`;

export function recordedView({ to, data }, block) {
  const selector = data.slice(0, 10);
  const launched = block >= manifest.launchBlock;
  if (block < manifest.deployBlock || !CONTRACTS.has(to)) return "0x";
  if (to === manifest.hook.toLowerCase() && selector in RECORDED_GAS) return "0x";
  if (selector === INITIALIZED && !launched) return toWord(0);
  const args = (data.slice(10).match(/.{64}/g) ?? []).map((word) => word.replace(/^0+(?=.)/, ""));
  const records = recording.views[[to, selector, ...args].join(" ")];
  const record = records?.findLast(([from]) => from <= block);
  if (!record) throw revert();
  const words = expand(record[1]);
  if (selector === SNAPSHOT) words[SNAPSHOT_BLOCK_WORD] = toWord(block).slice(2);
  return toData(words);
}

function headerFields(number) {
  if (!recording.headers[number]) return {};
  const [hash, timestamp, baseFee] = recording.headers[number];
  return { hash, timestamp: toQuantity(timestamp), baseFeePerGas: toQuantity(baseFee) };
}

/** A scripted node with the whole recording. Set its `head` to go back in time. */
export async function startRecording(t) {
  const node = await startScriptedNode(t, {
    view: recordedView,
    headerFields,
    methods: {
      eth_estimateGas: ({ data, input }) => toQuantity(RECORDED_GAS[data ?? input]),
      eth_getCode: (address) => (CONTRACTS.has(address.toLowerCase()) ? "0x00" : "0x"),
      eth_getBalance: () => toQuantity(10n ** 18n),
      eth_getTransactionCount: () => "0x0",
      eth_maxPriorityFeePerGas: () => toQuantity(10n ** 9n),
    },
  });
  for (const [block, index, hash, packed] of recording.transactions) {
    const logs = packed.map(([index, contract, topics, data]) => ({
      index,
      address: manifest[contract].toLowerCase(),
      topics: expand(topics).map((word) => `0x${word}`),
      data: toData(expand(data)),
    }));
    node.emit(block, logs, { hash, index });
  }
  node.head = recording.headers.length - 1;
  return node;
}

/** The same, and the workspace `app` of a dry run on it with the default profile. */
export async function startRecordedApp(t, env = {}) {
  const node = await startRecording(t);
  const app = createWorkspace(t, {
    manifest,
    env: { RPC_URL: node.url, ...env },
  });
  return { node, app };
}
