// Each kind of key, with files from the real ethers and cast, and a remote signer that lies.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createCipheriv, pbkdf2Sync, scryptSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { encryptKeystoreJsonSync } from "ethers";
import { keccak256, pad, parseTransaction, serializeTransaction, toHex } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { accounts } from "../support/accounts.mjs";
import { foundryTool, startAnvil } from "../support/anvil.mjs";
import { driveEvm } from "../support/evm-driver.mjs";
import { freePort } from "../support/http.mjs";
import { EXIT } from "../support/keepwatch.mjs";
import { temporaryDirectory } from "../support/process.mjs";
import { startSigner } from "../support/signer.mjs";

const { keeper, rival } = accounts;
const CALL = { chainId: 31337, nonce: 7, gas: 90_000n, to: rival.address, data: "0x322e9f04" };
const TRANSACTIONS = [
  { ...CALL, maxFeePerGas: 30n * 10n ** 9n, maxPriorityFeePerGas: 10n ** 9n },
  { ...CALL, gasPrice: 10n ** 9n },
];

async function assertSigns(t, env, key = keeper.key) {
  const account = privateKeyToAccount(key);
  const { answers, stderr } = await driveEvm(t, TRANSACTIONS, env);
  const raws = await Promise.all(TRANSACTIONS.map((fields) => account.signTransaction(fields)));
  const expected = raws.map((raw) => ({ from: account.address, raw }));
  assert.deepEqual(answers, expected, stderr);
}

async function assertRefused(t, env, message) {
  const { status, stderr } = await driveEvm(t, [], env);
  assert.match(stderr, message);
  assert.equal(status, EXIT.USAGE);
  assert.doesNotMatch(stderr, new RegExp(`${keeper.key.slice(10, 30)}|hunter`, "i"));
}

