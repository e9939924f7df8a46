// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Stands in for the OP stack's GasPriceOracle, with fees that a test sets.
contract FeeOracle {
    uint256 private l1Fee;
    uint256 private operatorFee;
    bool private broken;

    error Broken();

    modifier working() {
        if (broken) revert Broken();
        _;
    }

    function set(uint256 l1Fee_, uint256 operatorFee_, bool broken_) external {
        (l1Fee, operatorFee, broken) = (l1Fee_, operatorFee_, broken_);
    }

    function getL1Fee(bytes calldata) external view working returns (uint256) {
        return l1Fee;
    }

    function getL1FeeUpperBound(uint256) external view working returns (uint256) {
        return l1Fee;
    }

    function tokenRatio() external pure returns (uint256) {
        return 4000;
    }

    function getOperatorFee(uint256) external view working returns (uint256) {
        return operatorFee;
    }
}
