// A store that a release wrote, with its chain: how both are saved as text, and brought back.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { accounts } from "./accounts.mjs";
import { startAnvil } from "./anvil.mjs";
import { publishingTo } from "./cluster.mjs";
import { createWorkspace } from "./keepwatch.mjs";
import { projectPath } from "./paths.mjs";
import { startProxy } from "./proxy.mjs";
import { TelegramService } from "./services/telegram.mjs";

export const RECORDED_STORES = projectPath("tests/fixtures/stores");

const HOUR_MS = 3_600_000;
/** A store counts time in milliseconds, in seconds, and in the periods of its daily spending. */
const TIME_UNITS_MS = [1, 1000, 600_000];

const sqliteFile = ({ stateDir }, { chainId, farm }) =>
  join(stateDir, `${chainId}-${farm.toLowerCase()}.sqlite`);

/** For each kind of database, the `env` of an empty one, and how to `dump` and `load` it. */
export const databases = (postgres) => ({
  sqlite: {
    env: () => ({ DATABASE_URL: "" }),
    dump: (app, manifest) =>
      execFileSync("sqlite3", [sqliteFile(app, manifest), ".dump"], { encoding: "utf8" }),
    load(app, manifest, sql) {
      mkdirSync(app.stateDir);
      const input = `PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;\n${sql}`;
      execFileSync("sqlite3", ["-bail", sqliteFile(app, manifest)], { input });
    },
  },
  postgres: {
    env: () => ({ DATABASE_URL: postgres.createDatabase() }),
    dump: (app) =>
      postgres.dump(app.env.DATABASE_URL, "--inserts").replace(/^(--.*|\\.*|)\n/gm, ""),
    load: (app, manifest, sql) => postgres.load(app.env.DATABASE_URL, sql),
  },
});

/** The workspace of a live keeper and relay on this chain, as recorder and test both set it up. */
export async function startFarm(t, anvil, manifest, env) {
  const [proxy, telegram] = [await startProxy(t, anvil), await TelegramService.start(t)];
  const app = createWorkspace(t, {
    manifest,
    env: {
      RPC_URL: proxy.url,
      DRY_RUN: "false",
      KEEPER_PRIVATE_KEY: accounts.keeper.key,
      POLL_MS: "20",
      ...publishingTo(telegram),
      ...env,
    },
  });
  return { anvil, proxy, telegram, app };
}

/** Every block's hash, time and signed transactions. */
export async function dumpChain(anvil) {
  const blocks = [];
  for (let number = 0; number <= (await anvil.blockNumber()); number++) {
    const { hash, timestamp, transactions } = await anvil.block(number);
    const raws = transactions.map(({ hash }) => anvil.rpc("eth_getRawTransactionByHash", hash));
    blocks.push({ hash, time: Number(timestamp), transactions: await Promise.all(raws) });
  }
  return blocks;
}

async function replayChain(t, blocks, shiftS) {
  const anvil = await startAnvil(t, { args: [`--timestamp=${blocks[0].time + shiftS}`] });
  await anvil.automine(false);
  for (const { time, transactions } of blocks.slice(1)) {
    for (const raw of transactions) await anvil.rpc("eth_sendRawTransaction", raw);
    await anvil.rpc("evm_mine", time + shiftS);
  }
  await anvil.automine(true);
  return anvil;
}

/** Moves each bare number that is a time within an hour of the recording. Amounts are quoted. */
function shiftTimes(sql, recordedMs, shiftMs) {
  return sql.replace(/(?<=[(, ])\d+(?=[,)])/g, (digits) => {
    const unit = TIME_UNITS_MS.find((ms) => Math.abs(digits * ms - recordedMs) < HOUR_MS);
    return unit ? Number(digits) + shiftMs / unit : digits;
  });
}

/**
 * Brings a recording back as if it had been made within the last hour, so that its spending is
 * still the last day's. Only times change, and with them the blocks' hashes.
 */
export async function loadRecording(t, release, kind, database) {
  const read = (name) => readFileSync(join(RECORDED_STORES, release, name), "utf8");
  const { recordedMs, blocks, ...facts } = JSON.parse(read(`${kind}.json`));
  const shiftMs = Math.floor((Date.now() - recordedMs) / HOUR_MS) * HOUR_MS;
  const anvil = await replayChain(t, blocks, shiftMs / 1000);
  let sql = shiftTimes(read(`${kind}.sql`), recordedMs, shiftMs);
  for (const [number, { hash }] of blocks.entries()) {
    sql = sql.replaceAll(hash, (await anvil.block(number)).hash);
  }
  // Else it would be found to be a copy, which a store that is only upgraded is not.
  sql = sql.replace(/^INSERT INTO (keepwatch\.)?origin .*/gm, "");
  const farm = await startFarm(t, anvil, facts.manifest, {
    PROFILE: join(RECORDED_STORES, release, "profile.yaml"),
    MAX_BLOCK_AGE_S: String((2 * HOUR_MS) / 1000),
    ...database.env(),
  });
  database.load(farm.app, facts.manifest, sql);
  return { ...farm, ...facts };
}
