/* The two calls to AWS KMS: GetPublicKey and Sign. Their answers are not yet verified. */
#pragma once

#include "evm/types.h"
#include "net/http.h"
#include "signer/aws_login.h"

#define KMS_SETTINGS                                                                               \
    "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_PROFILE, AWS_CONFIG_FILE, "  \
    "AWS_SHARED_CREDENTIALS_FILE, AWS_REGION, AWS_DEFAULT_REGION, AWS_ENDPOINT_URL_KMS, "          \
    "AWS_ENDPOINT_URL"

struct kms {
    struct http *http; /* NULL unless it is open. */
    const char *key;
    const char *region;
    const char *url;
    struct aws_login login;
};

/* Asks nothing yet. What lasts is copied into the arena. */
MUST_USE bool kms_open(struct kms *out, struct arena *arena, struct settings *settings,
                       const char *key, struct error *err);
void kms_close(struct kms *kms);

/* As an uncompressed point. A key that cannot be a wallet's is a usage error. */
MUST_USE bool kms_public_key(struct kms *kms, struct arena *arena, struct bytes *out,
                             struct error *err);
/* A signature in DER for each hash. Many requests go out at once. */
MUST_USE bool kms_sign(struct kms *kms, struct arena *arena, struct bytes *out,
                       const struct hash *hashes, size_t count, struct error *err);
