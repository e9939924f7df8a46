# For tests/contracts/Farm.sol. Each recorded store keeps its own copy of this file.
name: farm
core: farm
contracts:
  farm:
    address: manifest.farm
    abi:
      - function field() view returns (address)
      - function due() view returns (uint256)
      - function barns() view returns (address[2])
      - function plots() view returns ((uint256 id, uint256 pending)[])
      - function work() returns (uint256 paid)
      - event Worked(uint256 execution)
  field:
    address: farm.field()
    abi:
      - function run(string job, uint256 id)
      - function harvest(address barn)
      - event Ran(string job, uint256 id)
actions:
  - name: work
    when: farm.due() > 0
    call: farm.work()
    bounty: result.paid
  - name: sweep
    every: 7d
    call: field.run("sweep", 0)
  - name: count
    every: 100 blocks
    call: field.run("count", 0)
  - name: harvest
    for_each: farm.barns()
    every: 12h
    call: field.harvest(item)
  - name: tend
    for_each: farm.plots()
    every: 2d
    when: item.pending > 0
    call: field.run("tend", item.id)
announce:
  - event: farm.Worked
    text: "Run {execution}"
