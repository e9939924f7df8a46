import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { accounts } from "./accounts.mjs";
import { deploy } from "./contract.mjs";
import { BINARY, createWorkspace } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { compile } from "./solc.mjs";

/** Runs a block as if in one lasting terminal: its folder and variables pass on through `env`. */
async function runBlock(script, env) {
  const saved = join(env.TMPDIR, "environment");
  const { stdout } = await promisify(execFile)("sh", ["-aec", `${script}env -0 >"$0"`, saved], {
    cwd: env.PWD,
    env,
  });
  for (const entry of readFileSync(saved, "utf8").split("\0").slice(0, -1)) {
    const [, name, value] = /^([^=]+)=(.*)/s.exec(entry);
    env[name] = value;
  }
  return stdout;
}

/**
 * Runs each code block of docs/tutorial.md, and checks each output that it shows. `node` stands in
 * for the anvil that the first block starts, whose fixed port may be taken. Without `useCast`, the
 * test deploys the contract itself, as cast's requests do not suit every client.
 */
export async function followTutorial(t, node, { useCast = true } = {}) {
  const page = readFileSync(projectPath("docs/tutorial.md"), "utf8")
    .replaceAll("http://127.0.0.1:8545", node.url)
    .replace("$PWD/build", dirname(BINARY));
  const [start, ...steps] = [...page.matchAll(/^```(\w+)\n(.*?)^```$/gms)];
  assert.equal(start[2], "node_modules/.bin/anvil\n");
  const app = createWorkspace(t);
  const env = { ...app.env, PATH: process.env.PATH, PWD: projectPath(), TMPDIR: app.dir };
  let output;
  for (const [, language, text] of steps) {
    if (language === "sh") {
      if (text.includes("relay once")) await node.finalize();
      output = await runBlock(useCast ? text : text.replace(/^CONTRACT=.*/ms, ""), env);
    } else if (language === "solidity") {
      writeFileSync(join(env.PWD, "Faucet.sol"), text);
      if (!useCast) env.CONTRACT = (await deploy(node, compile(text).Faucet)).address;
    } else if (language === "yaml") {
      const path = join(env.PWD, "profile.yaml");
      const section = new RegExp(`^${text.split("\n")[0]}\n( .*\n)*`, "m");
      writeFileSync(path, readFileSync(path, "utf8").replace(section, text));
    } else {
      assert.ok(output.includes(text.trim()), `expected "${text.trim()}" in:\n${output}`);
    }
  }
  assert.equal(await node.nonce(accounts.keeper.address), 1);
}
