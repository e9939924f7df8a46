// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {BountyHook} from "./BountyHook.sol";

/// Everything that a keeper needs of the reference hook, in one read. The registry can replace it.
contract BountyLens {
    struct Snapshot {
        uint256 marketPrice;
        bool canRebalance;
        string rebalanceReason;
        uint256 movedTicks;
        uint256 blocksRemaining;
        bool canRaiseFloor;
        string raiseReason;
        uint256 pendingFloorEth;
        uint256 pendingBurnTokens;
    }

    BountyHook public immutable hook;

    constructor(BountyHook hook_) {
        hook = hook_;
    }

    function snapshot() external view returns (Snapshot memory) {
        return
            Snapshot({
                marketPrice: hook.marketPrice(),
                canRebalance: canRebalance(),
                rebalanceReason: _describe(hook.rebalanceRefusal()),
                movedTicks: hook.movedTicks(),
                blocksRemaining: hook.blocksRemaining(),
                canRaiseFloor: canRaiseFloor(),
                raiseReason: _describe(hook.raiseRefusal()),
                pendingFloorEth: hook.pendingFloorEth(),
                pendingBurnTokens: hook.pendingBurnTokens()
            });
    }

    function previewRaiseFloor()
        external
        view
        returns (uint256 wallId, uint256 level, uint256 addedEth)
    {
        return hook.previewRaiseFloor();
    }

    function canRebalance() public view returns (bool) {
        return hook.canRebalance();
    }

    function canRaiseFloor() public view returns (bool) {
        return hook.raiseRefusal() == BountyHook.Refusal.None;
    }

    function _describe(BountyHook.Refusal refusal) private pure returns (string memory) {
        string[8] memory names = [
            "",
            "NotInitialized",
            "ProtocolFeeActive",
            "CooldownActive",
            "ThresholdNotMet",
            "NothingToRaise",
            "WallLimitReached",
            "WallRangeNotEmpty"
        ];
        return names[uint256(refusal)];
    }
}
