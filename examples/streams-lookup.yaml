# Serves a Chainlink upkeep whose checkUpkeep asks for Data Streams reports by reverting with
# StreamsLookup. The manifest repeats what that error would say:
# { "chainId": 1, "target": "0x…", "feeds": ["0x…"], "extraData": "0x" }
# STREAMS_URL is a service of yours, which signs the requests to Data Streams with your credentials.
name: streams-lookup
core: upkeep
contracts:
  upkeep:
    address: manifest.target
    abi:
      - function checkUpkeep(bytes checkData) returns (bool upkeepNeeded, bytes performData)
      - function checkCallback(bytes[] values, bytes extraData) view returns (bool upkeepNeeded, bytes performData)
      - function performUpkeep(bytes performData)
apis:
  - function: reports(bytes32[] feeds) returns (bytes[] reports)
    url: STREAMS_URL
    post: /latest
    body: { feeds: "{feeds}" }
    max_age: 2s
actions:
  - name: perform
    let:
      check: { call: upkeep.checkUpkeep(0x), from: address(0) }
      callback: upkeep.checkCallback(reports(manifest.feeds), manifest.extraData)
    # Any revert of checkUpkeep is taken for the lookup. checkCallback has the last word.
    when: (check.upkeepNeeded | default(true)) and callback.upkeepNeeded
    call: upkeep.performUpkeep(callback.performData)
