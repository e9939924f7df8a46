// The built-in profiles and deployments, the schema for editors, and manifests as people write them.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import Ajv from "ajv";
import { parse, stringify } from "yaml";
import { EXIT, createWorkspace } from "../support/keepwatch.mjs";
import { projectPath } from "../support/paths.mjs";
import { startProxy } from "../support/proxy.mjs";
import { recording, startRecording } from "../support/recording.mjs";
import { eventEncoder, startScriptedNode, toAddress, toWord } from "../support/scripted-node.mjs";

const read = (...path) => readFileSync(projectPath(...path), "utf8");
const schema = JSON.parse(read("profiles/schema.json"));
const validate = new Ajv({ allowUnionTypes: true, strictRequired: false }).compile(schema);

test("the schema accepts the built-in profiles and the examples, and refuses an unknown key", () => {
  const names = readdirSync(projectPath("profiles")).filter((name) => name.endsWith(".yaml"));
  assert.equal(names.length, 6);
  const examples = readdirSync(projectPath("examples")).filter((name) => name.endsWith(".yaml"));
  for (const name of [...names, ...examples]) {
    const profile = parse(read(names.includes(name) ? "profiles" : "examples", name));
    assert.ok(validate(profile), `${name}: ${JSON.stringify(validate.errors)}`);
    profile.actions[0].wen = "true";
    assert.ok(!validate(profile));
  }
});

test("the schema and the reference know exactly the loader's keys", async (t) => {
  const app = createWorkspace(t, {
    files: { "manifest.json": { chainId: 1, job: toAddress(1) } },
    env: { DEPLOYMENT: "manifest.json", PROFILE: "profile.yaml" },
  });
  const stray = { zzzzzzzzzzzz: 1 };
  const job = { address: "manifest.job", abi: ["function work()", "event Done()"] };
  const action = (fields) => ({ actions: [{ name: "work", call: "job.work()", ...fields }] });
  const places = {
    "": stray,
    call: { let: { a: stray } },
    read: { reads: { a: stray } },
    contract: { contracts: { job: stray } },
    child: { children: { a: stray } },
    origin: { children: { a: { found: stray } } },
    set: { sets: { a: stray } },
    set_entry: { sets: { a: { add: stray } } },
    watch: action({ on: stray }),
    api: { apis: [stray] },
    alert: { alerts: [stray] },
    action: action(stray),
    bounty_event: action({ bounty_event: stray }),
    bounty_token: action({ bounty_token: stray }),
    announcement: { announce: [stray] },
    plot: { announce: [{ event: "job.Done", text: "done", plot: stray }] },
  };
  const closed = Object.keys(schema.definitions).filter(
    (name) => schema.definitions[name].properties,
  );
  assert.deepEqual(Object.keys(places).slice(1).sort(), closed.sort());

  for (const [name, fields] of Object.entries(places)) {
    app.write("profile.yaml", stringify({ name: "a", core: "job", contracts: { job }, ...fields }));
    const { stderr } = (await app.run("accept")).expect(EXIT.USAGE, /unknown key z+/);
    const keys = stderr.match(/expected one of: (.*)/)[1].split(", ");
    assert.deepEqual(
      keys.sort(),
      Object.keys((schema.definitions[name] ?? schema).properties).sort(),
    );
    const page = { api: "docs/apis.md", alert: "docs/alerts.md" }[name] ?? "docs/profiles.md";
    for (const key of keys) assert.ok(read(page).includes(`\`${key}\``), key);
  }
});

test("the built-in deployments load, and a slip in a name is explained", async (t) => {
  const node = await startScriptedNode(t);
  const app = createWorkspace(t, { env: { RPC_URL: node.url } });
  const accept = async (DEPLOYMENT, PROFILE) => app.run("accept", { DEPLOYMENT, PROFILE });
  node.head = 30_000_000;
  node.chainId = 1;
  (await accept("cubit-mainnet")).expect(
    EXIT.USAGE,
    /at 0xb64231a7a23efe2531C46B2d35A54BaC7Fed58Cc/,
  );
  node.chainId = 11155111;
  (await accept("cubit-sepolia")).expect(
    EXIT.USAGE,
    /at 0x528Fc03fED4AdE35590B9eAf0abD4516730c18cC/,
  );
  (await accept("cubit-mainet")).expect(EXIT.USAGE, /did you mean cubit-mainnet/);
  (await accept("cubit-mainnet", "upkep")).expect(EXIT.USAGE, /did you mean upkeep/);
});

test("the reference's example runs, and block is the log's own", async (t) => {
  const [job, worker] = [toAddress(0xa1), toAddress(0xa2)];
  const node = await startScriptedNode(t, { view: () => toWord(BigInt(job)) });
  const worked = eventEncoder("event Worked(address indexed keeper, uint256 paid)");
  node.emit(5, [worked(job, worker, 25n * 10n ** 16n), worked(job, worker, 1n)]);
  node.head = 9;
  const example = read("docs/profiles.md").match(/```yaml\n([^`]+)/)[1];
  const app = createWorkspace(t, {
    files: {
      "manifest.json": { chainId: node.chainId, job },
      "profile.yaml": example.replace(
        /"\n$/,
        ', block {block.number} at {block.timestamp | date}"',
      ),
    },
    env: { RPC_URL: node.url, DEPLOYMENT: "manifest.json", PROFILE: "profile.yaml" },
  });
  const posts = (await app.succeed("relay once --json")).filter({ type: "post" });
  assert.deepEqual(
    posts.map(({ text }) => text.toLowerCase()),
    ["0x0000…00a2 earned 0.25 eth in 0x0000…0001, block 5 at 2027-01-15t08:01:00z"],
  );
});

test("an idle pass of cubit costs three calls in one request", async (t) => {
  const node = await startRecording(t);
  node.head = 110;
  const proxy = await startProxy(t, node);
  const app = createWorkspace(t, {
    manifest: recording.manifest,
    env: { RPC_URL: proxy.url, POLL_MS: "20" },
  });
  const keeper = app.start("keeper run --json");
  await keeper.waitFor({ type: "decision", block: 110 });
  const seen = proxy.requests.length;
  node.head = 111;
  await keeper.waitFor({ type: "decision", block: 111, outcome: "idle" });
  const counts = proxy.requests
    .slice(seen)
    .map(({ calls }) => calls.filter(({ method }) => method === "eth_call").length);
  assert.deepEqual(counts.filter(Boolean), [3]);
});
