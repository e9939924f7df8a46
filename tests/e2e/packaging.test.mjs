import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { parse } from "yaml";
import { startJob } from "../support/job.mjs";
import { BINARY } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { temporaryDirectory } from "../support/process.mjs";

const read = (path) => readFileSync(projectPath(path), "utf8");
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const run = (program, args, options) =>
  promisify(execFile)(program, args, { maxBuffer: 1 << 26, ...options });
const output = async (...command) => (await run(...command)).stdout;

const help = await output(BINARY, ["--help"]);
const settings = [...read("src/base/setting_table.c").matchAll(/{"(\w+)", \w+, (?:NULL|"(.*)")}/g)];
const manual = () =>
  run("groff", [
    "-man",
    "-ww",
    "-Tascii",
    "-P-cbou",
    "-rLL=500n",
    projectPath("packaging/keepwatch.1"),
  ]);

test("the man page has every command, option and setting", async () => {
  const { stdout: page, stderr } = await manual();
  assert.equal(stderr, "");
  const commands = captures(help, /^ {2}([a-z]+(?: [a-z|]+)?)/gm);
  const names = [
    ...commands,
    ...captures(help, /(--[a-z-]+)/g),
    ...settings.map(([, name]) => name),
  ];
  assert.ok(commands.length > 5 && settings.length > 20);
  assert.deepEqual(
    names.filter((name) => !page.includes(name)),
    [],
  );
  for (const [, name, stated] of page.matchAll(/([A-Z_]{4,}) \((.*?)\)/g)) {
    assert.equal(stated, settings.find((setting) => setting[1] === name)?.[2], name);
  }
});

