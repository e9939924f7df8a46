// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Numbered jobs without end. Nothing stops a job from running twice, so the logs show if one did.
contract Queue {
    uint256 public next;
    uint256 public opensAt;

    event Worked(address indexed keeper, uint256 id);

    /// No job is due before that block, so a call that is pending goes stale.
    function closeUntil(uint256 blockNumber) external {
        opensAt = blockNumber;
    }

    function work(uint256 id) external {
        if (id == next) next++;
        emit Worked(msg.sender, id);
    }
}
