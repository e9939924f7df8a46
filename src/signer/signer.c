#include "signer/signer.h"

#include <errno.h>
#include <inttypes.h>
#include <secp256k1_recovery.h>
#include <sodium.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/parallel.h"
#include "signer/keystore.h"
#include "signer/kms.h"
#include "signer/web3signer.h"

enum {
    KEYSTORE_BYTES_MAX = 64 << 10,
    PUBLIC_KEY_BYTES = 1 + 2 * WORD_BYTES,
    USED_STACK_BYTES_MAX = 32 << 10, /* Wiped after each use of the key. */
    SIGNATURES_WORTH_A_THREAD = 16,
};

static const char WHITE_SPACE[] = " \t\r\n";

struct signer {
    struct arena arena;
    struct address address;
    secp256k1_context *context;
    uint8_t *key; /* In guarded memory; NULL for a remote signer. */
    struct remote_signer remote;
    struct kms kms;
};

static struct signer *create(void) {
    INVARIANT(sodium_init() >= 0);
    struct arena arena = {0};
    struct signer *signer = ARENA_NEW(&arena, struct signer, 1);
    signer->arena = arena;
    signer->context = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
    uint8_t seed[WORD_BYTES];
    randombytes_buf(seed, sizeof seed);
    INVARIANT(secp256k1_context_randomize(signer->context, seed));
    return signer;
}

void signer_close(struct signer *signer) {
    if (!signer) return;
    if (signer->remote.http) signer->remote.http->destroy(signer->remote.http);
    kms_close(&signer->kms);
    sodium_free(signer->key);
    secp256k1_context_destroy(signer->context);
    struct arena arena = signer->arena;
    arena_free(&arena);
}

static uint8_t *make_key_room(struct signer *signer) {
    signer->key = sodium_malloc(WORD_BYTES);
    INVARIANT(signer->key && "out of memory");
    if (sodium_mlock(signer->key, WORD_BYTES) != 0)
        log_warning("cannot lock the key's memory, so it may be swapped out; raise `ulimit -l`");
    return signer->key;
}

static struct address address_of(const struct signer *signer, const secp256k1_pubkey *public_key) {
    uint8_t point[PUBLIC_KEY_BYTES];
    size_t size = sizeof point;
    secp256k1_ec_pubkey_serialize(signer->context, point, &size, public_key,
                                  SECP256K1_EC_UNCOMPRESSED);
    struct hash hash = keccak256((struct bytes){point + 1, size - 1});
    struct address address;
    memcpy(address.bytes, hash.bytes + WORD_BYTES - ADDRESS_BYTES, ADDRESS_BYTES);
    return address;
}

static bool adopt_key(struct signer *signer, struct error *err) {
    secp256k1_pubkey public_key;
    if (!secp256k1_ec_pubkey_create(signer->context, &public_key, signer->key))
        return failure(err, ERROR_USAGE, "the key is zero, or too large for secp256k1");
    signer->address = address_of(signer, &public_key);
    sodium_mprotect_readonly(signer->key);
    return true;
}

static bool open_raw_key(struct signer *signer, const char *text, struct error *err) {
    text += strspn(text, WHITE_SPACE);
    if (strncasecmp(text, "0x", 2) == 0) text += 2;
    size_t digits = strcspn(text, WHITE_SPACE);
    const char *rest = text + digits + strspn(text + digits, WHITE_SPACE);
    if (*rest || digits != 2 * WORD_BYTES ||
        sodium_hex2bin(make_key_room(signer), WORD_BYTES, text, digits, NULL, NULL, NULL) != 0)
        return failure(err, ERROR_USAGE,
                       "KEEPER_PRIVATE_KEY must be 64 hex digits, with or without 0x");
    return adopt_key(signer, err) || failure_in(err, "%s", "KEEPER_PRIVATE_KEY");
}

