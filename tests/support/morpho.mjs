// Morpho Blue and its own mocks. The package is fetched alone, since only its sources are needed.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { unpackOnce } from "./npm-sources.mjs";
import { projectPath } from "./paths.mjs";
import { compile } from "./solc.mjs";

const VERSION = "1.0.0";
const FOLDER = `build/morpho-${VERSION}`;

function adapt() {
  // It pins an old compiler; nothing else is changed.
  const main = projectPath(FOLDER, "package/src/Morpho.sol");
  writeFileSync(main, readFileSync(main, "utf8").replace("solidity 0.", "solidity ^0."));
}

/** Gives Morpho, ERC20Mock and OracleMock. */
export function compileMorpho() {
  unpackOnce(`@morpho-org/morpho-blue@${VERSION}`, FOLDER, "package/src", adapt);
  const line = (file) => `import {${basename(file)}} from "${FOLDER}/package/src/${file}.sol";`;
  return compile(["Morpho", "mocks/ERC20Mock", "mocks/OracleMock"].map(line).join("\n"));
}
