// Runs one test against every real client. CLIENTS=geth,hardhat picks some.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startJob } from "../support/job.mjs";
import { startEthereumjs } from "./ethereumjs.mjs";
import { startGeth } from "./geth.mjs";
import { startHardhat } from "./hardhat.mjs";

const STARTERS = { geth: startGeth, hardhat: startHardhat, ethereumjs: startEthereumjs };
const CHOSEN = process.env.CLIENTS?.toLowerCase().split(",") ?? Object.keys(STARTERS);

/**
 * `body(t, client)` gets the client's `name`, its `start(options)`, and a `startJob(options)` whose
 * keeper and relay reach it without a proxy. Each takes the options that it knows: `args` are geth's,
 * and `limits` EthereumJS's.
 * `skip` maps the name of a client that cannot play the scenario to the reason, and `todo` that of
 * a client on which keepwatch is known to fail.
 */
export function scenario(title, body, { skip = {}, todo = {} } = {}) {
  for (const name of CHOSEN) {
    const startNode = STARTERS[name];
    assert.ok(startNode, `CLIENTS may name ${Object.keys(STARTERS)}`);
    test(`${name}: ${title}`, { skip: skip[name], todo: todo[name] }, (t) =>
      body(t, {
        name,
        start: (options) => startNode(t, options),
        startJob: (options) => startDirectJob(t, { ...options, startNode }),
      }),
    );
  }
}

/** The `skip` of a scenario that only geth can play. */
export const onlyGeth = (reason) => ({ skip: { hardhat: reason, ethereumjs: reason } });

async function startDirectJob(t, options) {
  const world = await startJob(t, { ...options, accept: false });
  world.app.env.RPC_URL = world.anvil.url;
  await world.app.succeed("accept");
  return { ...world, node: world.anvil };
}
