# For tests/contracts/Job.sol. ACTIONS=chore treats the same call as one that pays nothing.
name: job
core: job
contracts:
  job:
    address: manifest.job
    abi:
      - function due() view returns (uint256)
      - function revision() view returns (uint256)
      - function work() returns (uint256 paid)
      - error NotDue()
      - error Broken(uint256 code)
      - event Worked(address indexed keeper, uint256 execution, uint256 paid)
revision: job.revision()
privileged: [manifest.deployer]
reads:
  due: job.due()
actions:
  - name: work
    when: due > 0
    reason: nothing is due
    call: job.work()
    bounty: result.paid
    bounty_event: { event: job.Worked, when: keeper == wallet, amount: paid }
    expected: [NotDue]
    effect: job.Worked
  - name: chore
    enabled: false
    when: due > 0
    reason: nothing is due
    call: job.work()
    expected: [NotDue]
    effect: job.Worked
announce:
  - event: job.Worked
    text: "Run {execution} paid {keeper | short} {paid | ether} ETH"
