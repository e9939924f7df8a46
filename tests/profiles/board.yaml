# For tests/support/board.mjs: a contract that only announces.
name: board
core: board
contracts:
  board:
    address: manifest.board
    abi:
      - event Noted(uint256 indexed id, uint256 amount)
announce:
  - event: board.Noted
    text: "Note {id}"
