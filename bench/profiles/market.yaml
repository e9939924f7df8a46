# bench/peers/viem-relay.mjs words these events in the same way.
name: market
core: market
contracts:
  market:
    address: manifest.job
    abi:
      - event Transfer(address indexed from, address indexed to, uint256 value)
      - event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)
      - event Listed(uint256 indexed id, string name, uint256[] parts)
announce:
  - event: market.Transfer
    text: "{from} sent {value | ether} to {to}"
  - event: market.Swap
    text: "{recipient | short} swapped {amount0 | ether} for {amount1 | ether} at tick {tick}"
  - event: market.Listed
    text: "Lot {id}, {name}, starts with {parts[0]}"