static bool open_keystore(struct signer *signer, const char *path, const char *password,
                          struct error *err) {
    /* Only a path that exists is quoted: this one may be a key, set under the wrong name. */
    if (access(path, F_OK) != 0)
        return failure(err, ERROR_USAGE, "KEEPER_KEYSTORE must be the path of a file: %s",
                       strerror(errno));
    char *text;
    struct keystore_owner owner;
    if (!file_read_text(&signer->arena, &text, path, KEYSTORE_BYTES_MAX, err)) return false;
    if (!keystore_decrypt(&signer->arena, make_key_room(signer), &owner, text, password, err) ||
        !adopt_key(signer, err))
        return failure_in(err, "keystore %s", path);
    return !owner.stated || address_equal(&owner.address, &signer->address) ||
           failure(err, ERROR_USAGE, "keystore %s is damaged: its key is not that of %s", path,
                   address_text(&signer->arena, &owner.address));
}

/* A service may still be starting, and an open transaction can be tracked without it. */
static bool go_on_without(struct signer *signer, const struct address *wanted,
                          const struct error *err) {
    if (!wanted || err->kind != ERROR_FAULT) return false;
    log_warning("%s", err->message);
    signer->address = *wanted;
    return true;
}

static bool open_remote(struct signer *signer, const char *url, const char *ca_file,
                        const struct address *wanted, struct error *err) {
    if (!url_check(url, "KEEPER_SIGNER_URL", "http, https", err)) return false;
    signer->remote =
        (struct remote_signer){http_create(NULL, ca_file), arena_strdup(&signer->arena, url)};
    return remote_signer_account(&signer->remote, &signer->arena, &signer->address, wanted, err) ||
           go_on_without(signer, wanted, err);
}

static bool open_kms(struct signer *signer, struct settings *settings, const char *key,
                     const struct address *wanted, struct error *err) {
    struct bytes point;
    secp256k1_pubkey public_key;
    if (!kms_open(&signer->kms, &signer->arena, settings, key, err)) return false;
    if (!kms_public_key(&signer->kms, &signer->arena, &point, err))
        return go_on_without(signer, wanted, err);
    if (!secp256k1_ec_pubkey_parse(signer->context, &public_key, point.data, point.size))
        return failure(err, ERROR_FAULT, "AWS KMS gave a public key that is not on secp256k1");
    signer->address = address_of(signer, &public_key);
    return true;
}

static bool open_from_settings(struct signer **out, struct settings *settings, struct error *err) {
    const char *key, *keystore, *password, *url, *kms_key, *address;
    if (!settings_text(settings, &key, "KEEPER_PRIVATE_KEY", err) ||
        !settings_text(settings, &keystore, "KEEPER_KEYSTORE", err) ||
        !settings_text(settings, &password, "KEEPER_PASSWORD", err) ||
        !settings_text(settings, &url, "KEEPER_SIGNER_URL", err) ||
        !settings_text(settings, &kms_key, "KEEPER_KMS_KEY", err) ||
        !settings_text(settings, &address, "KEEPER_ADDRESS", err))
        return false;
    if (!key && !keystore && !url && !kms_key) return true;
    if (!!key + !!keystore + !!url + !!kms_key > 1)
        return failure(err, ERROR_USAGE,
                       "set only one of KEEPER_PRIVATE_KEY, KEEPER_KEYSTORE, KEEPER_SIGNER_URL and "
                       "KEEPER_KMS_KEY");
    struct address wanted;
    if (address && !address_parse(&wanted, address, err))
        return failure_in(err, "%s", "KEEPER_ADDRESS");

    struct signer *signer = *out = create();
    if (url) return open_remote(signer, url, http_ca_file(settings), address ? &wanted : NULL, err);
    bool opened = key        ? open_raw_key(signer, key, err)
                  : keystore ? open_keystore(signer, keystore, password, err)
                             : open_kms(signer, settings, kms_key, address ? &wanted : NULL, err);
    if (!opened) return false;
    return !address || address_equal(&wanted, &signer->address) ||
           failure(err, ERROR_USAGE, "KEEPER_ADDRESS is %s, but the key is that of %s", address,
                   address_text(&signer->arena, &signer->address));
}

