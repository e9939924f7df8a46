// Dense histories for bench/profiles/market.yaml, each unlike the others.
import { toQuantity } from "../tests/support/anvil.mjs";
import { projectPath } from "../tests/support/paths.mjs";
import { seededRandom } from "../tests/support/random.mjs";
import { eventEncoder, toWord } from "../tests/support/scripted-node.mjs";
import { FIRST_BLOCK } from "./replay-server.mjs";

const VARIANTS = 20_000; // More than viem's cache of addresses holds, as on a real chain.
const transfer = eventEncoder(
  "event Transfer(address indexed from, address indexed to, uint256 value)",
);
const swap = eventEncoder(
  "event Swap(address indexed, address indexed, int256, int256, uint160, uint128, int24)",
);
const listed = eventEncoder("event Listed(uint256 indexed id, string name, uint256[] parts)");

/** `countIn()` gives the next block's number of logs. Three logs in a row share a transaction. */
function history(count, encode, countIn) {
  const variants = Array.from({ length: Math.min(count, VARIANTS) }, encode);
  const places = [];
  let block = FIRST_BLOCK;
  for (; places.length < count; block++) {
    const logs = Math.min(countIn(), count - places.length);
    for (let index = 0; index < logs; index++) places.push({ block, index });
  }
  // The widest range in which the server's 10,000 logs are never passed.
  const peerBlocks = places
    .slice(10_000)
    .reduce((span, place, i) => Math.min(span, place.block - places[i].block), 10_000);
  return {
    count,
    head: block - 1,
    peerBlocks,
    profile: projectPath("bench/profiles/market.yaml"),
    blockOf: (i) => places[i].block,
    logOf(i) {
      const { block, index } = places[i];
      const transaction = Math.floor(index / 3);
      return {
        ...variants[i % variants.length],
        transactionHash: toWord((BigInt(block) << 200n) + BigInt(transaction)),
        transactionIndex: toQuantity(transaction),
        logIndex: toQuantity(index),
      };
    },
  };
}

/** By name, functions that make a history of `count` logs at `address`. */
export function marketHistories(address, count) {
  const random = seededRandom(14);
  const amount = () => random.bigint(random.int(40, 80));
  const anyTransfer = () => transfer(address, random.hex(20), random.hex(20), amount());
  const anySwap = () =>
    swap(
      address,
      random.hex(20),
      random.hex(20),
      -amount(),
      amount(),
      random.bigint(150),
      amount(),
      random.int(-9999, 9999),
    );
  const anyListing = () =>
    listed(
      address,
      amount(),
      `lot of ${random.hex(random.int(2, 20))}`,
      Array.from({ length: random.int(1, 6) }, amount),
    );
  return {
    "transfers, 50 a block": () => history(count, anyTransfer, () => 50),
    "swaps, 0 to 4 a block": () => history(count, anySwap, () => random.int(0, 4)),
    "events with texts and lists": () => history(count, anyListing, () => random.int(0, 2)),
    "transfers in bursts": () =>
      history(count, anyTransfer, () => (random.chance(0.01) ? random.int(20, 400) : 0)),
    "swaps, 40 ms round trip": () => ({
      ...history(count, anySwap, () => random.int(0, 20)),
      roundTripMs: 40,
    }),
  };
}
