// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Lists whose keys are addresses, words in a bytes32, and strings.
contract Roster {
    address private member;
    uint256 public calls;

    constructor(address member_) {
        member = member_;
    }

    function pay(address) external {
        calls++;
    }

    function drip(bytes32) external {
        calls++;
    }

    function greet(string calldata) external {
        calls++;
    }

    function members() external view returns (address[1] memory) {
        return [member];
    }

    function symbols() external pure returns (bytes32[2] memory) {
        return [bytes32("ETH-A"), "WBTC-B"];
    }

    function names() external pure returns (string[3] memory) {
        return ["alice", "Alice", "@all"];
    }
}
