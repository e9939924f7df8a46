// SPDX-License-Identifier: MIT
/* solhint-disable one-contract-per-file */
pragma solidity ^0.8.24;

/// Speaks in its constructor, before the factory that creates it does.
contract Sprout {
    event Spoke(uint256 id);

    constructor(uint256 id) {
        emit Spoke(id);
    }

    function speak(uint256 id) external {
        emit Spoke(id);
    }
}

contract Nursery {
    event Planted(address indexed child, uint256 id);

    function plant(uint256 id) external {
        emit Planted(address(new Sprout(id)), id);
    }
}
