// Debian's PostgreSQL on loopback, and links to it that can fail.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { defer } from "./cleanup.mjs";
import { freePort } from "./http.mjs";
import { projectPath } from "./paths.mjs";
import { spawnChild, temporaryDirectory } from "./process.mjs";
import { createCertificate } from "./tls.mjs";
import { until } from "./until.mjs";

export const DATABASE_PASSWORD = "Swordfish-4711";

/** Starts a server with these `settings`. Unless they say otherwise, it does not wait for disks. */
export async function startPostgres(t, settings = {}) {
  const server = new Postgres(t, await freePort(), { fsync: "off", ...settings });
  await server.start();
  return server;
}

/** A server that speaks TLS, with a `certificate` for 127.0.0.1. */
export async function startTlsPostgres(t) {
  const server = new Postgres(t, await freePort(), {
    fsync: "off",
    ssl: "on",
    ssl_key_file: "../key.pem",
    ssl_cert_file: "../certificate.pem",
  });
  server.certificate = createCertificate(server.folder).certificate;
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
    this.folder = temporaryDirectory(t);
    this.#args = [this.folder, port, ...options];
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

  /** A server on a copy of this one's files, not yet started. */
  async copy(settings = {}) {
    const copy = new Postgres(this.#t, await freePort(), { fsync: "off", ...settings });
    const args = ["-d", this.#url("postgres"), "-D", join(copy.folder, "data")];
    execFileSync(join(this.#programs, "pg_basebackup"), [
      ...args,
      "--checkpoint=fast",
      "--no-sync",
    ]);
    return copy;
  }

  /** A streaming replica, behind a `link` of its own. */
  async startReplica({ synchronous = false } = {}) {
    const link = await startLink(this.#t, this.#url("postgres"));
    const replica = await this.copy({ primary_conninfo: link.url });
    writeFileSync(join(replica.folder, "data/standby.signal"), "");
    await replica.start();
    if (synchronous) {
      this.admin("ALTER SYSTEM SET synchronous_standby_names = '*'");
      this.admin("SELECT pg_reload_conf()");
    }
    const state = `streaming|${synchronous ? "sync" : "async"}`;
    await until(() => this.admin("SELECT state, sync_state FROM pg_stat_replication") === state);
    return Object.assign(replica, { link });
  }

  /** Waits until the replica has all that this server has written. */
  async awaitReplica(replica) {
    const position = this.admin("SELECT pg_current_wal_flush_lsn()");
    await until(() => replica.admin(`SELECT pg_last_wal_replay_lsn() >= '${position}'`) === "t");
  }

  admin(sql) {
    return this.query(this.#url("postgres"), sql);
  }

  /** Gives the URL of a new, empty database. */
  createDatabase() {
    const name = `db${++this.#databases}`;
    this.admin(`CREATE DATABASE ${name}`);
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
    execFileSync(join(this.#programs, "psql"), args, { input: sql, stdio: "pipe" });
  }

  #url(database) {
    return `postgres://tester:${DATABASE_PASSWORD}@127.0.0.1:${this.port}/${database}`;
  }
}

/** Puts pgbouncer, with these `settings`, in front of a database, and gives the URL to use. */
export async function startPgbouncer(t, databaseUrl, settings) {
  const [folder, url, port] = [temporaryDirectory(t), new URL(databaseUrl), await freePort()];
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "scram-sha-256",
    auth_file: "users",
    ...(process.getuid() === 0 && { user: "nobody" }),
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  const head = ["[databases]", `* = host=127.0.0.1 port=${url.port}`, "[pgbouncer]"];
  writeFileSync(join(folder, "ini"), [...head, ...lines, ""].join("\n"));
  writeFileSync(join(folder, "users"), `"tester" "${DATABASE_PASSWORD}"\n`);
  chmodSync(folder, 0o755);
  const { child } = spawnChild(t, "/usr/sbin/pgbouncer", ["ini"], { cwd: folder });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  await until(() => log.includes("process up"), { what: { toString: () => `pgbouncer: ${log}` } });
  url.port = port;
  return url.href;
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
