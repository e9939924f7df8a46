# Executes each operation of an OpenZeppelin TimelockController once its delay has passed.
# The wallet, or the zero address, needs the executor's role.
#
# Manifest: timelock, deployBlock.
name: timelock
core: timelock

contracts:
  timelock:
    address: manifest.timelock
    abi:
      - function hashOperation(address target, uint256 value, bytes data, bytes32 predecessor, bytes32 salt) pure returns (bytes32)
      - function isOperationReady(bytes32 id) view returns (bool)
      - function execute(address target, uint256 value, bytes payload, bytes32 predecessor, bytes32 salt) payable
      - function hashOperationBatch(address[] targets, uint256[] values, bytes[] payloads, bytes32 predecessor, bytes32 salt) pure returns (bytes32)
      - function executeBatch(address[] targets, uint256[] values, bytes[] payloads, bytes32 predecessor, bytes32 salt) payable
      - event CallScheduled(bytes32 indexed id, uint256 indexed index, address target, uint256 value, bytes data, bytes32 predecessor, uint256 delay)
      - event CallSalt(bytes32 indexed id, bytes32 salt)
      - event CallExecuted(bytes32 indexed id, uint256 indexed index, address target, uint256 value, bytes data)
      - event Cancelled(bytes32 indexed id)
      - error TimelockUnexecutedPredecessor(bytes32 predecessorId)

sets:
  operations:
    add: { event: timelock.CallScheduled, key: id }
    update: { event: timelock.CallSalt, key: id } # Logged only for a salt other than zero.
    remove:
      - { event: timelock.CallExecuted, key: id }
      - { event: timelock.Cancelled, key: id }
    collect: [target, value, data] # A batch logs each of its calls.

actions:
  - name: execute
    for_each: operations
    let:
      salt: item.salt | default(bytes32(0))
    when: >-
      timelock.isOperationReady(item.id) and
      timelock.hashOperation(item.target[0], item.value[0], item.data[0], item.predecessor, salt) == item.id
    call: timelock.execute(item.target[0], item.value[0], item.data[0], item.predecessor, salt)
    expected: [TimelockUnexecutedPredecessor]
    effect: timelock.CallExecuted
  - name: executeBatch
    for_each: operations
    let:
      salt: item.salt | default(bytes32(0))
    when: >-
      timelock.isOperationReady(item.id) and
      timelock.hashOperationBatch(item.target, item.value, item.data, item.predecessor, salt) == item.id
    call: timelock.executeBatch(item.target, item.value, item.data, item.predecessor, salt)
    expected: [TimelockUnexecutedPredecessor]
    effect: timelock.CallExecuted
