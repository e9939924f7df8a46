// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// A job for keepers under test: due on demand, counting its runs, misbehaving when told to.
contract Job {
    enum Behaviour {
        Works,
        Refuses,
        Breaks,
        DoesNothing,
        FailsWhenMined
    }

    uint256 public bounty;
    uint256 public due;
    uint256 public executions;
    uint256 public revision;
    Behaviour public behaviour;

    event Worked(address indexed keeper, uint256 execution, uint256 paid);

    error NotDue();
    error Broken(uint256 code);

    constructor(uint256 bounty_, uint256 due_) payable {
        bounty = bounty_;
        due = due_;
    }

    function setDue(uint256 runs) external {
        due = runs;
    }

    function setBounty(uint256 amount) external {
        bounty = amount;
    }

    function setBehaviour(Behaviour next) external {
        behaviour = next;
    }

    function revise() external {
        revision++;
    }

    function work() external returns (uint256 paid) {
        if (due == 0 || behaviour == Behaviour.Refuses) revert NotDue();
        if (behaviour == Behaviour.Breaks) revert Broken(7);
        if (behaviour == Behaviour.DoesNothing) return 0;
        // Simulations lend the sender more than any wallet holds.
        if (behaviour == Behaviour.FailsWhenMined && msg.sender.balance < 1e30) revert Broken(8);
        due--;
        paid = bounty;
        emit Worked(msg.sender, ++executions, paid);
        if (paid > 0) payable(msg.sender).transfer(paid);
    }
}
