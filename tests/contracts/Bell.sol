// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// Logs whatever it is told to, and guards nothing: only the keeper keeps a call from repeating.
contract Bell {
    event Rang(uint256 indexed id, string note);
    event Joined(uint256 indexed id, uint256 weight);
    event Named(uint256 indexed id, string name);
    event Left(uint256 indexed id);
    event Answered(uint256 indexed id, bytes extra);

    error Busy();

    bool public isBusy;

    function ring(uint256 first, uint256 count) external {
        for (uint256 id = first; id < first + count; id++) emit Rang(id, "ding");
    }

    function join(uint256 first, uint256 count, uint256 weight) external {
        for (uint256 id = first; id < first + count; id++) emit Joined(id, weight);
    }

    function name(uint256 id, string calldata text) external {
        emit Named(id, text);
    }

    function leave(uint256 id) external {
        emit Left(id);
    }

    function setBusy(bool busy) external {
        isBusy = busy;
    }

    function answer(uint256 id, bytes calldata extra) external {
        if (isBusy) revert Busy();
        emit Answered(id, extra);
    }
}
