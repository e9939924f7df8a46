// Follows the Dockerfile without a container engine: each stage is a chroot of Debian 13.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { defer } from "../support/cleanup.mjs";
import { freePort } from "../support/http.mjs";
import { JOB_PROFILE, startJob } from "../support/job.mjs";
import { projectPath } from "../support/paths.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { spawnChild } from "../support/process.mjs";
import { until } from "../support/until.mjs";

const HELPERS = projectPath("tests/hosts/chroot.sh");
const withHelpers = (script, ...args) => ["-c", `. "$0"; ${script}`, HELPERS, ...args];
const helper = (...args) =>
  execFileSync("sh", withHelpers(...args), { encoding: "utf8", maxBuffer: 1 << 26 });

class Stage {
  env = [];
  folder = "/";
  user = "0:0";

  constructor(name) {
    this.root = helper('bare_root trixie "$1"; printf %s "$root"', `image-${name}`);
  }

  /** The arguments for sh that run `command` with this stage's user, folder and environment. */
  wrap(command, env = []) {
    const [uid, gid] = this.user.split(":");
    const become = ["setpriv", "--reuid", uid, "--regid", gid, "--clear-groups"];
    const enter = ["env", "-C", this.folder, ...this.env, ...env];
    return withHelpers('root=$1; shift; inside "$@"', this.root, ...become, ...enter, ...command);
  }

  run(command, env) {
    return spawnSync("sh", this.wrap(command, env), { encoding: "utf8", maxBuffer: 1 << 26 });
  }

  succeed(command, env) {
    const { status, stdout, stderr } = this.run(command, env);
    assert.equal(status, 0, `${command.join(" ")}\n${stdout.slice(-2000)}\n${stderr}`);
    return stdout;
  }
}

function buildImage(t) {
  const stages = {};
  let stage;
  const instructions = {
    FROM(rest) {
      const [, name = "final"] = /^debian:13-slim(?: AS (\w+))?$/.exec(rest);
      const { root } = (stage = stages[name] = new Stage(name));
      defer(t, () => rmSync(root, { recursive: true }));
    },
    COPY(rest) {
      if (rest === ". .") return helper('copy_checkout "$1"', join(stage.root, stage.folder));
      const [, from, source, target] = /^--from=(\w+) (\S+) (\S+)$/.exec(rest);
      cpSync(join(stages[from].root, source), join(stage.root, target));
    },
    WORKDIR(rest) {
      stage.succeed(["mkdir", "-p", rest]);
      stage.folder = rest;
    },
    RUN: (rest) => stage.succeed(["sh", "-c", rest]),
    USER: (rest) => (stage.user = rest),
    ENV: (rest) => stage.env.push(...rest.split(" ")),
    VOLUME: (rest) => (stage.volume = rest),
    HEALTHCHECK: (rest) => (stage.check = rest.split(" CMD ")[1]),
    ENTRYPOINT: (rest) => (stage.entrypoint = JSON.parse(rest)),
    CMD: (rest) => (stage.command = JSON.parse(rest)),
  };
  const text = readFileSync(projectPath("Dockerfile"), "utf8").replaceAll("\\\n", "");
  for (const [, word, rest] of text.matchAll(/^([A-Z]+) (.*)/gm)) instructions[word](rest);
  return stage;
}

test("the image works as a user, keeps its state on the volume and checks its health", async (t) => {
  const image = buildImage(t);
  assert.match(image.succeed([...image.entrypoint, ...image.command]), /^Usage/);

  const { anvil, job, app } = await startJob(t, { accept: false, due: 1 });
  cpSync(join(app.dir, "manifest.json"), join(image.root, image.folder, "manifest.json"));
  cpSync(JOB_PROFILE, join(image.root, image.folder, "job.yaml"));
  const settings = [
    ...["DEPLOYMENT", "DRY_RUN", "KEEPER_PRIVATE_KEY"].map((name) => `${name}=${app.env[name]}`),
    "PROFILE=job.yaml",
    `RPC_URL=${anvil.url}`,
  ];
  const keepwatch = (words, env) => [[...image.entrypoint, ...words.split(" ")], env];
  const health = (env) => image.run(["sh", "-c", image.check], env);
  const untilHealth = (env, status, verdict) =>
    until(() => {
      const found = health(env);
      return found.status === status && found.stdout.startsWith(verdict);
    });
  async function start(more = []) {
    const env = [...settings, ...more, `METRICS_ADDR=127.0.0.1:${await freePort()}`];
    assert.equal(health(env).status, 1);
    const command = image.wrap(...keepwatch("keeper run", env));
    // A group of its own, since ending the outer shell alone would leave the rest.
    const { child } = spawnChild(t, "sh", command, { detached: true, stdio: "ignore" });
    defer(t, () => process.kill(-child.pid, "SIGKILL"));
    return env;
  }

  const alone = await start();
  await untilHealth(alone, 1, "unhealthy");
  image.succeed(...keepwatch("accept", alone));
  await untilHealth(alone, 0, "ok");
  await until(async () => (await job.read("due")) === 0n);
  const volume = join(image.root, image.volume);
  const store = readdirSync(volume, { recursive: true }).find((name) => name.endsWith(".sqlite"));
  assert.equal(statSync(join(volume, store)).uid, 10001);

  const postgres = await startPostgres(t);
  const shared = [`DATABASE_URL=${postgres.createDatabase()}`, `STATE_DIR=${image.volume}/empty`];
  image.succeed(...keepwatch("accept", [...settings, ...shared]));
  await untilHealth(await start(shared), 0, "ok");
  await untilHealth(await start(shared), 0, "standby");
});
