// Debian's PostgreSQL on loopback, and links to it that can fail.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { defer } from "./cleanup.mjs";
import { freePort } from "./http.mjs";
import { projectPath } from "./paths.mjs";
import { spawnChild, temporaryDirectory } from "./process.mjs";
import { until } from "./until.mjs";

export const DATABASE_PASSWORD = "Swordfish-4711";

/** Starts a server with these `settings`. Unless they say otherwise, it does not wait for disks. */
export async function startPostgres(t, settings = {}) {
  const server = new Postgres(t, await freePort(), { fsync: "off", ...settings });
  await server.start();
  return server;
}

class Postgres {
  #t;
  #args;
  #programs = execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim();
  #process;
  #databases = 0;

  constructor(t, port, settings) {
    this.#t = t;
    this.port = port;
    const options = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    this.#args = [temporaryDirectory(t), port, ...options];
    defer(t, () => this.stop("SIGQUIT"));
  }

  async start() {
    const script = projectPath("tests/support/postgres-server");
    const { child } = (this.#process = spawnChild(this.#t, script, this.#args, {
      stdio: ["ignore", "ignore", "inherit"],
    }));
    await until(
      () => {
        if (child.exitCode !== null) throw new Error("PostgreSQL did not start");
        return (
          spawnSync(join(this.#programs, "pg_isready"), ["-d", this.#url("postgres")]).status === 0
        );
      },
      { everyMs: 50 },
    );
  }

  /** SIGINT is an orderly shutdown. After SIGQUIT the next start recovers as from a crash. */
  async stop(signal = "SIGINT") {
    this.#process.child.kill(signal);
    await this.#process.closed;
  }

  /** Gives the URL of a new, empty database. */
  createDatabase() {
    const name = `db${++this.#databases}`;
    this.query(this.#url("postgres"), `CREATE DATABASE ${name}`);
    return this.#url(name);
  }

  /** The result as text: a line a row, with "|" between cells. */
  query(url, sql) {
    const env = { PGOPTIONS: "-c search_path=keepwatch" };
    return execFileSync(join(this.#programs, "psql"), ["-XAtq", url, "-c", sql], {
      encoding: "utf8",
      env,
    }).trim();
  }

  /** The schema `keepwatch` as SQL. */
  dump(url, ...options) {
    const args = [url, "--schema=keepwatch", "--no-owner", ...options];
    return execFileSync(join(this.#programs, "pg_dump"), args, { encoding: "utf8" });
  }

  load(url, sql) {
    const args = ["-Xq", "--set=ON_ERROR_STOP=1", url];
    execFileSync(join(this.#programs, "psql"), args, { input: sql });
  }

  #url(database) {
    return `postgres://tester:${DATABASE_PASSWORD}@127.0.0.1:${this.port}/${database}`;
  }
}

/**
 * One machine's network path to a database, with a `url` of its own. `reset()` closes its
 * connections. Between `cut()` and `mend()` nothing passes, not even the news of a close.
 * `onRequest`, if set, sees bytes before they go on to the database.
 */
export async function startLink(t, databaseUrl) {
  const url = new URL(databaseUrl);
  const port = Number(url.port);
  const sockets = new Set();
  let held = null;
  const pass = (action) => (held ? held.push(action) : action());
  const reset = () => sockets.forEach((socket) => socket.destroy());

  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ host: "127.0.0.1", port, noDelay: true });
    client.on("data", (bytes) => link.onRequest?.(bytes));
    for (const [from, to] of [
      [client, database],
      [database, client],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) => pass(() => to.write(bytes)));
      from.on("error", () => from.destroy());
      from.on("close", () => sockets.delete(from) && pass(() => to.end()));
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(t, () => server.close() && reset());

  url.port = server.address().port;
  const link = {
    url: url.href,
    reset,
    cut: () => (held ??= []),
    mend() {
      held?.forEach((action) => action());
      held = null;
    },
  };
  return link;
}
