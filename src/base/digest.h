/* SHA-1, SHA-256 and their HMACs, each in one call. */
#pragma once

#include "base/bytes.h"

struct sha1 {
    uint8_t bytes[20];
};

struct sha256 {
    uint8_t bytes[32];
};

struct sha1 digest_sha1(struct bytes data);
struct sha256 digest_sha256(struct bytes data);
struct sha1 digest_hmac_sha1(struct bytes key, struct bytes data);
struct sha256 digest_hmac_sha256(struct bytes key, struct bytes data);

/* Positive numbers of 63 bits. */
int64_t number_from_text(const char *text);
int64_t number_at_random(void);