bool signer_open(struct signer **out, struct settings *settings, struct error *err) {
    *out = NULL;
    bool ok = open_from_settings(out, settings, err);
    settings_wipe_keys(settings);
    sodium_stackzero(USED_STACK_BYTES_MAX);
    if (ok) return true;
    signer_close(*out);
    *out = NULL;
    return false;
}

const char *signer_settings(const struct signer *signer) {
#define WALLET_SETTINGS "KEEPER_KEYSTORE, KEEPER_SIGNER_URL, KEEPER_KMS_KEY, KEEPER_ADDRESS"
    return signer && signer->kms.http ? WALLET_SETTINGS ", " KMS_SETTINGS : WALLET_SETTINGS;
}

bool signer_tidy(struct signer *signer, struct error *err) {
    if (!signer || !signer->kms.http || aws_login_renew(&signer->kms.login, err)) return true;
    err->kind = ERROR_FAULT;
    return false;
}

bool signer_key_differs(const struct address *wallet, struct settings *settings) {
    const char *key;
    struct error err;
    if (!settings_text(settings, &key, "KEEPER_PRIVATE_KEY", &err) || !key) return false;
    struct signer *other = create();
    bool is_same = open_raw_key(other, key, &err) && address_equal(&other->address, wallet);
    signer_close(other);
    sodium_stackzero(USED_STACK_BYTES_MAX);
    return !is_same;
}

const struct address *signer_address(const struct signer *signer) {
    return &signer->address;
}

static struct tx_signature sign_hash(const struct signer *signer, const struct hash *hash) {
    secp256k1_ecdsa_recoverable_signature made;
    INVARIANT(secp256k1_ecdsa_sign_recoverable(signer->context, &made, hash->bytes, signer->key,
                                               NULL, NULL));
    sodium_stackzero(USED_STACK_BYTES_MAX);
    uint8_t compact[2 * WORD_BYTES];
    int parity;
    secp256k1_ecdsa_recoverable_signature_serialize_compact(signer->context, compact, &parity,
                                                            &made);
    struct tx_signature signature = {.y_parity = (uint8_t)parity};
    memcpy(signature.r, compact, WORD_BYTES);
    memcpy(signature.s, compact + WORD_BYTES, WORD_BYTES);
    return signature;
}

/* False also for the mirror image of a signature, which nodes refuse (EIP-2). */
static bool recover(const struct signer *signer, struct address *out, const struct hash *hash,
                    const struct tx_signature *signature) {
    uint8_t compact[2 * WORD_BYTES];
    memcpy(compact, signature->r, WORD_BYTES);
    memcpy(compact + WORD_BYTES, signature->s, WORD_BYTES);
    const secp256k1_context *context = signer->context;
    secp256k1_ecdsa_recoverable_signature parsed;
    secp256k1_ecdsa_signature plain;
    secp256k1_pubkey public_key;
    if (!secp256k1_ecdsa_recoverable_signature_parse_compact(context, &parsed, compact,
                                                             signature->y_parity) ||
        !secp256k1_ecdsa_recoverable_signature_convert(context, &plain, &parsed) ||
        secp256k1_ecdsa_signature_normalize(context, NULL, &plain) ||
        !secp256k1_ecdsa_recover(context, &public_key, &parsed, hash->bytes))
        return false;
    *out = address_of(signer, &public_key);
    return true;
}

static bool is_own(const struct signer *signer, const struct hash *hash,
                   const struct tx_signature *signature) {
    struct address sender;
    return recover(signer, &sender, hash, signature) && address_equal(&sender, &signer->address);
}

