// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Jobs that fall due with time. `work` is a race with Job's interface, and `tick` has no guard.
contract Timed {
    // solhint-disable-next-line const-name-snakecase
    uint256 public constant revision = 0;
    uint256 private constant BOUNTY = 0.01 ether;

    uint256 public dueTime = type(uint256).max;
    uint256 public dueBlock;
    uint256 public deadline = type(uint256).max;

    event Worked(address indexed keeper, uint256 time, uint256 height);
    event Ticked(uint256 id, uint256 time, uint256 height);

    error NotDue();

    // solhint-disable-next-line no-empty-blocks
    constructor() payable {}

    function schedule(uint256 time, uint256 height) external {
        dueTime = time;
        dueBlock = height;
    }

    function setDeadline(uint256 time) external {
        deadline = time;
    }

    function due() public view returns (uint256) {
        bool isOpen = block.timestamp >= dueTime && block.timestamp <= deadline;
        return isOpen && block.number >= dueBlock ? 1 : 0;
    }

    function baseFee() external view returns (uint256) {
        return block.basefee;
    }

    function work() external returns (uint256 paid) {
        if (due() == 0) revert NotDue();
        dueTime = type(uint256).max;
        emit Worked(msg.sender, block.timestamp, block.number);
        payable(msg.sender).transfer(BOUNTY);
        return BOUNTY;
    }

    function tick(uint256 id) external {
        emit Ticked(id, block.timestamp, block.number);
    }
}
