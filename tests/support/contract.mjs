import {
  decodeFunctionResult,
  encodeDeployData,
  encodeFunctionData,
  getAddress,
  parseEventLogs,
} from "viem";
import { accounts } from "./accounts.mjs";
import { toQuantity } from "./anvil.mjs";

/** Deploys an artifact of solc.mjs. `options` here and below: `from`, `value`, `gas` and fees. */
export async function deploy(anvil, { abi, bytecode }, args = [], options = {}) {
  const data = encodeDeployData({ abi, bytecode, args });
  const receipt = succeeded(await anvil.transact(transaction({ data, ...options })), "deployment");
  const contract = new Contract(anvil, abi, receipt.contractAddress);
  contract.deployBlock = Number(receipt.blockNumber);
  return contract;
}

export class Contract {
  constructor(anvil, abi, address) {
    this.anvil = anvil;
    this.abi = abi;
    this.address = getAddress(address);
  }

  /** Calls a function without sending, and decodes its result. */
  async read(functionName, args = [], options = {}) {
    const call = this.#call(functionName, args, options);
    const data = await this.anvil.rpc("eth_call", call, "latest");
    return decodeFunctionResult({ abi: this.abi, functionName, args, data });
  }

  /** Sends a call, has it mined, and gives its receipt. Throws if it reverts. */
  async send(functionName, args = [], options = {}) {
    const receipt = await this.anvil.transact(this.#call(functionName, args, options));
    return succeeded(receipt, functionName);
  }

  /** Sends a call and gives its hash. While automine is off, it waits in the pool. */
  submit(functionName, args = [], options = {}) {
    return this.anvil.rpc("eth_sendTransaction", this.#call(functionName, args, options));
  }

  /** This contract's logs of one event, or of all, each with decoded `args`. */
  async events(eventName) {
    const logs = await this.anvil.rpc("eth_getLogs", { address: this.address, fromBlock: "0x0" });
    return parseEventLogs({ abi: this.abi, eventName, logs });
  }

  #call(functionName, args, options) {
    const data = encodeFunctionData({ abi: this.abi, functionName, args });
    return transaction({ to: this.address, data, ...options });
  }
}

function transaction(fields) {
  const isNumber = (value) => ["bigint", "number"].includes(typeof value);
  const encoded = Object.entries(fields).map(([name, value]) => [
    name,
    isNumber(value) ? toQuantity(value) : value,
  ]);
  return { from: accounts.deployer.address, ...Object.fromEntries(encoded) };
}

function succeeded(receipt, what) {
  if (receipt.status !== "0x1") throw new Error(`${what} reverted in ${receipt.transactionHash}`);
  return receipt;
}
