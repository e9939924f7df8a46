# CUBIT's published multi-wall contracts. For the earlier generation, use the profile "cubit-bounty".
#
# Manifest: hook. Checked if present: v2 (the registry), token, poolManager, poolId, teamAddress.
# Optional: deployer, and explorer (such as https://etherscan.io) for links.
name: cubit
core: hook
hint: >-
  This profile is for CUBIT's published multi-wall generation. For the earlier generation, with
  rebalance and bounties, set PROFILE=cubit-bounty

params:
  MIN_ANNOUNCE_ETH: 0.001 ether
  MIN_DELIVER_TOKENS: 1000 tokens
  MIN_CLAIM_ETH: 0.01 ether
  CHILD_MARKETS: false # Also serve and announce the markets that anyone can launch through a Forge.

contracts:
  hook:
    address: manifest.hook
    abi:
      - function v2() view returns (address)
      - function token() view returns (address)
      - function poolManager() view returns (address)
      - function poolId() view returns (bytes32)
      - function TEAM_ADDRESS() view returns (address)
      - function initialized() view returns (bool)
      - function pendingAbsorbedTokens() view returns (uint256)
      - function absorbedTokenSink() view returns (address)
      - &walls function walls(uint256 id) view returns (int24 lower, uint128 liquidity, uint256 idle, uint256 funded)
      - function deliverAbsorbed()
      - function claimTeam()
      - error Reentrancy()
      - error HookNotAuthorised()
      - event WallFunded(uint256 indexed id, int24 indexed lower, uint256 addedEth, uint128 liquidity)
      - event WallAbsorbed(uint256 indexed id, uint256 cubit, uint256 ethRemaining)
      - event AbsorbedDelivered(address indexed sink, uint256 amount)
      - event TeamPaid(uint256 amount, uint256 cumulative)
  registry:
    address: manifest.v2 | default(hook.v2())
    abi:
      - function hook() view returns (address)
      - function authority() view returns (address)
      - function lens() view returns (address)
      - function vault() view returns (address)
      - function forge() view returns (address)
      - function moduleRevision() view returns (uint256)
      - event ModuleUpdated(bytes32 indexed module, address indexed previous, address indexed current, uint256 revision)
  token:
    address: hook.token()
    abi:
      - function hook() view returns (address)
      - function deployer() view returns (address)
      - function symbol() view returns (string)
      - function decimals() view returns (uint8)
  # The team can replace these two, and the manifest's addresses then go stale.
  lens:
    address: registry.lens()
    abi:
      - function hook() view returns (address)
      - function token() view returns (address)
      - function poolManager() view returns (address)
      - function poolId() view returns (bytes32)
      - >-
        function snapshot() view returns (uint256 floorPrice, uint256 netFloorPrice,
        uint256 pendingFloorEth, uint256 pendingAbsorbedTokens, uint256 totalSupply,
        uint256 activeWallCount, uint256 rewardReserve, uint256 totalBurned, int24 wallTickLower,
        uint128 wallLiquidity, uint256 bandEth, uint256 bandTokens, uint256 marketPrice, int24 tick,
        uint256 teamAccrued, uint256 teamPaidCumulative, uint256 blockNumber, uint256 bestWallPrice,
        uint256 netBestWallPrice)
  vault:
    address: registry.vault()
    abi:
      - function hook() view returns (address)

revision: registry.moduleRevision()
ready: hook.initialized()

checks:
  - hook.absorbedTokenSink() == vault # The earlier generation has no sink.
  - hook.v2() == registry and registry.hook() == hook
  - token.hook() == hook and vault.hook() == hook
  - lens.hook() == hook and lens.token() == token
  - lens.poolManager() == hook.poolManager() and lens.poolId() == hook.poolId()
  - registry.authority() == hook.TEAM_ADDRESS()
  - token == manifest.token | default(token)
  - hook.poolManager() == manifest.poolManager | default(hook.poolManager())
  - hook.poolId() == manifest.poolId | default(hook.poolId())
  - hook.TEAM_ADDRESS() == manifest.teamAddress | default(hook.TEAM_ADDRESS())

privileged:
  - manifest.deployer
  - manifest.teamAddress
  - manifest.guardian
  - hook.TEAM_ADDRESS()
  - token.deployer()

let:
  explorer: manifest.explorer | default("")
  ETH: address(0)

reads:
  state:
    call: lens.snapshot()
    check: state.blockNumber == block.number # An earlier lens has another layout under this selector.

