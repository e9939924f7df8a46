import { projectPath } from "../support/paths.mjs";
import { Client, genesis, launch } from "./client.mjs";

/** `make geth` builds it from tests/clients/geth/. */
const GETH = process.env.GETH ?? projectPath("build/geth");

/**
 * Starts geth on a free loopback port, with mainnet's rules. `args` are flags of geth/main.go. The
 * finalized block is `finalityLag` behind the head. The other options are those of `genesis`.
 */
export async function startGeth(t, { args = [], finalityLag = 2, ...chain } = {}) {
  const forks = ["shanghai", "cancun", "prague", "osaka"];
  const address = await launch(t, GETH, [
    `--finalitylag=${finalityLag}`,
    `--genesis=${JSON.stringify(genesis({ forks, ...chain }))}`,
    ...args,
  ]);
  return new Geth(t, address, chain.chainId);
}

class Geth extends Client {
  mineBlock(fork, time) {
    return this.rpc("dev_mine", fork?.hash ?? null, ...(time ? [time] : []));
  }
}
