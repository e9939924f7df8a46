import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { accounts } from "./accounts.mjs";
import { deploy } from "./contract.mjs";
import { BINARY, createWorkspace } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { compile } from "./solc.mjs";

/** Runs each code block of docs/tutorial.md against `node`, and checks each output that it shows. */
export async function followTutorial(t, node) {
  const page = readFileSync(projectPath("docs/tutorial.md"), "utf8");
  const [source, ...steps] = [...page.matchAll(/^```(\w+)\n(.*?)^```$/gms)];
  const { Faucet } = compile(source[2]);
  const faucet = await deploy(node, Faucet);
  const app = createWorkspace(t, { files: { "out/Faucet.sol/Faucet.json": Faucet } });
  const env = {
    ...app.env,
    PATH: `${dirname(BINARY)}:${process.env.PATH}`,
    CONTRACT: faucet.address,
    NODE: node.url,
    KEY: accounts.keeper.key,
  };
  let output;
  let cwd = app.dir;
  for (const [, language, text] of steps) {
    if (language === "sh") {
      ({ stdout: output } = await promisify(execFile)("sh", ["-ec", `${text}pwd`], { cwd, env }));
      cwd = output.trimEnd().split("\n").at(-1);
      await node.finalize();
    } else if (language === "yaml") {
      const section = new RegExp(`^${text.split("\n")[0]}\n( .*\n)*`, "m");
      app.write(
        "faucet/profile.yaml",
        readFileSync(join(app.dir, "faucet/profile.yaml"), "utf8").replace(section, text),
      );
    } else {
      assert.ok(output.includes(text.trim()), `expected "${text.trim()}" in:\n${output}`);
    }
  }
  assert.equal(await node.nonce(accounts.keeper.address), 1);
}
