// Morpho Blue and its own mocks. The package is fetched alone, since only its sources are needed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { projectPath } from "./paths.mjs";
import { compile } from "./solc.mjs";

const VERSION = "1.0.0";
const FOLDER = `build/morpho-${VERSION}`;

function unpack() {
  const cwd = projectPath(FOLDER);
  const done = join(cwd, "done");
  if (existsSync(done)) return;
  mkdirSync(cwd, { recursive: true });
  const options = { cwd, encoding: "utf8" };
  const name = `@morpho-org/morpho-blue@${VERSION}`;
  const archive = execFileSync("npm", ["pack", "--silent", name], options);
  execFileSync("tar", ["xzf", archive.trim(), "package/src"], options);

  // It pins an old compiler; nothing else is changed.
  const main = join(cwd, "package/src/Morpho.sol");
  writeFileSync(main, readFileSync(main, "utf8").replace("solidity 0.", "solidity ^0."));
  writeFileSync(done, "");
}

/** Gives Morpho, ERC20Mock and OracleMock. */
export function compileMorpho() {
  unpack();
  const line = (file) => `import {${basename(file)}} from "${FOLDER}/package/src/${file}.sol";`;
  return compile(["Morpho", "mocks/ERC20Mock", "mocks/OracleMock"].map(line).join("\n"));
}
