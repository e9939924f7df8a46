// node bench/run.mjs [--quick] [--only REGEX] [part...]
// Each bench/<part>.bench.mjs exports a function that takes a clean-up scope and `{ quick, only }`.
// A part that names its runs leaves out those that `only` does not match.
import { readdirSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { withScope } from "../tests/support/cleanup.mjs";

const SUFFIX = ".bench.mjs";

const { values, positionals } = parseArgs({
  options: { quick: { type: "boolean", default: false }, only: { type: "string", default: "" } },
  allowPositionals: true,
});
const parts = readdirSync(import.meta.dirname)
  .filter((name) => name.endsWith(SUFFIX))
  .map((name) => name.slice(0, -SUFFIX.length));
const unknown = positionals.find((name) => !parts.includes(name));
if (unknown) {
  console.error(`No part "${unknown}". The parts are: ${parts.join(", ")}`);
  process.exit(2);
}

const load = loadavg()[0].toFixed(1);
console.log(`${cpus().length} x ${cpus()[0].model}, load ${load}, Node ${process.version}`);
if (values.quick) console.log("Quick run: small inputs and few samples, so the figures are rough.");
for (const part of positionals.length > 0 ? positionals : parts) {
  const { default: run } = await import(`./${part}${SUFFIX}`);
  await withScope((t) => run(t, values));
}
