# For tests/contracts/Nursery.sol. In scripted tests, a sprout can plant too.
name: nursery
core: nursery
params:
  SPROUTS: true
contracts:
  nursery:
    address: manifest.board
    abi:
      - &planted event Planted(address indexed child, uint256 id)
children:
  sprout:
    enabled: SPROUTS
    abi:
      - *planted
      - event Spoke(uint256 id)
    found:
      - { event: nursery.Planted, address: child }
      - { event: sprout.Planted, address: child }
announce:
  - { event: nursery.Planted, text: "Planted {id}" }
  - { event: sprout.Spoke, text: "Spoke {id}" }
