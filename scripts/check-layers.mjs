// check-layers.mjs [FOLDER]: holds the C sources in FOLDER (src/ unless given) to the layers of
// docs/architecture.md. Prints each breach, and exits with 1 if there is any.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

// Each folder may use only those before it.
const LAYERS = `base evm net store chain expr profile deployment scan signer sender outbox
  keeper relay monitor service cli`.split(/\s+/);

// Folders that come earlier, and yet must not be reached, not even through another's header.
const UNKNOWN_TO = {
  sender: ["expr", "profile", "scan"],
  outbox: ["chain", "expr", "profile", "scan", "signer", "sender"],
  relay: ["signer", "sender", "keeper"],
};

const BANS = [
  {
    applies: (file) => file.startsWith("cli/"),
    pattern: /\b(store_(query|exec|insert)|SQL_(NO_)?VALUES)\b|"(SELECT|INSERT|UPDATE|DELETE) /,
    message: "SQL belongs to the module that owns the table, not to cli/",
  },
  {
    applies: (file) => file !== "base/settings.c",
    pattern: /\b(secure_get|get|set|unset|put)env\s*\(|\benviron\b/,
    message: "only base/settings.c touches the environment; pass the setting in",
  },
];

const folderOf = (file) => file.split("/")[0];
const moduleOf = (file) => file.replace(/\.[ch]$/, "");

/** The shortest path to everything that `start` reaches, which is itself only by a circle. */
function pathsFrom(start, neighbours) {
  const paths = new Map();
  const queue = [[start]];
  for (const path of queue) {
    for (const next of neighbours.get(path.at(-1)) ?? []) {
      if (paths.has(next)) continue;
      paths.set(next, [...path, next]);
      queue.push([...path, next]);
    }
  }
  return paths;
}

function* layerBreaches(includes) {
  for (const [file, headers] of includes) {
    const folder = folderOf(file);
    const rank = LAYERS.indexOf(folder);
    if (rank < 0) {
      yield `${file}: its folder is not among the layers`;
      continue;
    }
    for (const header of headers) {
      if (!includes.has(header)) yield `${file}: includes ${header}, which is no path from src/`;
      else if (LAYERS.indexOf(folderOf(header)) > rank)
        yield `${file}: includes ${header}, which is in a later layer`;
    }
    const path = [...pathsFrom(file, includes).values()].find((steps) =>
      UNKNOWN_TO[folder]?.includes(folderOf(steps.at(-1))),
    );
    if (path) yield `${path.join(" -> ")}: ${folder}/ must not know ${folderOf(path.at(-1))}/`;
  }
}

/** A module is x.c with x.h. Each module that sits in a circle is named at least once. */
function* circles(includes) {
  const uses = new Map();
  for (const [file, headers] of includes) {
    const module = moduleOf(file);
    const others = headers.map(moduleOf).filter((other) => other !== module);
    uses.set(module, [...(uses.get(module) ?? []), ...others]);
  }
  const named = new Set();
  for (const module of uses.keys()) {
    const circle = pathsFrom(module, uses).get(module);
    if (!circle || named.has(module)) continue;
    for (const member of circle) named.add(member);
    yield `include circle: ${circle.join(" -> ")}`;
  }
}

function* bannedLines(sources) {
  for (const [file, text] of sources)
    for (const { pattern, message } of BANS.filter((ban) => ban.applies(file)))
      for (const [index, line] of text.split("\n").entries())
        if (pattern.test(line)) yield `${file}:${index + 1}: ${message}`;
}

const root = process.argv[2] ?? fileURLToPath(new URL("../src", import.meta.url));
const sources = readdirSync(root, { recursive: true })
  .filter((file) => /\.[ch]$/.test(file))
  .sort()
  .map((file) => [file, readFileSync(join(root, file), "utf8")]);
const includes = new Map(
  sources.map(([file, text]) => [
    file,
    [...text.matchAll(/^\s*#\s*include\s*"([^"]+)"/gm)].map((match) => match[1]),
  ]),
);
const breaches = [...layerBreaches(includes), ...circles(includes), ...bannedLines(sources)];
for (const breach of breaches) console.error(breach);
process.exitCode = breaches.length > 0 ? 1 : 0;
