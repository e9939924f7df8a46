// What the real clients have in common. A client can stand wherever a test takes an anvil.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { privateKeyToAccount } from "viem/accounts";
import { accounts } from "../support/accounts.mjs";
import { Anvil, toQuantity } from "../support/anvil.mjs";
import { defer } from "../support/cleanup.mjs";
import { spawnChild } from "../support/process.mjs";

export const CHAIN_ID = 31337;
/** Below Osaka's limit for a transaction, so that one transaction can fill a block. */
export const BLOCK_GAS = 16_000_000;
export const BALANCE = 10n ** 24n;

const GWEI = 10n ** 9n;
const AUTOMINE_EVERY_MS = 25;
const INVALID_OPCODE = "0xfe";

const BLOCK_FORKS =
  "homestead eip150 eip155 eip158 byzantium constantinople petersburg istanbul berlin london";

/** A genesis in geth's format that funds `accounts`. `forks` are those since the merge. */
export function genesis({ forks, chainId = CHAIN_ID, baseFee = GWEI, gasLimit = BLOCK_GAS }) {
  const fromStart = (names, suffix) => Object.fromEntries(names.map((name) => [name + suffix, 0]));
  const funded = ({ address }) => [address, { balance: toQuantity(BALANCE) }];
  return {
    config: {
      chainId,
      ...fromStart(BLOCK_FORKS.split(" "), "Block"),
      ...fromStart(forks, "Time"),
      terminalTotalDifficulty: 0,
      terminalTotalDifficultyPassed: true,
      blobSchedule: {
        cancun: { target: 3, max: 6, baseFeeUpdateFraction: 3338477 },
        prague: { target: 6, max: 9, baseFeeUpdateFraction: 5007716 },
      },
    },
    nonce: "0x0",
    timestamp: toQuantity(Math.floor(Date.now() / 1000) - 1),
    difficulty: "0x0",
    gasLimit: toQuantity(gasLimit),
    baseFeePerGas: toQuantity(baseFee),
    alloc: Object.fromEntries(Object.values(accounts).map(funded)),
  };
}

/** Starts a program that prints its URL first, and that ends when its input closes. */
export async function launch(t, command, args, options) {
  const stdio = ["pipe", "pipe", "inherit"];
  const { child, closed } = spawnChild(t, command, args, { stdio, ...options });
  const [url] = await Promise.race([
    once(createInterface({ input: child.stdout }), "line"),
    closed.then(() => []),
  ]);
  assert.ok(url, `${command} ${args[0]} ended before it listened`);
  return new URL(url).host;
}

/**
 * A subclass gives `mineBlock(fork, time)`: one block from the pool, on the head or else on a
 * `checkpoint()`. Like anvil, a client mines each transaction until `automine(false)`.
 */
export class Client extends Anvil {
  #automine = true;
  #mining = Promise.resolve();

  constructor(t, address, chainId = CHAIN_ID) {
    super(address, chainId);
    let running = true;
    const miner = this.#mineNewTransactions(() => running);
    defer(t, () => {
      running = false;
      return miner;
    });
  }

  /** A real node has no unlocked accounts, so eth_sendTransaction is signed here. */
  async rpc(method, ...params) {
    if (method !== "eth_sendTransaction") return super.rpc(method, ...params);
    return super.rpc("eth_sendRawTransaction", await this.sign(...params));
  }

  /** Signs for one of `accounts`. Numbers may be of any type; what is left out is filled in. */
  async sign({ from, to, data, value = 0, chainId = this.chainId, ...given }) {
    const { key } = Object.values(accounts).find(({ address }) => address === from);
    const tip = BigInt(given.maxPriorityFeePerGas ?? given.gasPrice ?? GWEI);
    const cap = given.maxFeePerGas ?? given.gasPrice ?? 2n * (await this.baseFee()) + tip;
    const call = { from, to, data, value: toQuantity(BigInt(value)) };
    return privateKeyToAccount(key).signTransaction({
      chainId,
      to,
      data,
      value: BigInt(value),
      nonce: Number(given.nonce ?? (await this.nonce(from)) + (await this.pooled(from)).length),
      gas: BigInt(given.gas ?? (await this.#ampleGas(call))),
      maxPriorityFeePerGas: tip,
      maxFeePerGas: BigInt(cap),
      authorizationList: given.authorizationList,
    });
  }

  async #ampleGas(call) {
    return Math.min(2 * Number(await this.rpc("eth_estimateGas", call, "latest")), BLOCK_GAS);
  }

  async baseFee() {
    return BigInt((await this.block()).baseFeePerGas);
  }

  async automine(enabled) {
    this.#automine = enabled;
    await this.#mining;
  }

  async transact(transaction) {
    const wasAutomatic = this.#automine;
    await this.automine(false);
    const hash = await this.rpc("eth_sendTransaction", transaction);
    await this.mine();
    await this.automine(wasAutomatic);
    const receipt = await this.rpc("eth_getTransactionReceipt", hash);
    assert.ok(receipt, `the block left out ${hash}`);
    return receipt;
  }

  async mine(count = 1) {
    for (let mined = 0; mined < count; mined++) await this.#inTurn(() => this.mineBlock());
    return this.blockNumber();
  }

  mineAt(time) {
    return this.#inTurn(() => this.mineBlock(undefined, time));
  }

  /**
   * Has a transaction with a high tip take all but `room` gas of the next block. Others then wait in
   * the pool, and the base fee rises, as on a busy chain.
   */
  crowd(room = 0) {
    return this.rpc("eth_sendTransaction", {
      from: accounts.trader.address,
      data: INVALID_OPCODE,
      gas: BLOCK_GAS - room,
      maxPriorityFeePerGas: 10n * GWEI,
    });
  }

  /** The present head, for `reorg`. */
  async checkpoint() {
    return this.block();
  }

  /** Replaces all blocks after a checkpoint with one new block. */
  reorg(fork) {
    return this.#inTurn(() => this.mineBlock(fork));
  }

  async pooled(address) {
    const pool = await this.pool();
    return pool
      .filter(({ from }) => from === address.toLowerCase())
      .sort((a, b) => a.nonce - b.nonce);
  }

  /** All transactions in the pool. */
  async pool() {
    const content = await this.rpc("txpool_content");
    return Object.values(content).flatMap(Object.values).flatMap(Object.values);
  }

  #inTurn(work) {
    return (this.#mining = this.#mining.then(work));
  }

  async #mineNewTransactions(isRunning) {
    const seen = new Set();
    const mineIfNew = async () => {
      const known = seen.size;
      for (const { hash } of await this.pool()) seen.add(hash);
      if (seen.size > known) await this.mineBlock();
    };
    while (isRunning()) {
      await sleep(AUTOMINE_EVERY_MS);
      if (this.#automine) await this.#inTurn(mineIfNew);
    }
  }
}
