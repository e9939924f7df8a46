#include "base/digest.h"

#include <endian.h>
#include <nettle/hmac.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <string.h>
#include <unistd.h>

/* Before Nettle 4, a digest function also took the length to write. */
#if NETTLE_VERSION_MAJOR < 4
#define INTO(digest) sizeof(digest).bytes, (digest).bytes
#else
#define INTO(digest) (digest).bytes
#endif

struct sha1 digest_sha1(struct bytes data) {
    struct sha1_ctx context;
    struct sha1 digest;
    sha1_init(&context);
    sha1_update(&context, data.size, data.data);
    sha1_digest(&context, INTO(digest));
    return digest;
}

struct sha256 digest_sha256(struct bytes data) {
    struct sha256_ctx context;
    struct sha256 digest;
    sha256_init(&context);
    sha256_update(&context, data.size, data.data);
    sha256_digest(&context, INTO(digest));
    return digest;
}

struct sha1 digest_hmac_sha1(struct bytes key, struct bytes data) {
    struct hmac_sha1_ctx context;
    struct sha1 digest;
    hmac_sha1_set_key(&context, key.size, key.data);
    hmac_sha1_update(&context, data.size, data.data);
    hmac_sha1_digest(&context, INTO(digest));
    return digest;
}

struct sha256 digest_hmac_sha256(struct bytes key, struct bytes data) {
    struct hmac_sha256_ctx context;
    struct sha256 digest;
    hmac_sha256_set_key(&context, key.size, key.data);
    hmac_sha256_update(&context, data.size, data.data);
    hmac_sha256_digest(&context, INTO(digest));
    return digest;
}

int64_t number_from_text(const char *text) {
    struct sha256 digest = digest_sha256(bytes_of_text(text));
    uint64_t number;
    memcpy(&number, digest.bytes, sizeof number);
    return (int64_t)(be64toh(number) >> 1 | 1);
}

int64_t number_at_random(void) {
    uint64_t number;
    INVARIANT(getentropy(&number, sizeof number) == 0);
    return (int64_t)(number >> 1 | 1);
}
