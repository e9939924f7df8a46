// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

// solhint-disable func-name-mixedcase, no-empty-blocks

/// Declarations that are hard to turn into a profile: overloads, missing names, tuples, keywords.
contract Awkward {
    struct Order {
        uint64 id;
        address[] route;
        string note;
    }

    event Plain();
    event Moved(address indexed from, uint256 amount);
    event Moved(address indexed from, int8 step, bool done);
    event Unnamed(uint256, address indexed);
    event Ordered(Order order, string indexed tag, bytes4[2] codes);
    event Keywords(uint8 not, uint8 and, uint8 tx, uint8 args, uint8 block, uint8 awkward, uint8 $);
    event Hidden(uint256 value) anonymous;
    event Called(bytes4 selector);

    modifier noted() {
        emit Called(msg.sig);
        _;
    }

    function emitAll() external {
        emit Plain();
        emit Moved(msg.sender, 5);
        emit Moved(msg.sender, -3, true);
        emit Unnamed(7, msg.sender);
        emit Ordered(Order(9, new address[](0), "hi"), "", [bytes4(0x01020304), 0]);
        emit Keywords(1, 2, 3, 4, 5, 6, 7);
        emit Hidden(1);
    }

    function set() external noted {}

    function set(uint8) external noted {}

    function set(uint256 value) external noted {}

    function set(address who) external noted {}

    function Set() external payable noted {}

    function place(Order[2] calldata, Order[] calldata, bytes32, bytes calldata) external noted {}

    function hook(function() external callback, int16 step, bool) external noted {}

    function peek() external pure returns (uint256) {
        return 1;
    }
}
