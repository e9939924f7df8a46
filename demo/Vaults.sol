// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// The demo's second protocol: vaults that are harvested once a season, and refilled when drained.
contract Vaults {
    uint256 public constant COUNT = 50;
    uint256 public season;
    mapping(uint256 => uint256) public harvested;

    event Drained(uint256 indexed id);
    event Refilled(uint256 indexed id);

    function startSeason() external {
        season++;
    }

    function drain(uint256 id) external {
        emit Drained(id);
    }

    function harvest(uint256 id) external {
        harvested[id] = season;
    }

    function refill(uint256 id) external {
        emit Refilled(id);
    }
}
