// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Names the reference hook's current lens. Each replacement raises the revision.
contract BountyRegistry {
    address public immutable hook;
    address public immutable authority;
    address public lens;
    uint256 public moduleRevision;

    event ModuleUpdated(
        bytes32 indexed module,
        address indexed previous,
        address indexed current,
        uint256 revision
    );

    error NotAuthority();

    constructor(address hook_, address authority_, address lens_) {
        hook = hook_;
        authority = authority_;
        lens = lens_;
    }

    function setLens(address next) external {
        if (msg.sender != authority) revert NotAuthority();
        emit ModuleUpdated("LENS", lens, next, ++moduleRevision);
        lens = next;
    }
}