function save(t, content) {
  const path = join(temporaryDirectory(t), "file");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

/** geth's layout, from the Web3 Secret Storage definition. */
function gethKeystore(key, password, kdf, cost) {
  const [salt, iv] = [Buffer.alloc(32, 1), Buffer.alloc(16, 0xff)];
  const derived =
    kdf === "scrypt"
      ? scryptSync(password, salt, 32, { N: cost.n, r: cost.r, p: cost.p })
      : pbkdf2Sync(password, salt, cost.c, 32, "sha256");
  const cipher = createCipheriv("aes-128-ctr", derived.subarray(0, 16), iv);
  const ciphertext = cipher.update(key.slice(2), "hex");
  return {
    address: privateKeyToAccount(pad(key)).address.slice(2).toLowerCase(),
    crypto: {
      cipher: "aes-128-ctr",
      ciphertext: ciphertext.toString("hex"),
      cipherparams: { iv: iv.toString("hex") },
      kdf,
      kdfparams: { dklen: 32, ...cost, salt: salt.toString("hex") },
      mac: keccak256(Buffer.concat([derived.subarray(16), ciphertext])).slice(2),
    },
    version: 3,
  };
}

const keystoreEnv = (t, file, password) => ({
  KEEPER_KEYSTORE: save(t, file),
  KEEPER_PASSWORD: password,
});

test("a raw key is read however it was pasted or saved", async (t) => {
  const digits = keeper.key.slice(2);
  await assertSigns(t, { KEEPER_PRIVATE_KEY: digits, KEEPER_ADDRESS: keeper.address });
  await assertSigns(t, { KEEPER_PRIVATE_KEY: ` \t0X${digits.toUpperCase()}\r\n` });
  await assertSigns(t, { KEEPER_PRIVATE_KEY_FILE: save(t, `\uFEFF${keeper.key} \r\n\r\n`) });
});

test("a wrong or misplaced key is refused without being quoted", async (t) => {
  const { key } = keeper;
  for (const [env, message] of [
    [{ KEEPER_PRIVATE_KEY: key.slice(0, -1) }, /64 hex digits/],
    [{ KEEPER_PRIVATE_KEY: `${key.slice(0, -1)}g` }, /64 hex digits/],
    [{ KEEPER_PRIVATE_KEY: `${key} ${key}` }, /64 hex digits/],
    [{ KEEPER_PRIVATE_KEY: "0".repeat(64) }, /zero, or too large/],
    [{ KEEPER_PRIVATE_KEY: "f".repeat(64) }, /zero, or too large/],
    [{ KEEPER_PRIVATE_KEY: key, KEEPER_ADDRESS: rival.address }, /key is that of 0x70997970C5/],
    [{ KEEPER_PRIVATE_KEY: key, KEEPER_ADDRESS: key }, /KEEPER_ADDRESS: expected an address/],
    [{ KEEPER_PRIVATE_KEY: key, KEEPER_KEYSTORE: "file" }, /only one of/],
    [{ KEEPER_KEYSTORE: key }, /must be the path of a file/],
    [{ KEEPER_KEYSTORE: save(t, key) }, /keystore of version 3/],
    [{ KEEPER_SIGNER_URL: key }, /KEEPER_SIGNER_URL/],
  ]) {
    await assertRefused(t, env, message);
  }
});

test("keystores of ethers open, also with a password that it normalises", async (t) => {
  const account = { address: keeper.address, privateKey: keeper.key };
  for (const password of [" two words ", "ﬁance\u0301 ②", ""]) {
    const file = encryptKeystoreJsonSync(account, password, { scrypt: { N: 1024 } });
    await assertSigns(t, keystoreEnv(t, file, password));
  }
});

test("a keystore of cast opens, with its password in a file", async (t) => {
  const folder = temporaryDirectory(t);
  const password = "ﬁance\u0301";
  const options = ["--private-key", keeper.key, "--unsafe-password", password];
  execFileSync(foundryTool("cast"), ["wallet", "import", "gas", "-k", folder, ...options]);
  await assertSigns(t, {
    KEEPER_KEYSTORE: join(folder, "gas"),
    KEEPER_PASSWORD_FILE: save(t, `${password}\r\n`),
  });
});

test("geth's layout opens: scrypt, pbkdf2, and a key without its leading zeros", async (t) => {
  const shortKey = keeper.key.slice(0, -4);
  for (const [key, kdf, cost] of [
    [keeper.key, "scrypt", { n: 4096, r: 8, p: 6 }],
    [keeper.key, "pbkdf2", { c: 10240, prf: "hmac-sha256" }],
    [shortKey, "scrypt", { n: 2, r: 1, p: 1 }],
  ]) {
    const file = gethKeystore(key, "hunter2", kdf, cost);
    await assertSigns(t, keystoreEnv(t, file, "hunter2"), pad(key));
  }
});

test("a wrong password, a damaged keystore and an absurd cost are each named", async (t) => {
  const good = gethKeystore(keeper.key, "hunter2", "scrypt", { n: 16, r: 8, p: 1 });
  await assertRefused(t, keystoreEnv(t, good, "hunter3"), /KEEPER_PASSWORD does not open it/);
  await assertRefused(t, keystoreEnv(t, good), /needs KEEPER_PASSWORD/);
  const cost = (fields) => ({ kdfparams: { ...good.crypto.kdfparams, ...fields } });
  for (const [change, message] of [
    [{ cipherparams: { iv: "00".repeat(16) } }, /damaged: its key is not that of 0x70997970C5/],
    [{ ciphertext: "00".repeat(33) }, /"ciphertext" is missing or damaged/],
    [{ cipher: "aes-128-cbc" }, /must be aes-128-ctr/],
    [{ kdf: "argon2" }, /must be scrypt, or pbkdf2/],
    [cost({ n: 2 ** 21 }), /over the limit/],
    [cost({ n: 2 ** 18, p: 9 }), /over the limit/],
    [cost({ n: 24 }), /power of two/],
    [cost({ r: -1 }), /"r" must be a whole number/],
    [{ kdf: "pbkdf2", ...cost({ c: 2 ** 31, prf: "hmac-sha256" }) }, /"c" must be a whole number/],
  ]) {
    const file = { ...good, crypto: { ...good.crypto, ...change } };
    await assertRefused(t, keystoreEnv(t, file, "hunter2"), message);
  }
});

test("a remote signer's account is its only one, or the one that is named", async (t) => {
  const single = await startSigner(t, [keeper.key]);
  await assertSigns(t, { KEEPER_SIGNER_URL: single.url });
  single.answer = async (transaction, sign) => ({ raw: await sign(transaction), tx: {} });
  await assertSigns(t, { KEEPER_SIGNER_URL: single.url });

  const env = { KEEPER_SIGNER_URL: (await startSigner(t, [rival.key, keeper.key])).url };
  await assertSigns(t, { ...env, KEEPER_ADDRESS: keeper.address });
  const choices = new RegExp(`set KEEPER_ADDRESS .*${rival.address}, ${keeper.address}`);
  await assertRefused(t, env, choices);
  await assertRefused(t, { ...env, KEEPER_ADDRESS: accounts.team.address }, choices);
  await assertRefused(t, { KEEPER_SIGNER_URL: (await startSigner(t, [])).url }, /no account/);
});

test("a signer that refuses its host name is told which option to change", async (t) => {
  const { url } = await startSigner(t, [keeper.key], { hosts: ["localhost"] });
  const { status, stderr } = await driveEvm(t, [], { KEEPER_SIGNER_URL: url });
  assert.match(stderr, /add the name to Web3Signer's --http-host-allowlist/);
  assert.equal(status, EXIT.FAULT);
});

test("anvil serves as a remote signer too", async (t) => {
  const { url } = await startAnvil(t);
  await assertSigns(t, { KEEPER_SIGNER_URL: url, KEEPER_ADDRESS: keeper.address });
});

test("a signer that is down delays only the signing, if the account is named", async (t) => {
  const env = { KEEPER_SIGNER_URL: `http://127.0.0.1:${await freePort()}` };
  assert.equal((await driveEvm(t, [], env)).status, EXIT.FAULT);
  const { answers } = await driveEvm(t, TRANSACTIONS, { ...env, KEEPER_ADDRESS: keeper.address });
  assert.match(answers[0].error, /gave no answer/);
});

/** The other valid signature of the same hash by the same key, which nodes refuse. */
function mirrored(raw) {
  const CURVE_ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n;
  const { r, s, v, yParity, ...fields } = parseTransaction(raw);
  const flipped = { v: v + (yParity ? -1n : 1n), yParity: 1 - yParity };
  return serializeTransaction(fields, { r, s: toHex(CURVE_ORDER - BigInt(s)), ...flipped });
}

test("no lie of a remote signer is believed", async (t) => {
  const signer = await startSigner(t, [keeper.key]);
  const changing = (fields) => (transaction, sign) => sign({ ...transaction, ...fields });
  const editing = (edit) => async (transaction, sign) => edit(await sign(transaction));
  for (const [answer, message] of [
    [changing({ nonce: 8 }), /another transaction/],
    [changing({ chainId: 31338 }), /chain id is 31337/],
    [changing({ value: 1n }), /another transaction/],
    [changing({ to: keeper.address }), /another transaction/],
    [changing({ data: "0x322e9f05" }), /another transaction/],
    [changing({ gas: 90_001n }), /another transaction/],
    [(_, sign) => sign({ ...CALL, gasPrice: 10n ** 12n }), /another transaction/],
    [(transaction, sign) => sign(transaction, rival.key), /not validly signed by 0x70997970C5/],
    [editing(mirrored), /not validly signed/],
    [editing((raw) => `${raw}00`), /another transaction/],
    [editing((raw) => raw.slice(0, -2)), /another transaction/],
    [() => null, /no signed transaction/],
    [
      () => Promise.reject(new Error("locked\n\x1b[2J")),
      /refused eth_signTransaction: locked +\[2J/,
    ],
  ]) {
    signer.answer = answer;
    const { answers } = await driveEvm(t, TRANSACTIONS, { KEEPER_SIGNER_URL: signer.url });
    assert.equal(answers.length, TRANSACTIONS.length);
    for (const { error } of answers) assert.match(error, message);
  }
});
