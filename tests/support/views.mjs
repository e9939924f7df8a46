// The product's reader as a tool, and the property that its answers are those of single calls.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { encodeFunctionData, zeroAddress } from "viem";
import { accounts } from "./accounts.mjs";
import { toQuantity } from "./anvil.mjs";
import { deploy } from "./contract.mjs";
import { postJson } from "./http.mjs";
import { projectPath } from "./paths.mjs";
import { spawnChild } from "./process.mjs";
import { startProxy } from "./proxy.mjs";
import { compileFile } from "./solc.mjs";

export const { Views } = compileFile("tests/contracts/Views.sol");

const BULK_MARKER = "6b776231";

/** Gives `pass({ views, price, lead })`. Passes share what the reader learns. */
export function startReader(t, urls, timeoutMs = 30_000) {
  const tool = projectPath("build/checked/tests/views_ask");
  const stdio = ["pipe", "pipe", "inherit"];
  const { child } = spawnChild(t, tool, [String(timeoutMs), ...urls], { stdio });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async (pass) => {
    child.stdin.write(`${JSON.stringify(pass)}\n`);
    return JSON.parse((await lines.next()).value);
  };
}

export const view = ({ address }, functionName, argument, keys) => ({
  to: address,
  data: encodeFunctionData({ abi: Views.abi, functionName, args: [argument] }),
  ...keys,
});

/** The node's own answer, in the tool's words. */
export async function askAlone(node, { from = zeroAddress, to, data, gas }, price) {
  const call = {
    from,
    to,
    data,
    gas: gas && toQuantity(gas),
    gasPrice: price && toQuantity(price),
  };
  const params = [call, "latest"];
  const { result, error } = await postJson(node.url, {
    jsonrpc: "2.0",
    id: 1,
    method: "eth_call",
    params,
  });
  if (!error) return `ok ${result}`;
  const bytes = error.data?.data ?? error.data ?? "0x";
  return /revert/i.test(error.message) ? `revert ${bytes}` : "execution_failed 0x";
}

/** The data of each view in an eth_call: its own, or what a bulk call's input spells out. */
export function viewsIn({ params: [{ to, data }, , overrides] }) {
  if (!overrides?.[to]?.code?.includes(BULK_MARKER)) return [data];
  const [input, memory, views] = [Buffer.from(data.slice(2), "hex"), Buffer.alloc(0x2000), []];
  for (let at = 64; at < input.length;) {
    const [offset, length, size, count] = [0, 2, 4, 6].map((i) => input.readUint16BE(at + i));
    at += 8;
    for (let call = 0; call < count; call++) {
      input.copy(memory, offset, at, (at += length));
      views.push(`0x${memory.toString("hex", 32, 32 + size)}`);
    }
  }
  return views;
}

/** Whether it has a clear answer to a static call, so that such a bulk call gets past it. */
const isTame = (name, argument) =>
  !/write|burn|toil|callBack/i.test(name) && (name !== "flood" || argument <= 65_536);

function randomView(random, contracts, sender, claimsStatic) {
  const id = random.int(0, 50);
  const ordinary = "plain context refuse refuseInWords refuseSilently nothing write tryToWrite";
  const [name, argument] = random.chance(0.8)
    ? [random.pick(`${ordinary} callBack noContracts isPerson`.split(" ")), id]
    : random.pick([
        ["echo", random.hex(random.pick([0, 1, 31, 700, 8060, 9000]))],
        ["flood", random.pick([1, 31, 32, 33, 65_535, 65_536, 65_537, 300_000])],
        ["burn", id],
        ["toil", random.pick([100_000, 900_000, 1_500_000, 7_000_000]) + id],
        ["tryToToil", random.pick([100_000, 10_000_000]) + id],
      ]);
  const isStatic = claimsStatic || isTame(name, argument);
  const gas = random.chance(0.15) && name !== "echo" ? 500_000 : undefined;
  return view(random.pick(contracts), name, argument, { from: sender(), gas, isStatic });
}

/** Holds random passes of hostile views against single calls. Gives the eth_calls of each pass. */
export async function checkBulkAnswers(t, node, random, { passes, size }) {
  const contracts = [await deploy(node, Views), await deploy(node, Views)];
  contracts.push(contracts[0], contracts[0], accounts.trader);
  const proxy = await startProxy(t, node);
  const pass = startReader(t, [proxy.url]);
  const costs = [];
  for (let round = 0; round < passes; round++) {
    // A single call at a price needs a sender who can pay.
    const price = round % 2 ? 20e9 : undefined;
    const isLast = round === passes - 1;
    const sender = () => (price || random.chance(0.5) ? accounts.keeper.address : undefined);
    const views = Array.from({ length: size }, () => randomView(random, contracts, sender, isLast));
    const before = proxy.callsOf("eth_call").length;
    const { answers, takesOverrides } = await pass({ views, price });
    costs.push(proxy.callsOf("eth_call").length - before);
    for (const [index, one] of views.entries()) {
      const expected = await askAlone(node, one, takesOverrides ? price : undefined);
      const what = `seed ${random.seed}, pass ${round}: ${JSON.stringify(one).slice(0, 240)}`;
      assert.ok(
        answers[index] === expected,
        `${what}\n${answers[index].slice(0, 300)}\n${expected.slice(0, 300)}`,
      );
    }
  }
  return costs;
}