test("the example and the reference have every setting", () => {
  const example = read("packaging/example.env");
  const defaults = Object.fromEntries(settings.map(([, name, value = ""]) => [name, value]));
  const required = example.replace(/^(\w+=).*/gm, "#$1");
  assert.deepEqual(
    Object.fromEntries([...required.matchAll(/^#(\w+)=(.*)/gm)].map((it) => it.slice(1))),
    defaults,
  );
  const reference = read("docs/settings.md");
  assert.deepEqual(
    Object.keys(defaults).filter((name) => !reference.includes(`\`${name}\``)),
    [],
  );
});

test("every link in the docs leads to a file, or to one of its headings", () => {
  const anchorsOf = (path) =>
    captures(read(path), /^#+ (.*)/gm).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const docs = readdirSync(projectPath("docs")).filter((name) => name.endsWith(".md"));
  for (const page of ["README.md", ...docs.map((name) => `docs/${name}`)]) {
    for (const link of captures(read(page), /\]\((?!https?:)(.+?)\)/g)) {
      const [file, anchor] = link.split("#");
      const path = file ? join(dirname(page), file) : page;
      assert.ok(existsSync(projectPath(path)), `${page}: ${link}`);
      assert.ok(!anchor || anchorsOf(path).includes(anchor), `${page}: ${link}`);
    }
  }
});

test("each shell completes commands, their words and their options", async (t) => {
  const folder = projectPath("packaging/completions");
  const scripts = {
    bash: `. ${folder}/keepwatch.bash; IFS=_ read -ra COMP_WORDS <<<"\${TYPED// /_}_"
      COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _keepwatch; printf '%s\\n' "\${COMPREPLY[@]}"`,
    // The completion system itself needs a terminal.
    zsh: `words=("\${(@s: :)TYPED}") CURRENT=$#words PREFIX=$words[-1]
      compadd() { print -l -- \${(Mu)@[2,-1]:#$PREFIX*} }; . ${folder}/_keepwatch`,
    fish: `source ${folder}/keepwatch.fish; complete -C "$TYPED"`,
  };
  const cases = {
    "keepwatch re": ["relay", "resolve"],
    "keepwatch keeper ": ["once", "replay", "run"],
    "keepwatch export ": ["deliveries", "history", "jobs", "posts", "transactions"],
    "keepwatch relay run --": ["--env-file", "--from-block", "--help", "--json", "--version"],
  };
  const env = { PATH: `${dirname(BINARY)}:${process.env.PATH}`, HOME: temporaryDirectory(t) };
  for (const [shell, script] of Object.entries(scripts)) {
    for (const [TYPED, expected] of Object.entries(cases)) {
      const offered = await output(
        shell,
        [...(shell === "fish" ? ["--no-config"] : []), "-c", script],
        { env: { ...env, TYPED } },
      );
      assert.deepEqual(offered.trim().split("\n").sort(), expected, `${shell}: ${TYPED}`);
    }
  }
});

test("every alert is tested, uses real metrics and has a runbook entry", async () => {
  await run("promtool", ["test", "rules", projectPath("packaging/prometheus/alerts.test.yml")]);
  const metrics = captures(read("src/monitor/metrics.c"), /\] =\s+{"(\w+)"/g);
  assert.deepEqual(
    captures(read("docs/monitoring.md"), /^\| `keepwatch_(\w+)`/gm).sort(),
    [...metrics].sort(),
  );
  for (const { alert, expr, annotations } of parse(read("packaging/prometheus/alerts.yml"))
    .groups[0].rules) {
    assert.match(read("packaging/prometheus/alerts.test.yml"), new RegExp(`\\b${alert}\\b`));
    assert.equal(annotations.runbook, `docs/runbook.md#${alert.toLowerCase()}`);
    assert.ok(read("docs/runbook.md").includes(`### ${alert}\n`), alert);
    for (const name of captures(expr, /keepwatch_(\w+)/g)) assert.ok(metrics.includes(name), name);
  }
});

test("it is optimised at link time only with a toolchain that can", async (t) => {
  const folder = temporaryDirectory(t);
  const unable = join(folder, "cc");
  const script = '#!/bin/sh\ncase "$*" in *" -c "*) ;; *-flto*) exit 1 ;; esac\nexec gcc "$@"\n';
  writeFileSync(unable, script, { mode: 0o755 });
  const commands = async (CC, name) => {
    const env = { ...process.env, CC, CFLAGS: "" };
    await run("cmake", ["-S", projectPath(), "-B", join(folder, name), "-G", "Ninja"], { env });
    return readFileSync(join(folder, name, "compile_commands.json"), "utf8");
  };
  assert.ok((await commands("gcc", "able")).includes("-flto"));
  assert.ok(!(await commands(unable, "unable")).includes("-flto"));
});

test("purging the package removes the links of its enabled units, and no others", async (t) => {
  const DPKG_ROOT = temporaryDirectory(t);
  const wants = join(DPKG_ROOT, "etc/systemd/system/multi-user.target.wants");
  mkdirSync(wants, { recursive: true });
  for (const unit of ["keepwatch-keeper@main", "keepwatch-relay@other", "keepwatch-backup"])
    symlinkSync("/gone", join(wants, `${unit}.service`));
  const postrm = (step) =>
    run(projectPath("packaging/debian/postrm"), [step], { env: { ...process.env, DPKG_ROOT } });
  await postrm("upgrade");
  assert.equal(readdirSync(wants).length, 3);
  await postrm("purge");
  assert.deepEqual(readdirSync(wants), ["keepwatch-backup.service"]);
});

test("installed from a git URL or from the package, it runs without the checkout", async (t) => {
  const folder = temporaryDirectory(t);
  const [checkout, prefix, root] = ["checkout", "prefix", "root"].map((name) => join(folder, name));
  await run("git", ["clone", "--quiet", "--depth=1", `file://${projectPath()}`, checkout]);
  // The other tests run the optimised program; optimising it again would take most of this one.
  const env = { ...process.env, CFLAGS: "-O0 -g0 -fno-lto -U_FORTIFY_SOURCE" };
  await run("make", ["install", "deb", `PREFIX=${prefix}`], { cwd: checkout, env });
  const built = readdirSync(join(checkout, "build")).filter((name) =>
    /^keepwatch_.*\.deb$/.test(name),
  );
  const deb = join(checkout, "build", built[0]);
  assert.match(
    await output("dpkg-deb", ["--field", deb, "Depends"]),
    /ca-certificates.*libsqlite3/,
  );
  assert.match(await output("dpkg-deb", ["--info", deb, "postrm"]), /purge/);
  mkdirSync(root);
  await run("dpkg-deb", ["--extract", deb, root]);
  rmSync(checkout, { recursive: true });

  for (const path of [
    "man/man1/keepwatch.1",
    "bash-completion/completions/keepwatch",
    "zsh/vendor-completions/_keepwatch",
    "keepwatch/example.env",
  ]) {
    assert.ok(existsSync(join(root, "usr/share", path)), path);
  }
  for (const service of ["keeper", "relay"]) {
    const unit = `lib/systemd/system/keepwatch-${service}@.service`;
    assert.match(
      readFileSync(join(root, "usr", unit), "utf8"),
      /^ExecStart=\/usr\/bin\/keepwatch \w+ run /m,
    );
    const { stderr } = await run("systemd-analyze", ["verify", "--man=no", join(prefix, unit)]);
    assert.doesNotMatch(stderr, /keepwatch/);
    await run("systemd-analyze", [
      "security",
      "--offline=yes",
      "--threshold=20",
      join(prefix, unit),
    ]);
  }

  const { anvil, job, app } = await startJob(t, { accept: false });
  for (const [index, place] of [prefix, join(root, "usr")].entries()) {
    const keepwatch = (...args) =>
      output(join(place, "bin/keepwatch"), args, { cwd: app.dir, env: app.env });
    await job.send("setDue", [1]);
    await keepwatch("accept");
    assert.match(await keepwatch("keeper", "once"), /success/);
    await anvil.finalize();
    assert.match(await keepwatch("relay", "once"), new RegExp(`Run ${index + 1} paid`));
  }
});
