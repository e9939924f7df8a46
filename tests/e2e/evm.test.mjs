// The ABI and transactions, against viem on seeded random types and values.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  encodeAbiParameters,
  encodeErrorResult,
  encodeFunctionData,
  getAddress,
  parseAbiItem,
  toEventSelector,
  toFunctionSignature,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { driveEvm } from "../support/evm-driver.mjs";
import { seededRandom } from "../support/random.mjs";

const random = seededRandom();
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const arrayOf = (type) => /^(?<element>.*)\[(?<length>\d*)\]$/.exec(type)?.groups;

function randomType(depth) {
  if (depth > 0 && random.chance(0.25)) {
    const element = randomType(depth - 1);
    return { ...element, type: `${element.type}[${random.pick(["", "", 1, 2, 3])}]` };
  }
  if (depth > 0 && random.chance(0.25)) {
    return { type: "tuple", components: randomFields(random.int(1, 3), depth - 1) };
  }
  const size = random.pick([32, random.int(1, 32)]);
  const sized = [`uint${8 * size}`, `int${8 * size}`, `bytes${size}`];
  return { type: random.pick([...sized, "address", "bool", "bytes", "string"]) };
}

const randomFields = (count, depth = 4) =>
  times(count, (index) => ({ ...randomType(depth), name: random.chance(0.8) ? `f${index}` : "" }));

/** Edges first: they are where sign extension and padding go wrong. */
function randomBits(bits) {
  const top = 1n << BigInt(bits - 1);
  const edge = random.pick([0n, 1n, top - 1n, top, 2n * top - 1n]);
  return random.chance(0.4) ? edge : random.bigint(random.int(1, bits));
}

function randomValue({ type, components }) {
  const array = arrayOf(type);
  if (array) {
    const length = Number(array.length) || random.int(0, 3);
    return times(length, () => randomValue({ type: array.element, components }));
  }
  const [, base, size] = /^(\D+)(\d*)$/.exec(type);
  const length = () => random.pick([0, 31, 32, 33, random.int(1, 100)]);
  return {
    tuple: () => components.map(randomValue),
    uint: () => randomBits(Number(size)),
    int: () => BigInt.asIntN(Number(size), randomBits(Number(size))),
    address: () => getAddress(random.hex(20)),
    bool: () => random.chance(0.5),
    bytes: () => random.hex(Number(size) || length()),
    string: () => times(length(), () => random.pick([...'az "\\\n\0é€😀'])).join(""),
  }[base]();
}

/** What keepwatch's JSON should hold for a value. */
function asJson({ type, components }, value) {
  const array = arrayOf(type);
  if (array) return value.map((item) => asJson({ type: array.element, components }, item));
  if (type !== "tuple") return typeof value === "bigint" ? String(value) : value;
  return Object.fromEntries(components.map((f, i) => [f.name || i, asJson(f, value[i])]));
}

/** A list of fields, in any of the spellings that Solidity, cast, ethers and viem use. */
function spell(fields) {
  const words = fields.map(({ type, components, indexed, name }) => {
    const tuple = components && `${random.pick(["", "tuple"])}${spell(components)}`;
    let text = components ? type.replace("tuple", tuple) : type;
    if (!components && random.chance(0.5)) text = text.replace("int256", "int");
    if (type === "address" && random.chance(0.3)) text += " payable";
    if (/]$|^(bytes|string)$/.test(type)) text += random.pick(["", " memory", " calldata"]);
    return [text, indexed && "indexed", name].filter(Boolean).join(" ");
  });
  return `(${words.join(random.pick([",", ", ", " ,\n\t"]))})`;
}

const layout = (fields) =>
  fields.map(({ type, name = "", indexed = false, components = [] }) => [
    `${type} ${indexed} ${name}`,
    layout(components),
  ]);

/** Sends each case twice, as JSON and as a signature, and compares the fields in `expected`. */
async function check(t, cases) {
  const both = cases.flatMap(({ item, ...rest }) =>
    [item, `${item.type} ${item.name}${spell(item.inputs)}`].map((entry) => ({
      item,
      ...rest,
      request: { abi: [entry], ...rest.request },
    })),
  );
  const { answers, stderr } = await driveEvm(
    t,
    both.map(({ request }) => request),
  );
  assert.equal(answers.length, both.length, stderr);
  for (const [index, { item, request, expected }] of both.entries()) {
    const { signature, ...answer } = answers[index];
    const context = `seed ${random.seed}: ${JSON.stringify(request)}`;
    if (expected instanceof RegExp) assert.match(answer.error ?? answer.text, expected, context);
    else assert.deepEqual(answer, expected, context);
    assert.equal(toFunctionSignature(parseAbiItem(signature)), toFunctionSignature(item), context);
    assert.deepEqual(layout(parseAbiItem(signature).inputs), layout(item.inputs), context);
  }
}

