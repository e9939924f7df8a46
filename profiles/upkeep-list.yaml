# Many contracts written for Chainlink Automation, with custom logic or log triggers. The profile
# "upkeep" hands over to this one where the manifest has either list.
#
# Manifest: core, an address that names this deployment in the store, such as the first target; and
#   targets:     [{target, checkData}], or plain addresses
#   logTriggers: [{target, emitter, topics, checkData}], where a topic of "0x" matches any
# checkData and deployer are optional.
name: upkeep-list
core: manifest.core
hint: A target must have performUpkeep(bytes), and checkUpkeep or checkLog
per_block: 50

contracts:
  upkeep:
    abi:
      - >-
        struct Log { uint256 index; uint256 timestamp; bytes32 txHash; uint256 blockNumber;
        bytes32 blockHash; address source; bytes32[] topics; bytes data; }
      - function checkUpkeep(bytes checkData) returns (bool upkeepNeeded, bytes performData)
      - function checkLog(Log log, bytes checkData) returns (bool upkeepNeeded, bytes performData)
      - function performUpkeep(bytes performData)
      - error OnlySimulatedBackend()
      - error StreamsLookup(string feedParamKey, string[] feeds, string timeParamKey, uint256 time, bytes extraData)

privileged: [manifest.deployer]

actions:
  - name: performLog
    for_each: manifest.logTriggers | default([])
    fields: address target, address emitter, bytes[] topics, bytes checkData
    on: { address: item.emitter, topics: item.topics }
    let:
      check:
        call: >-
          upkeep(item.target).checkLog([log.index, log.timestamp, tx.hash, log.blockNumber,
          log.blockHash, log.address, log.topics, log.data], item.checkData)
        from: address(0)
    when: check.upkeepNeeded
    reason: checkLog says that no upkeep is needed
    call: upkeep(item.target).performUpkeep(check.performData)
    hint: &forwarder >-
      The check asks for this call, so the contract probably admits only its Chainlink forwarder or
      registry. Have its owner set the keeper's wallet as that forwarder
  - name: performUpkeep
    for_each: manifest.targets | default([])
    fields: address target, bytes checkData
    key: item
    let:
      check:
        call: upkeep(item.target).checkUpkeep(item.checkData)
        from: address(0) # The modifier cannotExecute admits no other.
    when: check.upkeepNeeded
    reason: checkUpkeep says that no upkeep is needed
    call: upkeep(item.target).performUpkeep(check.performData)
    hint: *forwarder
