import { accounts } from "../support/accounts.mjs";
import { projectPath } from "../support/paths.mjs";
import { temporaryDirectory } from "../support/process.mjs";
import { BALANCE, BLOCK_GAS, Client, launch } from "./client.mjs";

/**
 * Starts Hardhat Network on a free loopback port. It calls its head final. Its own automining has no
 * pool, so that is off.
 */
export async function startHardhat(t, { baseFee = 10n ** 9n } = {}) {
  const settings = {
    accounts: Object.values(accounts).map(({ key }) => ({
      privateKey: key,
      balance: `${BALANCE}`,
    })),
    blockGasLimit: BLOCK_GAS,
    initialBaseFeePerGas: Number(baseFee),
    mining: { auto: false },
  };
  const address = await launch(t, process.execPath, ["serve.mjs"], {
    cwd: projectPath("tests/clients/hardhat"),
    env: { HOME: temporaryDirectory(t), HARDHAT_SETTINGS: JSON.stringify(settings) },
  });
  return new Hardhat(t, address);
}

class Hardhat extends Client {
  checkpoint() {
    return this.rpc("evm_snapshot");
  }

  async mineBlock(fork, time) {
    if (fork) await this.rpc("evm_revert", fork);
    await this.rpc("evm_mine", ...(time ? [time] : []));
  }

  pool() {
    return this.rpc("eth_pendingTransactions");
  }
}