function randomCall(count = random.int(0, 5)) {
  const inputs = randomFields(count);
  const item = { type: "function", name: "run", inputs, outputs: [] };
  const args = inputs.map(randomValue);
  return { item, args, data: encodeAbiParameters(inputs, args) };
}

test("calls decode to viem's values and encode to viem's bytes", (t) => {
  const cases = times(400, () => {
    const { item, args, data } = randomCall();
    const value = asJson({ type: "tuple", components: item.inputs }, args);
    const calldata = encodeFunctionData({ abi: [item], args });
    return { item, request: { data }, expected: { value, calldata } };
  });
  return check(t, cases);
});

test("data that is cut short or has a tail does not decode", (t) => {
  const cases = times(100, () => {
    const { item, data } = randomCall(random.int(1, 4));
    const digits = random.pick([2, 64]);
    const changed = random.chance(0.5) ? data.slice(0, -digits) : data + "0".repeat(digits);
    return { item, request: { data: changed }, expected: /bytes, got|points past/ };
  });
  return check(t, cases);
});

test("logs decode, with hashes for what does not fit a topic", (t) => {
  const cases = times(200, () => {
    const inputs = randomFields(random.int(0, 6), 2);
    const chosen = inputs.filter(() => random.chance(0.4)).slice(0, 3);
    for (const field of chosen) field.indexed = true;
    const item = { type: "event", name: "Happened", inputs };
    const seen = inputs.map((field) =>
      field.indexed && /]$|^(bytes|string|tuple)$/.test(field.type)
        ? { ...field, type: "bytes32" }
        : field,
    );
    const args = seen.map(randomValue);
    const topics = seen.flatMap((f, i) => (f.indexed ? encodeAbiParameters([f], [args[i]]) : []));
    const inData = (_, index) => !inputs[index].indexed;
    const request = {
      topics: [toEventSelector(item), ...topics],
      data: encodeAbiParameters(inputs.filter(inData), args.filter(inData)),
    };
    return {
      item,
      request,
      expected: { value: asJson({ type: "tuple", components: seen }, args) },
    };
  });
  return check(t, cases);
});

test("custom errors are recognised with any arguments", (t) => {
  const cases = times(100, () => {
    const { item: call, args } = randomCall();
    const first = randomValue({ type: "int256" });
    const inputs = [{ type: "int256", name: "first" }, ...call.inputs];
    const item = { type: "error", name: "Refused", inputs };
    const data = encodeErrorResult({ abi: [item], args: [first, ...args] });
    return { item, request: { data }, expected: new RegExp(`^Refused\\(${first}[,)].*$`) };
  });
  return check(t, cases);
});

function randomTransaction() {
  const fee = randomBits(100);
  const fees = random.chance(0.5)
    ? { gasPrice: fee }
    : { maxFeePerGas: fee + 1n, maxPriorityFeePerGas: fee >> BigInt(random.int(0, 100)) };
  return {
    chainId: random.pick([1, 109, 110, 11155111, Number(randomBits(50)) + 1]),
    nonce: Number(randomBits(random.pick([8, 50]))),
    gas: randomBits(32),
    to: getAddress(random.hex(20)),
    data: random.hex(random.pick([0, 1, 55, 56, 255, 256, random.int(0, 300)])),
    ...fees,
  };
}

test("both kinds of transaction are signed to viem's bytes", async (t) => {
  const key = random.hex(32);
  const account = privateKeyToAccount(key);
  const transactions = times(400, randomTransaction);
  transactions[0].data = random.hex(70_000);
  const { answers, stderr } = await driveEvm(t, transactions, { KEEPER_PRIVATE_KEY: key });
  assert.equal(answers.length, transactions.length, stderr);
  for (const [index, transaction] of transactions.entries()) {
    const type = "gasPrice" in transaction ? "legacy" : "eip1559";
    const raw = await account.signTransaction({ ...transaction, type });
    assert.deepEqual(answers[index], { from: account.address, raw }, `seed ${random.seed}`);
  }
});
