// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Succeeds without doing its work when it is given too little gas.
contract Forgiving {
    uint256 public runs;
    mapping(uint256 => uint256) private slots;

    error OnlySelf();

    function work() external {
        // solhint-disable-next-line no-empty-blocks
        try this.heavy() {} catch {}
    }

    /// Does as many of 30 steps as the gas allows.
    function drain() external {
        for (uint256 i = 0; i < 30 && gasleft() > 60000; i++) slots[++runs] = 1;
    }

    function heavy() external {
        if (msg.sender != address(this)) revert OnlySelf();
        for (uint256 i = 0; i < 30; i++) slots[30 * runs + i] = 1;
        runs++;
    }
}

/// Lists positions with a figure that changes in every block.
contract Positions {
    struct Position {
        uint256 id;
        uint256 pending;
    }

    mapping(uint256 => uint256) public runs;

    function work(uint256 id) external {
        runs[id]++;
    }

    function claim(uint256 id, uint256) external {
        runs[id]++;
    }

    function positions() external view returns (Position[] memory list) {
        list = new Position[](3);
        for (uint256 i = 0; i < 3; i++) list[i] = Position(i, block.number + i);
    }
}

/// Numbered tasks. Each can be made due, costly or paid, and its view can be broken.
contract Tasks {
    mapping(uint256 => bool) private isDue;
    mapping(uint256 => bool) private isBroken;
    mapping(uint256 => uint256) public weight;
    mapping(uint256 => uint256) public runs;
    mapping(uint256 => uint256) private slots;
    uint256 private used;
    address public module = address(this);

    event Paid(address indexed keeper, uint256 amount);

    error Stale();

    // solhint-disable-next-line no-empty-blocks
    constructor() payable {}

    function setDue(uint256 id, bool value) external {
        isDue[id] = value;
    }

    function setBroken(uint256 id, bool value) external {
        isBroken[id] = value;
    }

    function setWeight(uint256 id, uint256 value) external {
        weight[id] = value;
    }

    function setModule(address next) external {
        module = next;
    }

    function earn(uint256 id) external returns (uint256 paid) {
        work(id);
        isDue[id] = false;
        paid = 0.01 ether;
        emit Paid(msg.sender, paid);
        payable(msg.sender).transfer(paid);
    }

    function due(uint256 id) external view returns (bool) {
        if (isBroken[id]) revert Stale();
        return isDue[id];
    }

    function finish(uint256 id) external {
        work(id);
        isDue[id] = false;
    }

    function work(uint256 id) public {
        if (isBroken[id]) revert Stale();
        for (uint256 i = 0; i < weight[id]; i++) slots[++used] = 1;
        runs[id]++;
    }
}
