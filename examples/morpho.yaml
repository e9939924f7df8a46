# Liquidates the unhealthy borrowers of one Morpho Blue market. The wallet repays each debt in full,
# so it needs the loan token, with an allowance for Morpho, and it receives the collateral.
# Interest since the market's last update, and debts that exceed their collateral, are not covered.
#
# Manifest: morpho, market (its id), deployBlock.
name: morpho
core: morpho
per_block: 20

contracts:
  morpho:
    address: manifest.morpho
    abi:
      - struct Market { address loanToken; address collateralToken; address oracle; address irm; uint256 lltv; }
      - function idToMarketParams(bytes32 id) view returns (Market)
      - >-
        function market(bytes32 id) view returns (uint128 supplyAssets, uint128 supplyShares,
        uint128 borrowAssets, uint128 borrowShares, uint128 lastUpdate, uint128 fee)
      - function position(bytes32 id, address user) view returns (uint256 supplyShares, uint128 borrowShares, uint128 collateral)
      - function liquidate(Market market, address borrower, uint256 seizedAssets, uint256 repaidShares, bytes data) returns (uint256, uint256)
      - event Borrow(bytes32 indexed id, address caller, address indexed onBehalf, address indexed receiver, uint256 assets, uint256 shares)
  oracle:
    abi: [function price() view returns (uint256)]

reads:
  terms: morpho.idToMarketParams(manifest.market)
  totals: morpho.market(manifest.market)
  price: oracle(terms.oracle).price()

sets:
  borrowers:
    add: { event: morpho.Borrow, when: id == manifest.market, key: onBehalf }

actions:
  - name: liquidate
    for_each: borrowers
    let:
      position: morpho.position(manifest.market, item.key)
      debt: position.borrowShares * (totals.borrowAssets + 1) / (totals.borrowShares + 1e6)
    when: debt > position.collateral * price / 1e36 * terms.lltv / 1e18
    call: morpho.liquidate(terms, item.key, 0, position.borrowShares, 0x)
    expected: ["position is healthy"]
