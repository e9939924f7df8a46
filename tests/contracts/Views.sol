// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

// solhint-disable avoid-tx-origin, gas-custom-errors, reason-string, no-empty-blocks
// solhint-disable no-inline-assembly, avoid-low-level-calls

/// Views that would give themselves away, or harm their neighbours, in a careless bulk call.
contract Views {
    error NotYet(uint256 id);

    uint256 private counter;
    mapping(uint256 => uint256) private slots;

    function plain(uint256 id) external view returns (uint256) {
        return slots[id] + 3 * id;
    }

    function context(uint256 id) external view returns (address, address, uint256, uint256) {
        return (msg.sender, tx.origin, tx.gasprice, id);
    }

    function clock(uint256 id) external view returns (uint256, uint256, uint256, uint256) {
        return (block.timestamp, block.number, block.basefee, id);
    }

    function refuse(uint256 id) external pure {
        revert NotYet(id);
    }

    function refuseInWords(uint256) external pure {
        revert("not now");
    }

    function refuseSilently(uint256) external pure {
        revert();
    }

    function nothing(uint256) external pure {}

    function write(uint256 id) external returns (uint256) {
        return counter += id + 1;
    }

    /// As Uniswap's quoter does. A static call would catch a failure here.
    function tryToWrite(uint256 id) external returns (uint256) {
        try this.write(id) returns (uint256 sum) {
            return sum;
        } catch {
            return 0;
        }
    }

    function echo(bytes calldata data) external pure returns (bytes calldata) {
        return data;
    }

    function flood(uint256 size) external pure {
        assembly {
            mstore(0, size)
            return(0, size)
        }
    }

    function burn(uint256) external pure {
        assembly {
            invalid()
        }
    }

    /// Uses up that much gas at once.
    function toil(uint256 amount) external view returns (uint256) {
        require(gasleft() > amount + amount / 32);
        (bool ok, ) = address(this).staticcall{gas: amount}(abi.encodeCall(this.burn, (0)));
        return ok ? 0 : amount;
    }

    /// Says no where it lacks the gas.
    function tryToToil(uint256 amount) external view returns (bool) {
        (bool ok, ) = address(this).staticcall(abi.encodeCall(this.spend, (amount)));
        return ok;
    }

    function spend(uint256 amount) external view {
        if (gasleft() < amount) this.burn(0);
    }

    function callBack(uint256) external returns (bool, bytes memory) {
        return msg.sender.call("ping");
    }

    function noContracts(uint256 id) external view returns (uint256) {
        require(id % 2 == 0 || msg.sender.code.length == 0, "no contracts");
        return id;
    }

    function isPerson(uint256) external view returns (bool) {
        return msg.sender.code.length == 0;
    }
}
