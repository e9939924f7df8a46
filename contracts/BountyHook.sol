// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

/// A reference for the `cubit-bounty` profile. Only the names of that generation's functions, events
/// and errors are public, so every type and rule here is this project's own. Not for real funds.
///
/// The hook is its own market and token ledger: a constant-product curve, with taxes on trades.
/// Prices and wall levels are in wei per whole token.
contract BountyHook {
    /// A standing bid. Its level never moves; a sale that reaches it turns its ETH into tokens.
    struct Wall {
        uint256 level;
        uint256 eth;
        uint256 absorbed;
    }

    /// Why a call is refused. Each value but the first is named after its error.
    enum Refusal {
        None,
        NotInitialized,
        ProtocolFeeActive,
        CooldownActive,
        ThresholdNotMet,
        NothingToRaise,
        WallLimitReached,
        WallRangeNotEmpty
    }

    uint256 public constant REBALANCE_THRESHOLD = 500; // ticks
    uint256 public constant REBALANCE_COOLDOWN = 20; // blocks
    uint256 public constant KEEPER_BOUNTY_BPS = 1000; // of the bounty reserve
    uint256 public constant KEEPER_BOUNTY_CAP = 0.005 ether;
    uint256 public constant MIN_RAISE = 0.01 ether;
    uint256 public constant MAX_WALLS = 8;

    uint256 private constant BPS = 10_000;
    uint256 private constant BOUNTY_TAX_BPS = 300; // on every trade
    uint256 private constant FLOOR_TAX_BPS = 1200; // on sales
    uint256 private constant SUPPLY = 21_000_000e18;
    uint256 private constant VIRTUAL_ETH = 4 ether;
    uint256 private constant LAUNCH_PRICE = (VIRTUAL_ETH * 1e18) / SUPPLY;
    uint256 private constant LEVEL_STEP = LAUNCH_PRICE / 100;

    address public immutable deployer = msg.sender;
    address public immutable TEAM_ADDRESS;
    address public immutable guardian;
    address public v2;
    bool public protocolFeeActive;

    mapping(address holder => uint256 tokens) public balanceOf;
    uint256 private poolEth = VIRTUAL_ETH;
    uint256 private poolTokens = SUPPLY;

    uint256 public referencePrice = LAUNCH_PRICE;
    uint256 public lastRebalanceBlock;
    uint256 public bountyReserve;
    uint256 public pendingFloorEth;
    uint256 public pendingBurnTokens;
    uint256 public totalBurned;
    Wall[] public walls;

    event Rebalanced(uint256 referencePrice);
    event FloorRaised(uint256 indexed wallId, uint256 level, uint256 addedEth);
    event TokensBurned(uint256 amount, uint256 totalBurned);
    event BountyPaid(address indexed keeper, uint256 amount);

    error NotInitialized();
    error ProtocolFeeActive();
    error CooldownActive();
    error ThresholdNotMet();
    error NothingToRaise();
    error WallLimitReached();
    error WallRangeNotEmpty();
    error NotAuthorised();

    constructor(address team, address guardian_) {
        TEAM_ADDRESS = team;
        guardian = guardian_;
    }

    /// Opens the market, once, and names the registry.
    function initialize(address registry) external {
        if (msg.sender != deployer || v2 != address(0)) revert NotAuthorised();
        v2 = registry;
    }

    /// Stands in for a fee that a pool manager switches on. Nothing is placed while it lasts.
    function setProtocolFee(bool active) external {
        if (msg.sender != guardian) revert NotAuthorised();
        protocolFeeActive = active;
    }

    function buy() external payable {
        if (v2 == address(0)) revert NotInitialized();
        uint256 tax = (msg.value * BOUNTY_TAX_BPS) / BPS;
        bountyReserve += tax;
        balanceOf[msg.sender] += _swapForTokens(msg.value - tax);
    }

    function sell(uint256 tokens) external {
        balanceOf[msg.sender] -= tokens;
        uint256 eth = (poolEth * tokens) / (poolTokens + tokens);
        poolEth -= eth;
        poolTokens += tokens;
        _absorb(marketPrice());

        uint256 bountyTax = (eth * BOUNTY_TAX_BPS) / BPS;
        uint256 floorTax = (eth * FLOOR_TAX_BPS) / BPS;
        bountyReserve += bountyTax;
        pendingFloorEth += floorTax;
        payable(msg.sender).transfer(eth - bountyTax - floorTax);
    }

    /// Moves the reference price to the market.
    function rebalance() external returns (uint256 bounty) {
        _refuse(rebalanceRefusal());
        referencePrice = marketPrice();
        lastRebalanceBlock = block.number;
        emit Rebalanced(referencePrice);
        return _payBounty();
    }

    /// Places the pending funds in a wall. Despite the name, it may lie below the last one.
    function raiseFloor() external returns (uint256 bounty) {
        _refuse(raiseRefusal());
        (uint256 wallId, uint256 level, uint256 addedEth) = previewRaiseFloor();
        if (wallId == walls.length) walls.push().level = level;
        walls[wallId].eth += addedEth;
        pendingFloorEth = 0;
        emit FloorRaised(wallId, level, addedEth);
        return _payBounty();
    }

    /// Burns what the walls have absorbed. With nothing to burn it succeeds and pays nothing.
    function burnAbsorbed() external returns (uint256 bounty) {
        uint256 amount = pendingBurnTokens;
        if (amount == 0) return 0;
        for (uint256 id = 0; id < walls.length; id++) walls[id].absorbed = 0;
        pendingBurnTokens = 0;
        totalBurned += amount;
        emit TokensBurned(amount, totalBurned);
        return _payBounty();
    }

    function canRebalance() external view returns (bool) {
        return rebalanceRefusal() == Refusal.None;
    }

    function wallCount() external view returns (uint256) {
        return walls.length;
    }

    function marketPrice() public view returns (uint256) {
        return (poolEth * 1e18) / poolTokens;
    }

    /// How far the market has left the reference price. A tick is taken as 0.01 % of that price.
    function movedTicks() public view returns (uint256) {
        uint256 ratio = (marketPrice() * BPS) / referencePrice;
        return ratio > BPS ? ratio - BPS : BPS - ratio;
    }

    function blocksRemaining() public view returns (uint256) {
        uint256 end = lastRebalanceBlock + REBALANCE_COOLDOWN;
        return lastRebalanceBlock == 0 || block.number >= end ? 0 : end - block.number;
    }

    /// The next wall lies 60 % of the way back to the launch price, and 1 % or more below the market.
    function previewRaiseFloor()
        public
        view
        returns (uint256 wallId, uint256 level, uint256 addedEth)
    {
        uint256 price = marketPrice();
        level = _min((4 * price + 6 * LAUNCH_PRICE) / 10, (price * 99) / 100);
        level -= level % LEVEL_STEP;
        while (wallId < walls.length && walls[wallId].level != level) wallId++;
        addedEth = pendingFloorEth;
    }

    function rebalanceRefusal() public view returns (Refusal) {
        if (v2 == address(0)) return Refusal.NotInitialized;
        if (protocolFeeActive) return Refusal.ProtocolFeeActive;
        if (blocksRemaining() > 0) return Refusal.CooldownActive;
        if (movedTicks() < REBALANCE_THRESHOLD) return Refusal.ThresholdNotMet;
        return Refusal.None;
    }

    function raiseRefusal() public view returns (Refusal) {
        if (v2 == address(0)) return Refusal.NotInitialized;
        if (protocolFeeActive) return Refusal.ProtocolFeeActive;
        if (pendingFloorEth < MIN_RAISE) return Refusal.NothingToRaise;
        (uint256 wallId, , ) = previewRaiseFloor();
        if (wallId == MAX_WALLS) return Refusal.WallLimitReached;
        if (wallId < walls.length && walls[wallId].absorbed > 0) return Refusal.WallRangeNotEmpty;
        return Refusal.None;
    }

    function _swapForTokens(uint256 eth) private returns (uint256 tokens) {
        tokens = (poolTokens * eth) / (poolEth + eth);
        poolEth += eth;
        poolTokens -= tokens;
    }

    /// Every wall that a sale down to `price` has reached buys tokens with all of its ETH.
    function _absorb(uint256 price) private {
        for (uint256 id = 0; id < walls.length; id++) {
            Wall storage wall = walls[id];
            if (wall.level < price) continue;
            uint256 tokens = _swapForTokens(wall.eth);
            wall.eth = 0;
            wall.absorbed += tokens;
            pendingBurnTokens += tokens;
        }
    }

    function _payBounty() private returns (uint256 bounty) {
        bounty = _min((bountyReserve * KEEPER_BOUNTY_BPS) / BPS, KEEPER_BOUNTY_CAP);
        bountyReserve -= bounty;
        emit BountyPaid(msg.sender, bounty);
        payable(msg.sender).transfer(bounty);
    }

    function _refuse(Refusal refusal) private pure {
        if (refusal == Refusal.NotInitialized) revert NotInitialized();
        if (refusal == Refusal.ProtocolFeeActive) revert ProtocolFeeActive();
        if (refusal == Refusal.CooldownActive) revert CooldownActive();
        if (refusal == Refusal.ThresholdNotMet) revert ThresholdNotMet();
        if (refusal == Refusal.NothingToRaise) revert NothingToRaise();
        if (refusal == Refusal.WallLimitReached) revert WallLimitReached();
        if (refusal == Refusal.WallRangeNotEmpty) revert WallRangeNotEmpty();
    }

    function _min(uint256 a, uint256 b) private pure returns (uint256) {
        return a < b ? a : b;
    }
}
