// The layer check of `make lint`, on small source trees.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { projectPath } from "../support/paths.mjs";
import { temporaryDirectory } from "../support/process.mjs";

const include = (header) => `#include "${header}"\n`;

const SOUND = {
  "base/error.h": "",
  "base/settings.c": 'getenv("HOME");',
  "chain/rpc.h": include("base/error.h"),
  "profile/profile.h": include("chain/rpc.h"),
  "deployment/identity.h": include("profile/profile.h"),
  "deployment/halt.h": "",
  "deployment/halt.c": include("deployment/halt.h") + 'store_exec(store, "DELETE FROM halt");',
  "sender/sender.h": include("deployment/halt.h"),
  "outbox/outbox.h": "",
  "keeper/keeper.h": include("sender/sender.h"),
  "relay/relay.h": include("outbox/outbox.h"),
};

function check(t, changes) {
  const root = temporaryDirectory(t);
  for (const [file, text] of Object.entries({ ...SOUND, ...changes })) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  const { status, stderr } = spawnSync(
    process.execPath,
    [projectPath("scripts/check-layers.mjs"), root],
    { encoding: "utf8" },
  );
  return { status, stderr };
}

test("a sound tree passes", (t) => {
  assert.deepEqual(check(t, {}), { status: 0, stderr: "" });
});

for (const [what, [changes, message]] of Object.entries({
  "a later layer": [{ "base/log.c": include("chain/rpc.h") }, /^base\/log.c: .* later layer/],
  "an unlisted folder": [{ "misc/x.c": "" }, /not among the layers/],
  "a relative include": [{ "base/log.c": include("../chain/rpc.h") }, /no path from src/],
  "a circle through source files": [
    {
      "chain/rpc.c": include("chain/pool.h"),
      "chain/pool.h": "",
      "chain/pool.c": include("chain/rpc.h"),
    },
    /circle: chain\/pool -> chain\/rpc -> chain\/pool/,
  ],
  "a sender that knows a profile by way of another header": [
    { "sender/sender.c": include("deployment/identity.h") },
    /identity.h -> profile\/profile.h: sender\/ must not know profile\//,
  ],
  "an outbox that knows the chain": [{ "outbox/a.c": include("chain/rpc.h") }, /not know chain/],
  "a scan that knows the outbox": [{ "scan/a.c": include("outbox/outbox.h") }, /later layer/],
  "a keeper that knows the relay": [{ "keeper/a.c": include("relay/relay.h") }, /later layer/],
  "a relay that knows the keeper": [{ "relay/a.c": include("keeper/keeper.h") }, /know keeper/],
  "SQL in a command": [{ "cli/a.c": '\nsql = "SELECT 1";' }, /^cli\/a.c:2: SQL/],
  "a stray getenv": [{ "net/a.c": 'getenv("HOME");' }, /^net\/a.c:1: .* the environment/],
})) {
  test(`${what} is refused`, (t) => {
    const { status, stderr } = check(t, changes);
    assert.equal(status, 1);
    assert.match(stderr, message);
  });
}