static bool refuse_answer(const struct signer *signer, struct arena *arena, struct error *err) {
    return failure(err, ERROR_FAULT,
                   "the signer's answer is not validly signed by %s, so it was not sent",
                   address_text(arena, &signer->address));
}

/* What the threads share that sign with a local key. */
struct signing {
    const struct signer *signer;
    const struct hash *hashes;
    struct tx_signature *signatures;
    size_t count;
    atomic_size_t next;
};

static void *sign_next_hashes(void *context) {
    struct signing *it = context;
    for (size_t i; (i = it->next++) < it->count;)
        it->signatures[i] = sign_hash(it->signer, &it->hashes[i]);
    return NULL;
}

static void sign_with_key(const struct signer *signer, struct arena *arena, struct bytes *out,
                          const struct tx *txs, const struct hash *hashes, size_t count) {
    struct signing signing = {signer, hashes, ARENA_NEW(arena, struct tx_signature, count), count,
                              0};
    parallel_share(sign_next_hashes, &signing, count / SIGNATURES_WORTH_A_THREAD);
    for (size_t i = 0; i < count; i++)
        out[i] = tx_encode_signed(arena, &txs[i], &signing.signatures[i]);
}

static bool sign_remotely(struct signer *signer, struct arena *arena, struct bytes *out,
                          const struct tx *tx, const struct hash *hash, struct error *err) {
    struct tx_signature signature;
    if (!remote_signer_sign(&signer->remote, arena, out, &signer->address, tx, err)) return false;
    if (!tx_read_signature(arena, &signature, tx, *out))
        return failure(err, ERROR_FAULT,
                       "the signer answered with another transaction than was asked for, so it "
                       "was not sent; check that the signer's chain id is %" PRId64,
                       tx->chain_id);
    return is_own(signer, hash, &signature) || refuse_answer(signer, arena, err);
}

/* KMS gives either of a signature's two mirror images, and no parity. */
static bool read_der(const struct signer *signer, struct tx_signature *out, struct bytes der,
                     const struct hash *hash) {
    secp256k1_ecdsa_signature parsed;
    uint8_t compact[2 * WORD_BYTES];
    if (!secp256k1_ecdsa_signature_parse_der(signer->context, &parsed, der.data, der.size))
        return false;
    secp256k1_ecdsa_signature_normalize(signer->context, &parsed, &parsed);
    secp256k1_ecdsa_signature_serialize_compact(signer->context, compact, &parsed);
    memcpy(out->r, compact, WORD_BYTES);
    memcpy(out->s, compact + WORD_BYTES, WORD_BYTES);
    for (out->y_parity = 0; out->y_parity <= 1; out->y_parity++)
        if (is_own(signer, hash, out)) return true;
    return false;
}

static bool sign_with_kms(struct signer *signer, struct arena *arena, struct bytes *out,
                          const struct tx *txs, const struct hash *hashes, size_t count,
                          struct error *err) {
    struct bytes *ders = ARENA_NEW(arena, struct bytes, count);
    if (!kms_sign(&signer->kms, arena, ders, hashes, count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct tx_signature signature;
        if (!read_der(signer, &signature, ders[i], &hashes[i]))
            return refuse_answer(signer, arena, err);
        out[i] = tx_encode_signed(arena, &txs[i], &signature);
    }
    return true;
}

bool signer_sign(struct signer *signer, struct arena *arena, struct bytes *out,
                 const struct tx *txs, size_t count, struct error *err) {
    struct hash *hashes = ARENA_NEW(arena, struct hash, count);
    for (size_t i = 0; i < count; i++) hashes[i] = keccak256(tx_encode_unsigned(arena, &txs[i]));
    if (signer->kms.http) return sign_with_kms(signer, arena, out, txs, hashes, count, err);
    if (signer->key) {
        sign_with_key(signer, arena, out, txs, hashes, count);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        if (!sign_remotely(signer, arena, &out[i], &txs[i], &hashes[i], err)) return false;
    return true;
}
