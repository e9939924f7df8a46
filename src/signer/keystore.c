#include "signer/keystore.h"

#include <nettle/aes.h>
#include <nettle/ctr.h>
#include <nettle/nettle-meta.h>
#include <nettle/pbkdf2.h>
#include <sodium.h>
#include <string.h>
#include <utf8proc.h>

#include "base/json.h"

enum {
    DERIVED_BYTES = 32,          /* The cipher's key, then the MAC's. */
    SCRYPT_BLOCKS_MAX = 1 << 23, /* n * r, of 128 bytes each: 1 GiB, four times geth's. */
    SCRYPT_WORK_MAX = 1 << 24,   /* n * r * p: eight times geth's. */
    SCRYPT_FACTOR_MAX = 256,     /* r and p. */
    PBKDF2_ROUNDS_MAX = 10000000,
    NFKC_GROWTH_MAX = 18, /* The most code points that one decomposes into. */
};

struct keystore {
    struct bytes ciphertext, iv, mac, salt;
    uint32_t pbkdf2_rounds; /* 0 for scrypt. */
    uint32_t n, r, p;
};

/* In any letter case: ethers writes "Crypto". */
static const cJSON *member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItem(object, key) : NULL;
}

static bool member_is(const cJSON *object, const char *key, const char *expected) {
    const char *text = cJSON_GetStringValue(member(object, key));
    return text && strcasecmp(text, expected) == 0;
}

static bool read_hex(struct arena *arena, struct bytes *out, const cJSON *object, const char *key,
                     size_t size_min, size_t size_max, struct error *err) {
    const char *text = cJSON_GetStringValue(member(object, key));
    if (text && strncasecmp(text, "0x", 2) != 0) text = arena_printf(arena, "0x%s", text);
    return (hex_parse(arena, out, text) && out->size >= size_min && out->size <= size_max) ||
           failure(err, ERROR_USAGE, "its \"%s\" is missing or damaged", key);
}

static bool read_count(uint32_t *out, const cJSON *object, const char *key, uint32_t max,
                       struct error *err) {
    double value = cJSON_GetNumberValue(member(object, key));
    if (!(value >= 1 && value <= max && value == (uint32_t)value))
        return failure(err, ERROR_USAGE, "its \"%s\" must be a whole number from 1 to %u", key,
                       max);
    *out = (uint32_t)value;
    return true;
}

static bool read_cost(struct keystore *file, const cJSON *crypto, struct error *err) {
    const cJSON *cost = member(crypto, "kdfparams");
    if (member_is(crypto, "kdf", "pbkdf2") && member_is(cost, "prf", "hmac-sha256"))
        return read_count(&file->pbkdf2_rounds, cost, "c", PBKDF2_ROUNDS_MAX, err);
    if (!member_is(crypto, "kdf", "scrypt"))
        return failure(err, ERROR_USAGE, "its \"kdf\" must be scrypt, or pbkdf2 with hmac-sha256");
    if (!read_count(&file->n, cost, "n", SCRYPT_BLOCKS_MAX, err) ||
        !read_count(&file->r, cost, "r", SCRYPT_FACTOR_MAX, err) ||
        !read_count(&file->p, cost, "p", SCRYPT_FACTOR_MAX, err))
        return false;
    if (file->n < 2 || file->n & (file->n - 1))
        return failure(err, ERROR_USAGE, "its \"n\" must be a power of two");
    uint64_t blocks = (uint64_t)file->n * file->r;
    return (blocks <= SCRYPT_BLOCKS_MAX && blocks * file->p <= SCRYPT_WORK_MAX) ||
           failure(err, ERROR_USAGE,
                   "its scrypt cost is over the limit of 1 GiB and eight times geth's work; "
                   "encrypt the key again with the standard cost");
}

static bool read_owner(struct arena *arena, struct keystore_owner *owner, const cJSON *json,
                       struct error *err) {
    owner->stated = cJSON_IsString(member(json, "address"));
    struct bytes address;
    if (!owner->stated) return true;
    if (!read_hex(arena, &address, json, "address", ADDRESS_BYTES, ADDRESS_BYTES, err))
        return false;
    memcpy(owner->address.bytes, address.data, ADDRESS_BYTES);
    return true;
}

