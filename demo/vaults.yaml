name: vaults
core: vaults
contracts:
  vaults: { address: manifest.vaults, abi: vaults.json }
per_block: 50
actions:
  - name: harvest
    for_each: range(vaults.COUNT())
    when: vaults.harvested(item) < vaults.season()
    call: vaults.harvest(item)
  - name: refill
    on: vaults.Drained
    call: vaults.refill(id)
