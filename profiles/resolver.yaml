# Any Gelato-style resolver: checker() says whether to act, and gives the calldata.
#
# Manifest: checker, target, and selectors, such as ["0x46d4adf2"] or ["increaseCount(uint256)"];
# optionally deployer. Whatever the checker says, only those calls to that target are ever signed.
# A manifest with targets is served by resolver-list.
name: resolver
instead: { targets: resolver-list }
core: target
hint: The checker must have checker(), which returns (bool, bytes)

contracts:
  target:
    address: manifest.target
  checker:
    address: manifest.checker
    abi:
      - function checker() returns (bool canExec, bytes execPayload)

privileged: [manifest.deployer]

reads:
  check: checker.checker()

actions:
  - name: exec
    when: check.canExec
    reason: "the checker says no: {if(check.execPayload | length > 0, check.execPayload | ascii, 'no reason given')}"
    to: target
    data: check.execPayload
    selectors: manifest.selectors
    hint: >-
      The checker asks for this call, so the target probably admits only Gelato's dedicated sender.
      Have its owner admit the keeper's wallet
