// Chainlink's own upkeeps. The package is fetched alone, as installing its dependencies needs git.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unpackOnce } from "./npm-sources.mjs";
import { projectPath } from "./paths.mjs";
import { compile } from "./solc.mjs";

const VERSION = "1.4.0";
const FOLDER = `build/chainlink-${VERSION}`;
const SOURCES = join(FOLDER, "package/src/v0.8");

function adapt() {
  // The sources pin old compilers and an old path of OpenZeppelin's; nothing else is changed.
  for (const name of readdirSync(projectPath(SOURCES), { recursive: true })) {
    if (!name.endsWith(".sol")) continue;
    const path = projectPath(SOURCES, name);
    const source = readFileSync(path, "utf8")
      .replace("pragma solidity 0.", "pragma solidity ^0.")
      .replace("contracts/security/Pausable", "contracts/utils/Pausable");
    writeFileSync(path, source);
  }
}

/** Gives UpkeepCounter, KeeperConsumer, LogUpkeepCounter, StreamsLookupUpkeep and EthBalanceMonitor. */
export function compileChainlinkUpkeeps() {
  unpackOnce(`@chainlink/contracts@${VERSION}`, FOLDER, "package/src/v0.8", adapt);
  const files = [
    "testhelpers/UpkeepCounter",
    "testhelpers/KeeperConsumer",
    "testhelpers/LogUpkeepCounter",
    "testhelpers/StreamsLookupUpkeep",
    "upkeeps/EthBalanceMonitor",
  ];
  return compile(files.map((file) => `import "${SOURCES}/automation/${file}.sol";`).join("\n"));
}
