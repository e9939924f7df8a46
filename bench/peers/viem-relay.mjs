// The relay's dry run on viem and better-sqlite3, for bench/profiles/worked.yaml.
// node viem-relay.mjs URL ADDRESS FIRST_BLOCK BLOCKS_PER_QUERY STORE
import { writeSync } from "node:fs";
import Database from "better-sqlite3";
import { createPublicClient, formatEther, http, parseAbiItem } from "viem";

const IN_FLIGHT = 8;

const [url, address, firstBlock, blocksPerQuery, path] = process.argv.slice(2);
const event = parseAbiItem("event Worked(address indexed keeper, uint256 paid)");
const client = createPublicClient({ transport: http(url) });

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

async function read(fromBlock, toBlock) {
  const [logs, last] = await Promise.all([
    client.getLogs({ address, event, fromBlock, toBlock, strict: true }),
    client.getBlock({ blockNumber: toBlock }),
  ]);
  const posts = logs.map(({ args, blockNumber, eventName, logIndex, transactionHash }) => ({
    type: "post",
    key: `${transactionHash}:${logIndex}`,
    block: Number(blockNumber),
    event: eventName,
    text: `${short(args.keeper)} earned ${formatEther(args.paid)} ETH in ${short(transactionHash)}`,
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
