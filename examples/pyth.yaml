# Updates Pyth prices from a Hermes service, when one has moved by 0.5% or is an hour old.
# The manifest names the contract and the feeds: { "chainId": 1, "pyth": "0x…", "feeds": ["0x…"] }
# It needs the settings HERMES_URL, HERMES_KEY and MAX_VALUE_ETH.
name: pyth
core: pyth
params:
  MAX_MOVE: 0.005
  MAX_AGE: 1 hour
contracts:
  pyth:
    address: manifest.pyth
    abi:
      - function priceFeedExists(bytes32 id) view returns (bool)
      - function getPriceUnsafe(bytes32 id) view returns ((int64 price, uint64 conf, int32 expo, uint256 publishTime))
      - function getUpdateFee(bytes[] updateData) view returns (uint256)
      - function updatePriceFeeds(bytes[] updateData) payable
      - event PriceFeedUpdate(bytes32 indexed id, uint64 publishTime, int64 price, uint64 conf)
apis:
  - function: latest(bytes32 id) returns (int64 price, uint256 time, bytes[] update)
    url: HERMES_URL
    get: "/v2/updates/price/latest?ids[]={id}"
    headers: { Authorization: "Bearer {HERMES_KEY}" }
    pick:
      price: /parsed/0/price/price
      time: /parsed/0/price/publish_time
      update: /binary/data
    max_age: 2s
actions:
  - name: update
    for_each: manifest.feeds
    let:
      old: pyth.getPriceUnsafe(item)
      new: latest(item)
      moved: (new.price - old.price | abs) >= (old.price * MAX_MOVE | abs)
      aged: block.timestamp - old.publishTime >= MAX_AGE
    # Pyth takes its fee for an update that is no newer too, and then ignores it.
    when: not pyth.priceFeedExists(item) or new.time > old.publishTime and (moved or aged)
    call: pyth.updatePriceFeeds(new.update)
    value: pyth.getUpdateFee(new.update)
    effect: pyth.PriceFeedUpdate
