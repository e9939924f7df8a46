// A node that costs almost nothing: its logs are JSON text that is made before the clock starts.
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { toQuantity } from "../tests/support/anvil.mjs";
import { serve } from "../tests/support/http.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { toWord } from "../tests/support/scripted-node.mjs";

export const CHAIN_ID = 31337;
/** From here on, every block number has seven hex digits. */
export const FIRST_BLOCK = 0x1000000;
const QUERY_LIMIT = 10_000; // Of blocks, and of logs.
const MADE_MAX = 200_000; // Later logs are copies, of one width, with another block and transaction.
const DIGITS = 7;

function header(number) {
  return {
    number: toQuantity(number),
    hash: toWord(number),
    parentHash: toWord(number - 1),
    timestamp: toQuantity(1_600_000_000 + 12 * number),
    baseFeePerGas: "0x7",
    logsBloom: `0x${"0".repeat(512)}`,
    transactions: [],
  };
}

/** Gives a function from a span of log numbers to their text, each followed by a comma. */
function prepareLogs({ count, blockOf, logOf }) {
  const random = seededRandom();
  const texts = Array.from({ length: Math.min(count, MADE_MAX) }, (_, i) => {
    const { number, hash } = header(blockOf(i));
    const place = { blockNumber: number, blockHash: hash, transactionHash: random.hex(32) };
    const rest = { transactionIndex: "0x0", logIndex: "0x0", removed: false };
    return JSON.stringify({ ...place, ...rest, ...logOf(i) });
  });
  if (count <= MADE_MAX) {
    const all = Buffer.from(texts.map((text) => `${text},`).join(""), "latin1");
    const offsets = [0];
    for (const text of texts) offsets.push(offsets.at(-1) + text.length + 1);
    return (start, end) => all.subarray(offsets[start], offsets[end]);
  }
  const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0) + 1;
  const made = Buffer.from(texts.map((text) => `${text.padEnd(width - 1)},`).join(""), "latin1");
  const stamps = [...texts[0].matchAll(/",/g)].slice(0, 3).map(({ index }) => index - DIGITS);
  return (start, end) => {
    if (end <= texts.length) return made.subarray(start * width, end * width);
    const copy = Buffer.allocUnsafe((end - start) * width);
    for (let i = start, at = 0; i < end; i++, at += width) {
      const original = (i % texts.length) * width;
      made.copy(copy, at, original, original + width);
      if (i < texts.length) continue;
      const digits = blockOf(i).toString(16);
      for (const offset of stamps) copy.latin1Write(digits, at + offset);
    }
    return copy;
  };
}

/**
 * Serves `count` logs: `logOf(i)` in block `blockOf(i)`, which rises from
 * FIRST_BLOCK to at most `head`. It applies no filter. `view` answers eth_call, and a request is
 * throttled unless `admits()`. `tally` counts requests and those refusals.
 */
export async function startReplayServer(t, history) {
  const { count, blockOf, head, view, roundTripMs = 0, admits = () => true } = history;
  const tally = { requests: 0, throttled: 0 };
  const textOf = prepareLogs(history);
  const countBefore = (block) => {
    let [low, high] = [0, count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (blockOf(middle) < block) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const result = (value) => [`"result":${JSON.stringify(value)}`];
  const refusal = (message, code = -32005) => [`"error":${JSON.stringify({ code, message })}`];
  const methods = {
    eth_chainId: () => result(toQuantity(CHAIN_ID)),
    eth_getBlockByNumber: (tag) => result(header(tag.startsWith("0x") ? Number(tag) : head)),
    eth_maxPriorityFeePerGas: () => result("0x1"),
    eth_getCode: () => result("0x00"),
    eth_call: ({ to, data }) => result(view({ to: to.toLowerCase(), data })),
    eth_getBlockReceipts(tag) {
      const logs = textOf(countBefore(Number(tag)), countBefore(Number(tag) + 1)).subarray(0, -1);
      return [`"result":[{"blockHash":"${toWord(Number(tag))}","logs":[`, logs, "]}]"];
    },
    eth_getLogs({ fromBlock, toBlock }) {
      const [start, end] = [countBefore(Number(fromBlock)), countBefore(Number(toBlock) + 1)];
      if (toBlock - fromBlock >= QUERY_LIMIT) return refusal("range exceeds limit of 10000");
      if (end - start > QUERY_LIMIT) return refusal("query returned more than 10000 results");
      return ['"result":[', textOf(start, end).subarray(0, -1), "]"];
    },
  };

  const { url } = await serve(t, async (request, response) => {
    const body = await json(request);
    const isAdmitted = admits();
    tally.requests++;
    tally.throttled += !isAdmitted;
    if (roundTripMs > 0) await sleep(roundTripMs);
    if (!isAdmitted) return void response.writeHead(429).end("Too Many Requests");
    const replies = [body].flat().flatMap(({ id, method, params = [] }, i) => {
      return [
        `${i > 0 ? "," : ""}{"jsonrpc":"2.0","id":${id},`,
        ...(methods[method]?.(...params) ?? refusal(`${method} does not exist`, -32601)),
        "}",
      ];
    });
    const pieces = Array.isArray(body) ? ["[", ...replies, "]"] : replies;
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    response.writeHead(200, { "content-type": "application/json", "content-length": length });
    response.cork();
    for (const piece of pieces) response.write(piece);
    response.end();
  });
  return { url, tally };
}
