# For tests/contracts/Queue.sol: unpaid jobs, each named in its call.
name: queue
core: queue
contracts:
  queue:
    address: manifest.queue
    abi:
      - function next() view returns (uint256)
      - function opensAt() view returns (uint256)
      - function work(uint256 id)
      - event Worked(address indexed keeper, uint256 id)
reads:
  id: queue.next()
  opensAt: queue.opensAt()
actions:
  - name: work
    when: block.number >= opensAt
    call: queue.work(id)
    effect: queue.Worked
