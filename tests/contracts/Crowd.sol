// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Many unguarded jobs, so that a second run shows, and a pot that they can compete for.
contract Crowd {
    mapping(uint256 => bool) public due;
    mapping(uint256 => uint256) public runs;
    mapping(uint256 => uint256) public bounty;
    mapping(uint256 => uint256) private slots;
    uint256 public total;
    uint256 public pot;

    error Empty();
    error OutOfTurn();
    error OnlySelf();

    // solhint-disable-next-line no-empty-blocks
    constructor() payable {}

    function setDue(uint256 first, uint256 end, bool value) external {
        for (uint256 id = first; id < end; id++) due[id] = value;
    }

    function setBounty(uint256 first, uint256 end, uint256 amount) external {
        for (uint256 id = first; id < end; id++) bounty[id] = amount;
    }

    function setPot(uint256 shares) external {
        pot = shares;
    }

    /// Succeeds only while the pot lasts.
    function share(uint256 id) external returns (uint256 paid) {
        if (pot == 0) revert Empty();
        pot--;
        return work(id);
    }

    /// Succeeds only after the job before it.
    function follow(uint256 id) external {
        if (id != total) revert OutOfTurn();
        work(id);
    }

    /// Odd jobs need far more gas, and hide it if they lack it.
    function forgive(uint256 id) external {
        // solhint-disable-next-line no-empty-blocks
        try this.heavy(id) {} catch {}
    }

    function heavy(uint256 id) external {
        if (msg.sender != address(this)) revert OnlySelf();
        for (uint256 i = 0; i < 20 * (id % 2); i++) slots[100 * total + i] = 1;
        work(id);
    }

    function work(uint256 id) public returns (uint256 paid) {
        due[id] = false;
        runs[id]++;
        total++;
        paid = bounty[id];
        if (paid > 0) payable(msg.sender).transfer(paid);
    }
}
