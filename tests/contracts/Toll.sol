// SPDX-License-Identifier: UNLICENSED
pragma solidity ^0.8.24;

/// Work that must be paid for.
contract Toll {
    uint256 public fee = 0.01 ether;
    uint256 public runs;
    uint256 public price;
    bool public closed;
    bytes public kept;

    error WrongFee();
    error Closed();

    // solhint-disable-next-line no-empty-blocks
    constructor() payable {}

    function setFee(uint256 value) external {
        fee = value;
    }

    function setClosed(bool value) external {
        closed = value;
    }

    function pass() public payable {
        if (closed) revert Closed();
        if (msg.value != fee) revert WrongFee();
        runs++;
    }

    /// Pays back twice the fee, and logs nothing.
    function earn() external payable returns (uint256 paid) {
        pass();
        paid = 2 * fee;
        payable(msg.sender).transfer(paid);
    }

    function keep(bytes calldata data) external {
        kept = data;
    }

    function sample() external pure returns (bytes32 id, int24[2] memory ticks, bytes memory data) {
        return (bytes32(uint256(7)), [int24(-1), 2], hex"abcd");
    }

    function setPrice(uint256 value) external {
        if (closed) revert Closed();
        price = value;
        runs++;
    }
}
