# Any contract written for Chainlink Automation's custom logic trigger.
#
# Manifest: target; optionally checkData (hex) and deployer.
# A manifest with targets or logTriggers is served by upkeep-list.
name: upkeep
instead: { targets: upkeep-list, logTriggers: upkeep-list }
core: target
hint: The target must have checkUpkeep(bytes) and performUpkeep(bytes)

contracts:
  target:
    address: manifest.target
    abi:
      - function checkUpkeep(bytes checkData) returns (bool upkeepNeeded, bytes performData)
      - function performUpkeep(bytes performData)
      - error OnlySimulatedBackend()

privileged: [manifest.deployer]

reads:
  check:
    call: target.checkUpkeep(manifest.checkData | default(0x))
    from: address(0) # The modifier cannotExecute admits no other.

actions:
  - name: performUpkeep
    when: check.upkeepNeeded
    reason: checkUpkeep says that no upkeep is needed
    call: target.performUpkeep(check.performData)
    hint: >-
      checkUpkeep asks for this call, so the contract probably admits only its Chainlink forwarder
      or registry. Have its owner set the keeper's wallet as that forwarder
