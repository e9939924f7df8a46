// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Ordinary jobs for profiles under test: a resolver, a list of ids, and a bounty that only a log shows.
contract Chores {
    uint256 public count;
    uint256[] public harvested;
    bool private canExec;
    bytes private payload;

    event Rewarded(address indexed to, uint256 amount);

    function setAnswer(bool canExec_, bytes calldata payload_) external {
        canExec = canExec_;
        payload = payload_;
    }

    function checker() external view returns (bool, bytes memory) {
        return (canExec, payload);
    }

    function increase(uint256 step) external {
        count += step;
        canExec = false;
    }

    function reset() external {
        count = 0;
    }

    function harvest(uint256 id) external {
        // solhint-disable-next-line gas-custom-errors
        require(id != 1, "fallow"); // Profiles must know revert strings too.
        harvested.push(id);
    }

    function reward(uint256 amount) external {
        emit Rewarded(address(this), 1 ether);
        emit Rewarded(msg.sender, amount);
    }
}
