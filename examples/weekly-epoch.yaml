# Pays out an OpenZeppelin VestingWallet once a week, at the start of each Thursday in UTC.
# The manifest names it: { "chainId": 1, "vesting": "0x…" }
name: weekly-epoch
core: vesting
contracts:
  vesting:
    address: manifest.vesting
    abi:
      - function release()
      - event EtherReleased(uint256 amount)
actions:
  - name: epoch
    cron: "0 0 * * thu"
    overdue: 10m
    call: vesting.release()
    effect: vesting.EtherReleased
