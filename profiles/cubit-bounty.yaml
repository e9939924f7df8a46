# CUBIT's earlier generation, whose hook pays a bounty for each maintenance call.
#
# Only its names are public. The types below are those of the reference contracts in contracts/,
# and nothing else has been tested. If you hold the true ABI, bind a copy to it: keepwatch init --help
# For the published multi-wall contracts, use the profile "cubit".
#
# Manifest: hook, and v2 (the registry) or else lens; optionally deployer, teamAddress and guardian.
name: cubit-bounty
core: hook
hint: >-
  This profile is for CUBIT's earlier generation, with rebalance and bounties. For the published
  multi-wall generation, set PROFILE=cubit

params:
  MIN_ANNOUNCE_ETH: 0.001 ether

contracts:
  hook:
    address: manifest.hook
    abi:
      - function v2() view returns (address)
      - function canRebalance() view returns (bool)
      - function rebalance() returns (uint256 bounty)
      - function raiseFloor() returns (uint256 bounty)
      - function burnAbsorbed() returns (uint256 bounty)
      - error NotInitialized()
      - error ProtocolFeeActive()
      - error CooldownActive()
      - error ThresholdNotMet()
      - error NothingToRaise()
      - error WallLimitReached()
      - error WallRangeNotEmpty()
      - event Rebalanced(uint256 referencePrice)
      - event FloorRaised(uint256 indexed wallId, uint256 level, uint256 addedEth)
      - event TokensBurned(uint256 amount, uint256 totalBurned)
      - event BountyPaid(address indexed keeper, uint256 amount)
  registry:
    address: manifest.v2 | default(address(0)) # The first deployment had none.
    abi:
      - function hook() view returns (address)
      - function lens() view returns (address)
      - function moduleRevision() view returns (uint256)
  lens:
    # With a registry, the manifest's lens goes stale when the team replaces it.
    address: if(registry == address(0), manifest.lens | default(address(0)), registry.lens())
    abi:
      - function hook() view returns (address)
      - function canRebalance() view returns (bool)
      - >-
        function snapshot() view returns ((uint256 marketPrice,
        bool canRebalance, string rebalanceReason, uint256 movedTicks, uint256 blocksRemaining,
        bool canRaiseFloor, string raiseReason, uint256 pendingFloorEth, uint256 pendingBurnTokens))

revision: if(registry == address(0), 0, registry.moduleRevision())

checks:
  - registry == hook.v2() | default(address(0))
  - registry == address(0) or registry.hook() == hook
  - lens.hook() == hook
  - lens.canRebalance() == hook.canRebalance() # The published generation has neither.

privileged: [manifest.deployer, manifest.teamAddress, manifest.guardian]

reads:
  state: lens.snapshot()

actions:
  - name: rebalance
    when: state.canRebalance
    reason: "{state.rebalanceReason}: moved {state.movedTicks} ticks, {state.blocksRemaining} blocks of cooldown left"
    call: hook.rebalance()
    bounty: result.bounty
    bounty_event: { event: hook.BountyPaid, when: keeper == wallet, amount: amount }
    expected: [NotInitialized, ProtocolFeeActive, CooldownActive, ThresholdNotMet]
    effect: hook.Rebalanced
  - name: raiseFloor
    when: state.canRaiseFloor
    reason: "{state.raiseReason}: {state.pendingFloorEth | ether | sig(4)} ETH pending"
    call: hook.raiseFloor()
    bounty: result.bounty
    bounty_event: { event: hook.BountyPaid, when: keeper == wallet, amount: amount }
    expected:
      [NotInitialized, ProtocolFeeActive, NothingToRaise, WallLimitReached, WallRangeNotEmpty]
    effect: hook.FloorRaised
  - name: burnAbsorbed
    when: state.pendingBurnTokens > 0 # The call succeeds even with nothing to burn.
    reason: no absorbed tokens wait
    call: hook.burnAbsorbed()
    bounty: result.bounty
    bounty_event: { event: hook.BountyPaid, when: keeper == wallet, amount: amount }
    effect: hook.TokensBurned

announce:
  # A new wall can lie below the last, so the text claims no rise, whatever the event is called.
  - event: hook.FloorRaised
    when: addedEth >= MIN_ANNOUNCE_ETH
    text: "CUBIT (bounty generation): wall #{wallId} funded with {addedEth | ether | sig(4)} ETH at {level | ether | sig(6)} ETH per token."
    plot: { name: "Wall level, ETH per token", value: level | ether }
