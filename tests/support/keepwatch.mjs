// Runs the real binary as a user would, but with nothing of the user's environment.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { projectPath } from "./paths.mjs";
import { startPostgres } from "./postgres.mjs";
import { spawnChild, temporaryDirectory } from "./process.mjs";
import { PATIENCE_MS } from "./until.mjs";

export const BINARY = resolve(process.env.KEEPWATCH ?? projectPath("build/keepwatch"));

export const EXIT = { DONE: 0, FAULT: 1, USAGE: 2, OPERATOR: 3, LOCKED: 4 };

/** Settings for a test that is about SQLite's files or locks, whatever STORE says. */
export const ON_SQLITE = { DATABASE_URL: "" };

/** With STORE=postgres, a database stands in for each state folder. */
const postgres = process.env.STORE === "postgres" && (await startPostgres({ after }));
const databases = new Map();

function withStore(env) {
  if (!postgres || env.DATABASE_URL !== undefined) return env;
  const folder = env.STATE_DIR ?? env.HOME; // STATE_DIR may stand in a file.
  if (!databases.has(folder)) databases.set(folder, postgres.createDatabase());
  return { ...env, DATABASE_URL: databases.get(folder) };
}

/**
 * A temporary working folder holding `files`, with its own state folder and settings `env`.
 * A `manifest` is written too, and becomes the DEPLOYMENT.
 */
export function createWorkspace(t, { env = {}, files = {}, manifest } = {}) {
  const workspace = new Workspace(t, manifest ? { DEPLOYMENT: "manifest.json", ...env } : env);
  if (manifest) workspace.write("manifest.json", manifest);
  for (const [name, content] of Object.entries(files)) workspace.write(name, content);
  return workspace;
}

class Workspace {
  #t;

  constructor(t, env) {
    this.#t = t;
    this.dir = temporaryDirectory(t);
    this.stateDir = join(this.dir, "state");
    this.env = { HOME: this.dir, STATE_DIR: this.stateDir, ...env };
  }

  /** Writes a file, as JSON if `content` is neither text nor bytes, and gives its path. */
  write(name, content) {
    const path = join(this.dir, name);
    const raw = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, raw ? content : JSON.stringify(content, null, 2));
    return path;
  }

  /**
   * Starts `keepwatch <command>`, given as words in a string or an array. `env` adds settings, and
   * `undefined` removes one. `via` is a command that starts the binary, such as `["nice"]`.
   */
  start(command, env = {}, { via = [] } = {}) {
    const args = typeof command === "string" ? command.split(" ").filter(Boolean) : command;
    const [program, ...rest] = [...via, BINARY, ...args];
    const options = {
      cwd: this.dir,
      env: withStore({ PATH: process.env.PATH, ...this.env, ...env }),
    };
    return new Run(spawnChild(this.#t, program, rest, options), args);
  }

  /** The same, to its exit. */
  run(command, env, options) {
    return this.start(command, env, options).exit();
  }

  /** The same, and fails the test unless the exit status is 0. */
  async succeed(command, env, options) {
    return (await this.run(command, env, options)).expect(EXIT.DONE);
  }
}

/** A `pattern` for a JSON line is a predicate, or an object of fields that must be equal. */
function matcher(pattern) {
  if (typeof pattern === "function") return pattern;
  const fields = Object.entries(pattern);
  return (line) => fields.every(([name, value]) => isDeepStrictEqual(line[name], value));
}

/** One process. It emits "text" for each line of either stream, and "line" for each of --json. */
class Run extends EventEmitter {
  stdout = "";
  stderr = "";
  /** The parsed lines of --json. */
  lines = [];
  /** Set at the exit: one of the two is null. */
  status;
  signal;
  #child;
  #args;

  constructor({ child, closed }, args) {
    super();
    this.#child = child;
    this.#args = args;
    this.pid = child.pid;
    for (const stream of ["stdout", "stderr"]) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
        this.emit("change");
      });
      createInterface({ input: child[stream] }).on("line", (text) => this.emit("text", text));
    }
    if (args.includes("--json")) {
      createInterface({ input: child.stdout }).on("line", (text) => {
        this.lines.push(JSON.parse(text));
        this.emit("line", this.lines.at(-1));
        this.emit("change");
      });
    }
    closed.then(
      (ending) => Object.assign(this, ending).emit("change"),
      (error) => this.emit("error", error),
    );
  }

  get running() {
    return this.status === undefined;
  }

  find(pattern) {
    return this.lines.find(matcher(pattern));
  }

  filter(pattern) {
    return this.lines.filter(matcher(pattern));
  }

  /** The first JSON line that matches, printed already or still to come. */
  waitFor(pattern) {
    return this.#wait(() => this.find(pattern), pattern);
  }

  /** The first JSON line that matches among those still to come. */
  next(pattern) {
    const seen = this.lines.length;
    return this.#wait(() => this.lines.slice(seen).find(matcher(pattern)), pattern);
  }

  /** The first match of `regex` in stdout or stderr. */
  waitForText(regex) {
    return this.#wait(() => regex.exec(this.stdout) ?? regex.exec(this.stderr), regex);
  }

  exit() {
    return this.#wait(() => !this.running && this, "its exit");
  }

  kill(signal = "SIGKILL") {
    this.#child.kill(signal);
    return this.exit();
  }

  stop() {
    return this.kill("SIGTERM");
  }

  /** Fails the test unless the process ended with `status`, and with `message` on stderr. */
  expect(status, message = /^/) {
    assert.ok(this.status === status, `expected exit status ${status} of ${this}`);
    assert.ok(message.test(this.stderr), `expected ${message} on stderr of ${this}`);
    return this;
  }

  toString() {
    const state = this.running ? "running" : `ended with ${this.signal ?? this.status}`;
    const tail = (text) => text.split("\n").slice(-40).join("\n");
    const output = `stdout:\n${tail(this.stdout)}\nstderr:\n${tail(this.stderr)}`;
    return `keepwatch ${this.#args.join(" ")} (${state})\n${output}`;
  }

  async #wait(probe, what) {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    for (;;) {
      const found = probe();
      if (found) return found;
      if (!this.running || signal.aborted) {
        const wanted = what.constructor === Object ? JSON.stringify(what) : what;
        throw new Error(`waited in vain for ${wanted} from ${this}`);
      }
      await once(this, "change", { signal }).catch((error) => {
        if (!signal.aborted) throw error;
      });
    }
  }
}
