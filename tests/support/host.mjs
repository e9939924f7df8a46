// Runs the operations guide's commands under a temporary root, standing in for apt, sudo and systemd.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv, promisify } from "node:util";
import { freePort, serve } from "./http.mjs";
import { BINARY } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { spawnChild, temporaryDirectory } from "./process.mjs";

const STAND_INS = `
set -euo pipefail
sudo() { if [ "$1" = -u ]; then HOME=$ROOT/var/lib/keepwatch "\${@:3}"; else "$@"; fi; }
systemctl() { curl -fsS "$SUPERVISOR/$(IFS=,; echo "$*")"; }
make() { :; }
apt() {
  [[ $* == *.deb ]] || return 0
  DESTDIR=$ROOT cmake --install build --prefix /usr >/dev/null
  ln -sf "$BINARY" "$ROOT/usr/bin/keepwatch"
  systemctl try-restart
}
`;

/** `values` maps the guide's example values to the test's. Each example port gets a free one. */
export async function startHost(t, values) {
  const host = new Host(t, values);
  for (const port of [9464, 9465, 9090]) values[port] = await freePort();
  for (const path of ["var/lib/keepwatch", "etc/prometheus"])
    mkdirSync(host.path(path), { recursive: true });
  const supervisor = await serve(t, async (request, response) => {
    const [verb, ...units] = request.url
      .slice(1)
      .split(",")
      .filter((word) => word !== "--now");
    await host.systemctl(verb, units);
    response.end();
  });
  host.env = {
    PATH: `${host.path("usr/bin")}:${process.env.PATH}`,
    ROOT: host.root,
    SUPERVISOR: supervisor.url,
    BINARY,
  };
  return host;
}

class Host {
  /** What the units have printed. */
  journal = "";
  #t;
  #values;
  #running = new Map();

  constructor(t, values) {
    this.#t = t;
    this.#values = values;
    this.root = temporaryDirectory(t);
  }

  path(path) {
    return join(this.root, path);
  }

  /** Moves a text's paths under the root, and puts in the test's values. */
  localize(text) {
    const examples = new RegExp(Object.keys(this.#values).join("|"), "g");
    return text
      .replace(examples, (example) => this.#values[example])
      .replace(/\/(etc|var|usr)\//g, `${this.root}$&`)
      .replace(/ -[go] keepwatch\b/g, "");
  }

  async shell(script) {
    const args = ["--norc", "-c", STAND_INS + this.localize(script)];
    const ran = promisify(execFile)("bash", args, { cwd: projectPath(), env: this.env });
    const { stdout } = await ran.catch((error) => {
      throw new Error(`${script}\n${error.stderr}\n${this.journal}`);
    });
    return stdout;
  }

  /** Runs the command blocks under one heading of the guide. */
  follow(heading) {
    const sections = readFileSync(projectPath("docs/operations.md"), "utf8").split("\n## ");
    const section = sections.find((text) => text.startsWith(`${heading}\n`));
    return this.shell(section.match(/(?<=```sh\n)[^]*?(?=```)/g).join(""));
  }

  pid(unit) {
    return this.#running.get(unit).child.pid;
  }

  async systemctl(verb, units) {
    const services = [...this.#running.keys()].filter((unit) => unit.startsWith("keepwatch"));
    for (const unit of verb === "try-restart" ? services : units) {
      const old = this.#running.get(unit);
      if (old?.child.kill("SIGTERM")) await old.closed;
      this.#running.delete(unit);
      if (verb === "stop") continue;
      const started = unit === "prometheus" ? this.#startPrometheus() : this.#startUnit(unit);
      for (const stream of started.child.stdio.slice(1))
        stream.on("data", (text) => (this.journal += text));
      this.#running.set(unit, started);
    }
  }

  #startPrometheus() {
    const config = this.path("etc/prometheus/prometheus.yml");
    writeFileSync(config, this.localize(readFileSync(config, "utf8")));
    const args = `--config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/var/metrics --web.listen-address=127.0.0.1:9090 --log.level=warn`;
    return spawnChild(this.#t, "prometheus", this.localize(args).split(" "));
  }

  /** Follows the installed unit's command, folder, environment and credentials. */
  #startUnit(unit) {
    const [template, instance] = unit.split("@");
    const credentials = temporaryDirectory(this.#t);
    const file = readFileSync(this.path(`usr/lib/systemd/system/${template}@.service`), "utf8");
    const text = this.localize(file).replaceAll("%i", instance).replaceAll("%d", credentials);
    const all = (key) => text.match(new RegExp(`(?<=^${key}=).*`, "gm")) ?? [];
    for (const [name, value] of all("SetCredential").map((line) => line.split(":"))) {
      writeFileSync(join(credentials, name), value.replace("\\n", "\n"));
    }
    for (const [name, path] of all("LoadCredential").map((line) => line.split(":"))) {
      if (existsSync(path)) writeFileSync(join(credentials, name), readFileSync(path));
    }
    const lines = all("Environment").flatMap((line) => line.split(" "));
    const env = { HOME: this.path("var/lib/keepwatch"), ...parseEnv(lines.join("\n")) };
    const [program, ...args] = all("ExecStart")[0].split(" ");
    return spawnChild(this.#t, program, args, { cwd: all("WorkingDirectory")[0], env });
  }
}
