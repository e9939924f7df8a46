import { createHash } from "node:crypto";

/** A repeatable source of random values. The environment's SEED overrides `defaultSeed`. */
export function seededRandom(defaultSeed = 1) {
  const seed = process.env.SEED ?? String(defaultSeed);
  let draws = 0;

  const bytes = (length) =>
    createHash("shake128", { outputLength: length }).update(`${seed}/${draws++}`).digest();
  const hex = (length) => `0x${bytes(length).toString("hex")}`;
  /** From 0 up to, but not including, 1. */
  const float = () => bytes(6).readUIntBE(0, 6) / 2 ** 48;
  /** From `min` to `max`, both included. */
  const int = (min, max) => min + Math.floor(float() * (max - min + 1));

  return {
    seed,
    bytes,
    hex,
    float,
    int,
    bigint: (bits) => BigInt.asUintN(bits, BigInt(hex(Math.ceil(bits / 8)))),
    chance: (probability) => float() < probability,
    pick: (items) => items[int(0, items.length - 1)],
  };
}