static bool read_keystore(struct arena *arena, struct keystore *file, const cJSON *json,
                          struct error *err) {
    const cJSON *crypto = member(json, "crypto");
    if (!crypto || cJSON_GetNumberValue(member(json, "version")) != 3)
        return failure(err, ERROR_USAGE, "expected a JSON keystore of version 3");
    if (!member_is(crypto, "cipher", "aes-128-ctr"))
        return failure(err, ERROR_USAGE, "its \"cipher\" must be aes-128-ctr");
    /* Early versions of geth dropped a key's leading zeros. */
    return read_hex(arena, &file->ciphertext, crypto, "ciphertext", WORD_BYTES / 2, WORD_BYTES,
                    err) &&
           read_hex(arena, &file->iv, member(crypto, "cipherparams"), "iv", AES_BLOCK_SIZE,
                    AES_BLOCK_SIZE, err) &&
           read_hex(arena, &file->mac, crypto, "mac", WORD_BYTES, WORD_BYTES, err) &&
           read_hex(arena, &file->salt, member(crypto, "kdfparams"), "salt", 0, SIZE_MAX, err) &&
           read_cost(file, crypto, err);
}

static bool derive(uint8_t out[DERIVED_BYTES], const struct keystore *file, struct bytes password,
                   struct error *err) {
    if (file->pbkdf2_rounds) {
        pbkdf2_hmac_sha256(password.size, password.data, file->pbkdf2_rounds, file->salt.size,
                           file->salt.data, DERIVED_BYTES, out);
        return true;
    }
    return crypto_pwhash_scryptsalsa208sha256_ll(password.data, password.size, file->salt.data,
                                                 file->salt.size, file->n, file->r, file->p, out,
                                                 DERIVED_BYTES) == 0 ||
           failure(err, ERROR_FAULT, "opening it takes %u MiB of memory, which the system refused",
                   file->n * file->r * 128 >> 20);
}

static bool decrypt(uint8_t key[WORD_BYTES], const struct keystore *file, struct bytes password,
                    struct error *err) {
    size_t size = file->ciphertext.size;
    uint8_t material[DERIVED_BYTES + WORD_BYTES]; /* Cipher key, MAC key, ciphertext. */
    if (!derive(material, file, password, err)) return false;
    memcpy(material + DERIVED_BYTES, file->ciphertext.data, size);
    struct hash mac = keccak256(
        (struct bytes){material + AES128_KEY_SIZE, DERIVED_BYTES - AES128_KEY_SIZE + size});
    if (sodium_memcmp(mac.bytes, file->mac.data, WORD_BYTES) != 0)
        return failure(err, ERROR_USAGE, "KEEPER_PASSWORD does not open it");
    struct aes128_ctx cipher;
    uint8_t counter[AES_BLOCK_SIZE];
    aes128_set_encrypt_key(&cipher, material);
    memcpy(counter, file->iv.data, sizeof counter);
    memset(key, 0, WORD_BYTES);
    ctr_crypt(&cipher, nettle_aes128.encrypt, AES_BLOCK_SIZE, counter, size,
              key + WORD_BYTES - size, file->ciphertext.data);
    return true;
}

/* geth and cast take a password's bytes as they are; ethers takes its NFKC form. */
static bool decrypt_normalised(struct arena *arena, uint8_t key[WORD_BYTES],
                               const struct keystore *file, struct bytes password,
                               struct error *err) {
    const utf8proc_option_t nfkc = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT;
    size_t room = NFKC_GROWTH_MAX * password.size + 1;
    int32_t *points = ARENA_NEW(arena, int32_t, room);
    ssize_t size =
        utf8proc_decompose(password.data, (ssize_t)password.size, points, (ssize_t)room - 1, nfkc);
    if (size >= 0) size = utf8proc_reencode(points, size, nfkc);
    struct bytes normalised = {(const uint8_t *)points, (size_t)size};
    bool ok =
        size >= 0 && !bytes_equal(normalised, password) && decrypt(key, file, normalised, err);
    sodium_memzero(points, room * sizeof *points);
    return ok;
}

bool keystore_decrypt(struct arena *arena, uint8_t key[WORD_BYTES], struct keystore_owner *owner,
                      const char *text, const char *password, struct error *err) {
    const cJSON *json = json_parse(arena, text, strlen(text));
    struct keystore file = {0};
    if (!read_keystore(arena, &file, json, err) || !read_owner(arena, owner, json, err))
        return false;
    struct bytes given = bytes_of_text(password ? password : "");
    if (decrypt(key, &file, given, err) || decrypt_normalised(arena, key, &file, given, err))
        return true;
    if (password || err->kind != ERROR_USAGE) return false;
    return failure(err, ERROR_USAGE, "it needs KEEPER_PASSWORD or KEEPER_PASSWORD_FILE");
}