# Both calls pay nothing and succeed even with nothing to do, so only the reads can tell.
actions:
  - name: deliverAbsorbed
    # Gas is spent only on the hook's own word.
    when: >-
      if(state.pendingAbsorbedTokens >= MIN_DELIVER_TOKENS | max(1),
      hook.pendingAbsorbedTokens() >= MIN_DELIVER_TOKENS | max(1), false)
    reason: "{state.pendingAbsorbedTokens | ether | sig(6)} absorbed CUBIT wait; MIN_DELIVER_TOKENS is {MIN_DELIVER_TOKENS | ether}"
    call: hook.deliverAbsorbed()
    effect: hook.AbsorbedDelivered
    hint: This call has no normal refusal. See whether the registry's vault takes deliveries
  - name: claimTeam
    enabled: false
    when: state.teamAccrued >= MIN_CLAIM_ETH | max(1)
    reason: "{state.teamAccrued | ether | sig(4)} ETH accrued; MIN_CLAIM_ETH is {MIN_CLAIM_ETH | ether}"
    call: hook.claimTeam()
    effect: hook.TeamPaid
    hint: This call has no normal refusal. See whether the team's address takes ETH
  # Last, so that the parent goes first. Anyone can launch a market, so none may wake the operator.
  - name: deliverChild
    for_each: market
    when: hook(item).pendingAbsorbedTokens() >= MIN_DELIVER_TOKENS | max(1)
    call: hook(item).deliverAbsorbed()
    effect: hook.AbsorbedDelivered
    every: 1d
    overdue: never
    hint: This call has no normal refusal. See whether the governance vault takes deliveries

children:
  forge:
    enabled: CHILD_MARKETS
    abi:
      - event ChildLaunched(address indexed token, address indexed hook, address indexed launcher, address team, uint256 fee)
      - >-
        event ChildLaunched(address indexed token, address indexed hook, address indexed launcher,
        address quote, address team, uint256 fee, uint256 quoteIn, uint256 tokensOut)
    found:
      - address: registry.forge()
      - event: registry.ModuleUpdated
        when: module | ascii == "FORGE"
        address: [previous, current] # The markets of a replaced Forge go on trading.
  market:
    enabled: CHILD_MARKETS
    abi:
      - function token() view returns (address)
      - function poolKey() view returns (address currency0, address currency1, uint24 fee, int24 tickSpacing, address hooks)
      - function LAUNCH_QUOTE() view returns (uint256)
      - *walls
      - event WallFunded(uint256 indexed id, int24 indexed lower, uint256 addedQuote, uint128 liquidity)
      - event WallAbsorbed(uint256 indexed id, uint256 tokens, uint256 quoteRemaining)
    found:
      - event: forge.ChildLaunched
        when: market(hook).token() == token
        address: hook
    facts:
      childToken: market.token()
      tokenFirst: market.poolKey().currency0 == childToken
      quote: if(tokenFirst, market.poolKey().currency1, market.poolKey().currency0)
      decimals: if(quote == ETH, 18, token(quote).decimals())
      unit: if(quote == ETH, "ETH", token(quote).symbol() | unlike("CUBIT") | default(quote | short))
      symbol: token(childToken).symbol() | unlike("CUBIT") | default("name withheld")
      # A first-generation child has no LAUNCH_QUOTE, and prices at 1e18 like the parent.
      scale: if((market.LAUNCH_QUOTE() >= 0) | default(false), 36, 18)
      # A Forge opens every market at the worth of 3.75 ETH, which gives a rough rate for its quote.
      quotePerWei: if(quote == ETH, 1, market.LAUNCH_QUOTE() / 3.75 | ether | default(0))
      edge: if(tokenFirst, 10, 0) # A wall's level is that of its dearest edge.

# A new wall can lie below the last, and none guarantees a price: the texts claim neither.
announce:
  - event: hook.WallFunded
    let:
      level: lower | tick_price | ether
    when: addedEth >= MIN_ANNOUNCE_ETH
    text: "CUBIT (multi-wall): wall #{id} funded with {addedEth | ether | sig(4)} ETH at {level | sig(6)} ETH per token."
    link: &link "{explorer}/tx/{tx.hash}"
    plot: { name: "Wall level, ETH per token", value: level }
  - event: hook.WallAbsorbed
    text: >-
      CUBIT (multi-wall): wall #{id} at {hook.walls(id).lower | tick_price | ether | sig(6)} ETH per
      token was fully crossed and emptied. It absorbed {cubit | ether | sig(6)} CUBIT, which go to
      the vault's reward reserve.
    link: *link
  - event: registry.ModuleUpdated
    text: >-
      CUBIT (multi-wall): the {module | ascii} module changed from {previous | short} to {current}
      (revision {revision}).
    link: *link
  - event: market.WallFunded
    let:
      added: addedQuote | units(decimals)
      level: lower + edge | tick_price(scale, tokenFirst) | units(scale + decimals - 18)
    when: addedQuote >= MIN_ANNOUNCE_ETH * quotePerWei
    text: >-
      Third-party token {childToken | short} ({symbol}), launched on the Forge: wall #{id} funded
      with {added | sig(4)} {unit} at {level | sig(6)} {unit} per token.
    link: *link
  - event: market.WallAbsorbed
    let:
      level: market.walls(id).lower + edge | tick_price(scale, tokenFirst) | units(scale + decimals - 18)
    text: >-
      Third-party token {childToken | short} ({symbol}), launched on the Forge: wall #{id} at
      {level | sig(6)} {unit} per token was emptied. Its {tokens | ether | sig(6)} absorbed tokens
      go to the governance vault.
    link: *link
