import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { zeroAddress, zeroHash } from "viem";
import { toQuantity } from "../support/anvil.mjs";
import { projectPath } from "../support/paths.mjs";
import { temporaryDirectory } from "../support/process.mjs";
import { Client, genesis, launch } from "./client.mjs";

/**
 * Starts @ethereumjs/client on a free loopback port. `limits` lower those of its log queries, which
 * take minutes to reach. The other options are those of startGeth.
 */
export async function startEthereumjs(t, { finalityLag = 2, limits = {}, ...chain } = {}) {
  const args = [
    projectPath("tests/clients/ethereumjs/serve.mjs"),
    JSON.stringify(genesis({ forks: ["shanghai", "cancun"], ...chain })),
    JSON.stringify(limits),
  ];
  const address = await launch(t, process.execPath, args, { env: { HOME: temporaryDirectory(t) } });
  return Object.assign(new Ethereumjs(t, address, chain.chainId), { finalityLag });
}

/** Plays the consensus client. */
class Ethereumjs extends Client {
  async mineBlock(fork, time) {
    const parent = fork ?? (await this.block());
    const { payloadId } = await this.#choose(parent.hash, parent.number, {
      timestamp: toQuantity(
        time ?? Math.max(Number(parent.timestamp) + 1, Math.floor(Date.now() / 1000)),
      ),
      prevRandao: `0x${randomBytes(32).toString("hex")}`,
      suggestedFeeRecipient: zeroAddress,
      withdrawals: [],
      parentBeaconBlockRoot: zeroHash,
    });
    const { executionPayload: block } = await this.rpc("engine_getPayloadV3", payloadId);
    const verdict = await this.rpc("engine_newPayloadV3", block, [], zeroHash);
    assert.equal(verdict.status, "VALID", verdict.validationError);
    await this.#choose(block.blockHash, block.blockNumber, null);
  }

  async #choose(headBlockHash, number, attributes) {
    const final = this.finalityLag && (await this.block(Math.max(number - this.finalityLag, 0)));
    const hash = final ? final.hash : headBlockHash;
    const choice = { headBlockHash, safeBlockHash: hash, finalizedBlockHash: hash };
    const reply = await this.rpc("engine_forkchoiceUpdatedV3", choice, attributes);
    assert.equal(reply.payloadStatus.status, "VALID", reply.payloadStatus.validationError);
    return reply;
  }
}
