name: worked
core: job
contracts:
  job:
    address: manifest.job
    abi:
      - event Worked(address indexed keeper, uint256 paid)
announce:
  - event: job.Worked
    text: "{keeper | short} earned {paid | ether} ETH in {tx.hash | short}"
