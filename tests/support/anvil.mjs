import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { rpc } from "./http.mjs";
import { spawnChild } from "./process.mjs";
import { until } from "./until.mjs";

export const toQuantity = (number) => `0x${number.toString(16)}`;

/** The path of `anvil` or `cast` itself: npm's launcher would leave it running when killed. */
export function foundryTool(name) {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const path = `@foundry-rs/${name}-${process.platform}-${arch}/bin/${name}`;
  return createRequire(import.meta.url).resolve(path);
}

/**
 * Starts anvil on a free loopback port. It mines each transaction at once until `automine(false)`.
 * The safe block is `slotsInAnEpoch` blocks behind the head, the finalized one twice that.
 */
export async function startAnvil(t, { chainId = 31337, slotsInAnEpoch = 1, args = [] } = {}) {
  const { child, closed } = spawnChild(
    t,
    foundryTool("anvil"),
    ["--port=0", `--chain-id=${chainId}`, `--slots-in-an-epoch=${slotsInAnEpoch}`, ...args],
    { stdio: ["ignore", "pipe", "inherit"], env: { NO_COLOR: "1" } },
  );
  const anvil = new Anvil(await listeningAddress(child), chainId);
  anvil.stop = () => child.kill("SIGKILL") && closed;
  await anvil.rpc("anvil_setLoggingEnabled", false);
  return anvil;
}

function listeningAddress(child) {
  return new Promise((resolve, reject) => {
    const lines = createInterface({ input: child.stdout });
    lines.on("line", (line) => line.startsWith("Listening on ") && resolve(line.split(" ")[2]));
    lines.on("close", () => reject(new Error("anvil ended before it listened")));
  });
}

export class Anvil {
  #automine = true;

  constructor(address, chainId) {
    this.url = `http://${address}`;
    this.wsUrl = `ws://${address}`;
    this.chainId = chainId;
  }

  rpc(method, ...params) {
    return rpc(this.url, method, ...params);
  }

  async automine(enabled) {
    await this.rpc("evm_setAutomine", enabled);
    this.#automine = enabled;
  }

  /** Mines `count` blocks and gives the new head's number. */
  async mine(count = 1) {
    await this.rpc("anvil_mine", toQuantity(count));
    return this.blockNumber();
  }

  /** Mines one block with that timestamp. */
  async mineAt(time) {
    await this.rpc("evm_mine", time);
  }

  /** Mines until the present head is finalized. */
  async finalize() {
    const head = await this.blockNumber();
    while (Number((await this.block("finalized")).number) < head) await this.mine();
  }

  async blockNumber() {
    return Number(await this.rpc("eth_blockNumber"));
  }

  /** A block, by number or tag, with its transactions. */
  block(which = "latest") {
    const tag = typeof which === "string" ? which : toQuantity(which);
    return this.rpc("eth_getBlockByNumber", tag, true);
  }

  async nonce(address, tag = "latest") {
    return Number(await this.rpc("eth_getTransactionCount", address, tag));
  }

  async balance(address) {
    return BigInt(await this.rpc("eth_getBalance", address, "latest"));
  }

  /** Sends from an unlocked account and gives the receipt, mining a block if automine is off. */
  async transact(transaction) {
    const hash = await this.rpc("eth_sendTransaction", transaction);
    if (!this.#automine) await this.mine();
    return until(() => this.rpc("eth_getTransactionReceipt", hash), { everyMs: 1 });
  }

  /** The transactions of `address` that wait in the pool, by nonce. */
  async pooled(address) {
    const { pending, queued } = await this.rpc("txpool_content");
    return [...Object.values(pending), ...Object.values(queued)]
      .flatMap(Object.values)
      .filter((transaction) => transaction.from === address.toLowerCase())
      .sort((a, b) => a.nonce - b.nonce);
  }

  /** The mined transactions of `address`, in order, each with its `receipt`. */
  async mined(address, fromBlock = 0) {
    const found = [];
    for (let number = fromBlock, head = await this.blockNumber(); number <= head; number++) {
      for (const transaction of (await this.block(number)).transactions) {
        if (transaction.from !== address.toLowerCase()) continue;
        const receipt = await this.rpc("eth_getTransactionReceipt", transaction.hash);
        found.push({ ...transaction, receipt });
      }
    }
    return found;
  }
}
