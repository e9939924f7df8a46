# Many Gelato-style resolvers. The profile "resolver" hands over to this one where the manifest has
# targets.
#
# Manifest: core, an address that names this deployment in the store, such as the first target;
# targets: [{checker, target}]; selectors, which hold for all targets; optionally deployer.
name: resolver-list
core: manifest.core
hint: Each checker must have checker(), which returns (bool, bytes)
per_block: 50

contracts:
  checker:
    abi:
      - function checker() returns (bool canExec, bytes execPayload)

privileged: [manifest.deployer]

actions:
  - name: exec
    for_each: manifest.targets
    fields: address checker, address target
    key: item
    let:
      check: checker(item.checker).checker()
    when: check.canExec
    reason: "the checker says no: {if(check.execPayload | length > 0, check.execPayload | ascii, 'no reason given')}"
    to: item.target
    data: check.execPayload
    selectors: manifest.selectors
    hint: >-
      The checker asks for this call, so the target probably admits only Gelato's dedicated sender.
      Have its owner admit the keeper's wallet
