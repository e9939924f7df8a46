#include "base/digest.h"

#include <nettle/hmac.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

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
