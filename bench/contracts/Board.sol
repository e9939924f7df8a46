// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Any number of unpaid jobs, each with a storage slot of its own.
contract Board {
    bool private immutable DUE_AT_FIRST;
    mapping(uint256 id => bool) private flipped;

    event Worked(uint256 id);

    error NotDue();

    constructor(bool dueAtFirst) {
        DUE_AT_FIRST = dueAtFirst;
    }

    function open(uint256[] calldata ids) external {
        for (uint256 i = 0; i < ids.length; i++) flipped[ids[i]] = !DUE_AT_FIRST;
    }

    function work(uint256 id) external {
        if (!due(id)) revert NotDue();
        flipped[id] = DUE_AT_FIRST;
        emit Worked(id);
    }

    function due(uint256 id) public view returns (bool) {
        return flipped[id] != DUE_AT_FIRST;
    }
}
