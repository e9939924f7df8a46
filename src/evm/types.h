/* Hashes, addresses and logs. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/wei.h"

enum { WORD_BYTES = 32, ADDRESS_BYTES = 20, SELECTOR_BYTES = 4, LOG_TOPICS_MAX = 4 };

struct hash {
    uint8_t bytes[WORD_BYTES];
};

struct address {
    uint8_t bytes[ADDRESS_BYTES];
};

struct evm_call {
    struct address to;
    struct bytes data;
    wei value;
};

struct evm_log {
    struct address address;
    struct hash topics[LOG_TOPICS_MAX];
    size_t topic_count;
    struct bytes data;
    int64_t block_number;
    int64_t block_timestamp; /* 0 if the node gave none. */
    struct hash block_hash;
    struct hash tx_hash;
    int64_t tx_index;
    int64_t log_index;
    bool removed;
};

/* What to ask a node for: any of the topics at any of the addresses. */
struct log_filter {
    const struct address *addresses;
    size_t address_count;
    const struct hash *topics;
    size_t topic_count;
};

struct hash keccak256(struct bytes data);

bool hash_equal(const struct hash *a, const struct hash *b);
bool hash_is_zero(const struct hash *hash);
char *hash_text(struct arena *arena, const struct hash *hash);
MUST_USE bool hash_parse(struct hash *out, const char *text);

bool address_equal(const struct address *a, const struct address *b);
bool address_is_zero(const struct address *address);
/* With the EIP-55 checksum. */
void address_append(struct buffer *out, const struct address *address);
char *address_text(struct arena *arena, const struct address *address);
/* For what users write: mixed case must be a right checksum. */
MUST_USE bool address_parse(struct address *out, const char *text, struct error *err);
