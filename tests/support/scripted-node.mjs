// A node whose chain a test writes, for histories that would take anvil too long or that it cannot have.
import { json } from "node:stream/consumers";
import { encodeAbiParameters, encodeEventTopics, parseAbiItem } from "viem";
import { toQuantity } from "./anvil.mjs";
import { serve } from "./http.mjs";

export const toWord = (number) => `0x${number.toString(16).padStart(64, "0")}`;
export const toAddress = (number) => `0x${number.toString(16).padStart(40, "0")}`;

/** Gives a function that makes this event's log from an address and the arguments in order. */
export function eventEncoder(signature) {
  const event = parseAbiItem(signature);
  const plain = event.inputs.filter((input) => !input.indexed);
  return (address, ...values) => {
    const pick = (indexed) => values.filter((_, i) => Boolean(event.inputs[i].indexed) === indexed);
    const topics = encodeEventTopics({ abi: [event], args: pick(true) });
    return { address, topics, data: encodeAbiParameters(plain, pick(false)) };
  };
}

/** `fields` set the node's public fields, which may also be changed at any time. */
export async function startScriptedNode(t, fields = {}) {
  const node = Object.assign(new ScriptedNode(), fields);
  const { url } = await serve(t, async (request, response) => {
    const body = await json(request).catch(() => []);
    const answer = (call) => ({ jsonrpc: "2.0", id: call.id, ...node.answer(call) });
    response.end(JSON.stringify(Array.isArray(body) ? body.map(answer) : answer(body)));
  });
  return Object.assign(node, { url });
}

/** Thrown by `view` or a method, it becomes the call's error reply. */
export class RpcFailure extends Error {
  constructor(message, code = -32000, data = undefined) {
    super(message);
    this.reply = { error: { code, message, data } };
  }
}

export const revert = (data = "0x") => new RpcFailure("execution reverted", 3, data);

class ScriptedNode {
  chainId = 31337;
  head = 0;
  /** How far the safe and the finalized block are behind the head. */
  finalityLag = 0;
  /** Answers eth_call: `({ to, data }, blockNumber)` gives the result. */
  view = () => "0x";
  /** Gives fields that replace those of a block's header. */
  headerFields = () => ({});
  /** More methods by name, each given the call's parameters. */
  methods = {};

  #transactions = [];
  #forks = [];
  #made = 0;
  #numbers = new Map();

  /** Appends a transaction with these logs to a block, raises the head to it, and gives the keys. */
  emit(block, logs, { hash = toWord(0xabc000000 + ++this.#made), index } = {}) {
    const before = this.#transactions.findLastIndex((other) => other.block <= block);
    const previous =
      this.#transactions[before]?.block === block ? this.#transactions[before] : null;
    const first = previous ? previous.logs.at(-1).index + 1 : 0;
    const numbered = logs.map((log, i) => ({ index: first + i, ...log }));
    index ??= previous ? previous.index + 1 : 0;
    this.#transactions.splice(before + 1, 0, { block, hash, index, logs: numbered });
    this.head = Math.max(this.head, block);
    return numbered.map((log) => `${hash}:${log.index}`);
  }

  /** Replaces `block` and all after it with empty ones. */
  reorg(block) {
    this.#forks.push(block);
    this.#transactions = this.#transactions.filter((transaction) => transaction.block < block);
  }

  answer({ method, params }) {
    try {
      const handler = this.methods[method] ?? this[method];
      if (!handler) throw new RpcFailure(`the method ${method} does not exist`, -32601);
      return { result: handler.apply(this, params ?? []) };
    } catch (error) {
      if (!(error instanceof RpcFailure)) throw error;
      return error.reply;
    }
  }

  blockHash(number) {
    const fork = this.#forks.findLastIndex((from) => from <= number) + 1;
    const hash =
      this.headerFields(number).hash ?? toWord((BigInt(0xb0 + fork) << 64n) + BigInt(number + 1));
    this.#numbers.set(hash, number);
    return hash;
  }

  blockNumber(tag = "latest") {
    if (tag.blockHash) return this.#numbers.get(tag.blockHash);
    if (["latest", "pending"].includes(tag)) return this.head;
    if (["safe", "finalized"].includes(tag)) return Math.max(0, this.head - this.finalityLag);
    return Number(tag);
  }

  #between(from, to) {
    return this.#transactions.filter(({ block }) => from <= block && block <= to);
  }

  #receipt({ block, hash, index, logs }, matches = () => true) {
    const place = {
      blockNumber: toQuantity(block),
      blockHash: this.blockHash(block),
      transactionHash: hash,
      transactionIndex: toQuantity(index),
    };
    const placed = logs
      .filter(matches)
      .map(({ index, ...log }) => ({ ...log, ...place, logIndex: toQuantity(index) }));
    return { ...place, status: "0x1", gasUsed: "0x5208", logs: placed };
  }

  eth_chainId() {
    return toQuantity(this.chainId);
  }

  eth_blockNumber() {
    return toQuantity(this.head);
  }

  eth_getBlockByNumber(tag) {
    const number = this.blockNumber(tag);
    if (number > this.head) return null;
    return {
      number: toQuantity(number),
      hash: this.blockHash(number),
      parentHash: this.blockHash(number - 1),
      timestamp: toQuantity(1_800_000_000 + 12 * number),
      baseFeePerGas: "0x7",
      gasLimit: "0x3938700",
      transactions: this.#between(number, number).map(({ hash }) => hash),
      ...this.headerFields(number),
    };
  }

  /** Like anvil, it says nothing of blocks past its head. */
  eth_getLogs({ fromBlock, toBlock, address, topics }) {
    const oneOf = (wanted) => {
      const set = new Set([wanted ?? []].flat().map((item) => item.toLowerCase()));
      return (item) => set.size === 0 || set.has(item.toLowerCase());
    };
    const [hasAddress, hasTopic] = [oneOf(address), oneOf(topics?.[0])];
    const matches = (log) => hasAddress(log.address) && hasTopic(log.topics[0]);
    const to = Math.min(this.head, this.blockNumber(toBlock));
    return this.#between(this.blockNumber(fromBlock), to)
      .filter(({ logs }) => logs.some(matches))
      .flatMap((transaction) => this.#receipt(transaction, matches).logs);
  }

  eth_getBlockReceipts(tag) {
    const number = this.blockNumber(tag);
    return number > this.head ? null : this.#between(number, number).map((it) => this.#receipt(it));
  }

  eth_getTransactionReceipt(hash) {
    const found = this.#transactions.find((transaction) => transaction.hash === hash);
    return found ? this.#receipt(found) : null;
  }

  eth_call({ to, data, input }, tag) {
    return this.view({ to: to.toLowerCase(), data: data ?? input }, this.blockNumber(tag));
  }

  /** A stand-in: no test runs it. */
  eth_getCode() {
    return "0x00";
  }
}
