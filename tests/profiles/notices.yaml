# For tests/support/publishing.mjs: texts that try each destination's rules.
name: notices
core: board
contracts:
  board:
    address: manifest.board
    abi:
      - event Noted(uint256 indexed id, uint256 amount)
      - event Said(string words, uint256 amount)
      - event Styled()
      - event Spoke()
announce:
  - event: board.Noted
    text: "Note {id}"
    link: "https://scan.example/tx_{tx.hash}"
  - event: board.Said
    text: "{words} / {words} / {words} / {words} / {words} paid {amount} wei"
    link: "https://scan.example/tx_{tx.hash}"
  - event: board.Styled
    text: "# *a* _b_ [c] & <!channel> @everyone é"
    link: "https://scan.example/a_b?c=1&d=2"
  - event: board.Spoke
    text: "This text is the profile's own and has no shorter form, so a destination that has little
      room must park it rather than cut it: cutting could lose the one figure that its readers are
      waiting for, which in a text like this one may very well come last of all, after everything
      else has been said at length. It is 42."
