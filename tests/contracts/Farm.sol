// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Periodic jobs of each kind. Nothing stops one from running early, so the logs show if it did.
contract Field {
    event Ran(string job, uint256 id);

    function run(string calldata job, uint256 id) external {
        emit Ran(job, id);
    }

    function harvest(address barn) external {
        emit Ran("harvest", uint160(barn));
    }
}

/// The core: it names its module, lists the jobs, and pays for work.
contract Farm {
    struct Plot {
        uint256 id;
        uint256 pending;
    }

    Field public field = new Field();
    uint256 public due;
    uint256 public executions;
    Plot[] private plotList;

    event Worked(uint256 execution);

    // solhint-disable-next-line no-empty-blocks
    constructor() payable {}

    function plant(uint256 id) external {
        plotList.push(Plot(id, 100));
    }

    function grow(uint256 index) external {
        plotList[index].pending++;
    }

    function setDue(uint256 runs) external {
        due = runs;
    }

    function work() external returns (uint256 paid) {
        due--;
        paid = 0.001 ether;
        emit Worked(++executions);
        payable(msg.sender).transfer(paid);
    }

    function plots() external view returns (Plot[] memory) {
        return plotList;
    }

    function barns() external pure returns (address[2] memory) {
        return [address(0xa1), address(0xa2)];
    }
}
