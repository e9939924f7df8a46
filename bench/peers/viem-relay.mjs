// The relay's dry run on viem and better-sqlite3, for the profiles in bench/profiles/.
// node viem-relay.mjs URL ADDRESS FIRST_BLOCK BLOCKS_PER_QUERY STORE PROFILE
import { writeSync } from "node:fs";
import Database from "better-sqlite3";
import { createPublicClient, formatEther, http, parseAbi } from "viem";

const IN_FLIGHT = 8;

const [url, address, firstBlock, blocksPerQuery, path, profile] = process.argv.slice(2);
const events = parseAbi(
  profile.endsWith("worked.yaml")
    ? ["event Worked(address indexed keeper, uint256 paid)"]
    : [
        "event Transfer(address indexed from, address indexed to, uint256 value)",
        "event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)",
        "event Listed(uint256 indexed id, string name, uint256[] parts)",
      ],
);
const client = createPublicClient({
  transport: http(url, { maxResponseBodySize: false, timeout: 60_000 }),
});

const store = new Database(path);
store.pragma("journal_mode = WAL");
store.pragma("synchronous = FULL");
store.exec(`
  CREATE TABLE post (seq INTEGER PRIMARY KEY, key TEXT, block INTEGER, event TEXT, text TEXT);
  CREATE TABLE cursor (id INTEGER PRIMARY KEY, block INTEGER, hash TEXT)`);
const insert = store.prepare("INSERT INTO post (key, block, event, text) VALUES (?, ?, ?, ?)");
const move = store.prepare("REPLACE INTO cursor VALUES (1, ?, ?)");
const commit = store.transaction((posts, { number, hash }) => {
  for (const post of posts) insert.run(post.key, post.block, post.event, post.text);
  move.run(number, hash);
});

const short = (hex) => `${hex.slice(0, 6)}…${hex.slice(-4)}`;
const WORDINGS = {
  Worked: ({ keeper, paid }, hash) =>
    `${short(keeper)} earned ${formatEther(paid)} ETH in ${short(hash)}`,
  Transfer: ({ from, to, value }) => `${from} sent ${formatEther(value)} to ${to}`,
  Swap: ({ recipient, amount0, amount1, tick }) =>
    `${short(recipient)} swapped ${formatEther(amount0)} for ${formatEther(amount1)} at tick ${tick}`,
  Listed: ({ id, name, parts }) => `Lot ${id}, ${name}, starts with ${parts[0]}`,
};

async function read(fromBlock, toBlock) {
  const [logs, last] = await Promise.all([
    client.getLogs({ address, events, fromBlock, toBlock, strict: true }),
    client.getBlock({ blockNumber: toBlock }),
  ]);
  const posts = logs.map(({ args, blockNumber, eventName, logIndex, transactionHash }) => ({
    type: "post",
    key: `${transactionHash}:${logIndex}`,
    block: Number(blockNumber),
    event: eventName,
    text: WORDINGS[eventName](args, transactionHash),
  }));
  return { posts, last };
}

const { number: head } = await client.getBlock({ blockTag: "finalized" });
const reads = [];
for (let from = BigInt(firstBlock); from <= head || reads.length > 0;) {
  for (; from <= head && reads.length < IN_FLIGHT; from += BigInt(blocksPerQuery)) {
    const to = from + BigInt(blocksPerQuery) - 1n;
    reads.push(read(from, to < head ? to : head));
  }
  const { posts, last } = await reads.shift();
  commit(posts, last);
  writeSync(1, posts.map((post) => `${JSON.stringify(post)}\n`).join(""));
}
store.close();
