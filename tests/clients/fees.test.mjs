// Geth shows a call without a price a base fee of 0, so a simulation must carry the real fees.
import assert from "node:assert/strict";
import { parseEther } from "viem";
import { accounts } from "../support/accounts.mjs";
import { deploy } from "../support/contract.mjs";
import { JOB_PROFILE } from "../support/job.mjs";
import { assertMined, GWEI, startKeeper } from "../support/keeper.mjs";
import { createWorkspace } from "../support/keepwatch.mjs";
import { compile } from "../support/solc.mjs";
import { scenario } from "./scenario.mjs";

const { Reimbursing, Thrifty } = compile(`
abstract contract OneJob {
    uint256 public due = 1;
    uint256 public revision;
    event Worked(address indexed keeper, uint256 execution, uint256 paid);
    error NotDue();
    constructor() payable {}
    function bounty() internal view virtual returns (uint256);
    function work() external returns (uint256 paid) {
        due--;
        paid = bounty();
        emit Worked(msg.sender, 1, paid);
        payable(msg.sender).transfer(paid);
    }
}
contract Reimbursing is OneJob {
    constructor() payable {}
    function bounty() internal view override returns (uint256) { return 200000 * block.basefee; }
}
contract Thrifty is OneJob {
    constructor() payable {}
    function bounty() internal view override returns (uint256) {
        if (block.basefee > 2 gwei) revert NotDue();
        return 0.01 ether;
    }
}`);

const CLIENTS = {
  skip: { hardhat: "its eth_call has a base fee of 0 at any price" },
};

/** A live keeper for `artifact`, on a chain whose base fee starts at 8 gwei and falls from there. */
async function startAtEightGwei(t, client, artifact) {
  const node = await client.start({ baseFee: 8n * GWEI });
  const { address, deployBlock } = await deploy(node, artifact, [], { value: parseEther("1") });
  const deployer = accounts.deployer.address;
  const app = createWorkspace(t, {
    manifest: { chainId: node.chainId, deployBlock, job: address, deployer },
    env: {
      RPC_URL: node.url,
      PROFILE: JOB_PROFILE,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "20",
    },
  });
  await app.succeed("accept");
  return { node, keeper: await startKeeper({ anvil: node, app }) };
}

scenario(
  "a bounty that follows the base fee is seen",
  async (t, client) => {
    const { node, keeper } = await startAtEightGwei(t, client, Reimbursing);
    assert.ok(keeper.find({ type: "attempt" }), `${keeper}`);
    await keeper.step();
    await assertMined(node, ["call"]);
    assert.equal(
      BigInt(keeper.find({ type: "receipt" }).bounty),
      200_000n * (await node.baseFee()),
    );
  },
  CLIENTS,
);

scenario(
  "a call that needs a low base fee waits for it",
  async (t, client) => {
    const { node, keeper } = await startAtEightGwei(t, client, Thrifty);
    await keeper.stepUntil(() => keeper.find({ type: "receipt" }));
    await assertMined(node, ["call"]);
  },
  CLIENTS,
);
