// Compiles Solidity. Loading the compiler takes seconds, so results are kept under build/.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { projectPath } from "./paths.mjs";

const require = createRequire(import.meta.url);

const SETTINGS = {
  evmVersion: "paris", // Also runs where anvil imitates a chain without a base fee.
  optimizer: { enabled: true },
  outputSelection: { "*": { "*": ["abi", "evm.bytecode.object", "evm.deployedBytecode.object"] } },
};

/**
 * Compiles a file, given from the top of the checkout or of an npm package, with all it imports.
 * Gives `{ ContractName: { abi, bytecode, deployedBytecode } }`. `settings` are solc's own.
 */
export function compileFile(path, settings = {}) {
  return compileSources(withImports({}, path, readSource(path)), settings);
}

/** The same for source text, which needs no pragma. */
export function compile(source, settings = {}) {
  return compileSources(withImports({}, "Inline.sol", source), settings);
}

function readSource(path) {
  const local = projectPath(path);
  return readFileSync(existsSync(local) ? local : projectPath("node_modules", path), "utf8");
}

function withImports(sources, path, content) {
  sources[path] = { content };
  for (const [, target] of content.matchAll(/^\s*import\s[^"']*["']([^"']+)["']/gm)) {
    const imported = target.startsWith(".") ? join(dirname(path), target) : target;
    if (!sources[imported]) withImports(sources, imported, readSource(imported));
  }
  return sources;
}

function compileSources(sources, settings) {
  const input = JSON.stringify({
    language: "Solidity",
    sources,
    settings: { ...SETTINGS, ...settings },
  });
  const { version } = require("solc/package.json");
  const digest = createHash("sha256").update(version).update(input).digest("hex");
  const cached = projectPath("build/solc", `${digest}.json`);
  if (!existsSync(cached)) {
    // The rename keeps parallel test files from reading half a result.
    const draft = `${cached}.${process.pid}`;
    mkdirSync(dirname(cached), { recursive: true });
    writeFileSync(draft, JSON.stringify(runCompiler(input)));
    renameSync(draft, cached);
  }
  return JSON.parse(readFileSync(cached, "utf8"));
}

function runCompiler(input) {
  const { contracts, errors = [] } = JSON.parse(require("solc").compile(input));
  const fatal = errors.filter(({ severity }) => severity === "error");
  if (fatal.length > 0) throw new Error(fatal.map((error) => error.formattedMessage).join("\n"));
  const artifacts = {};
  for (const [name, { abi, evm }] of Object.values(contracts).flatMap(Object.entries)) {
    artifacts[name] = {
      abi,
      bytecode: `0x${evm.bytecode.object}`,
      deployedBytecode: `0x${evm.deployedBytecode.object}`,
    };
  }
  return artifacts;
}
