// Large and many ABIs, under a cap on the address space.
import { test } from "node:test";
import { EXIT, createWorkspace } from "../support/keepwatch.mjs";
import { eventEncoder, startScriptedNode, toAddress } from "../support/scripted-node.mjs";

const MIB = 1 << 20;
const options = { skip: process.env.KEEPWATCH && "a sanitizer reserves more than any cap" };
const DONE = { type: "event", name: "Done", inputs: [{ name: "n", type: "uint256" }] };
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const filled = (value) => `[${`${value},`.repeat((62 * MIB) / (value.length + 1))}${value}]`;

/** Relays one event of the last contract. `abiOf(i)` is what contract i says under `abi`. */
async function relay(t, { file, count = 1, abiOf = () => "abi.json" }) {
  const node = await startScriptedNode(t);
  node.emit(1, [eventEncoder("event Done(uint256 n)")(toAddress(count), 7n)]);
  const contracts = times(count, (i) => [`c${i}`, { address: toAddress(i + 1), abi: abiOf(i) }]);
  const app = createWorkspace(t, {
    manifest: { chainId: node.chainId, deployBlock: 0 },
    env: { RPC_URL: node.url, PROFILE: "profile.json" },
    files: {
      "abi.json": file,
      "profile.json": {
        name: "many",
        core: "c0",
        contracts: Object.fromEntries(contracts),
        announce: [{ event: `c${count - 1}.Done`, text: "done {n}" }],
      },
    },
  });
  return app.run("relay once", {}, { via: ["prlimit", `--as=${768 * MIB}`] });
}

const posted = (run) => run.expect(EXIT.DONE).waitForText(/done 7/);

test("many contracts can name one ABI file", options, async (t) => {
  await posted(await relay(t, { file: [DONE], count: 71 }));
  const abiOf = (i) => ["abi.json", `function own${i}()`];
  await posted(await relay(t, { file: [DONE], count: 1000, abiOf }));
});

test("of a 62 MiB artifact, only the ABI takes memory", options, async (t) => {
  const file = `{"ast":${filled("0")},"abi":${JSON.stringify([DONE])}}`;
  await posted(await relay(t, { file, count: 71 }));
});

test("ABIs past a limit are refused by that limit", options, async (t) => {
  const wide = (i) => `function f${i}(${times(1000, () => "int").join()})`;
  const struct = `struct S { ${times(1000, (i) => `uint256[] a${i};`).join(" ")} }`;
  const cases = [
    [{ file: filled('"f()"') }, /abi\.json: an ABI has at most 1000000 JSON values/],
    [{ file: times(4000, () => wide(0)) }, /abi\.json: .*at most 64 MiB of memory/],
    [{ file: [struct, `f(${times(1000, () => `S${"[]".repeat(28)}`)})`] }, /at most 64 MiB/],
    [{ file: times(200, wide), count: 1000 }, /the ABIs of all contracts take over 512 MiB/],
    [{ file: " ".repeat(65 * MIB) }, /abi\.json is over the limit/],
    [{ file: `{"abi":[],"bytecode":"0x60` }, /abi\.json: it is not JSON/],
  ];
  for (const [input, message] of cases) (await relay(t, input)).expect(EXIT.USAGE, message);
});
