/* Reads one range of blocks into posts that are ready to store. Any thread may do it. */
#pragma once

#include "outbox/post.h"
#include "relay/children.h"
#include "relay/fetch.h"
#include "relay/lookback.h"

/* What a scan looks for. It stays as it is while ranges are being read. */
struct reading {
    const struct profile *profile;
    const struct identity *identity;
    /* If an announced contract was replaced since the cursor: the identity before, else NULL. */
    const struct identity *former;
    struct log_filter retired; /* The addresses that only `former` announces. */
    struct log_filter filter;  /* All addresses, sorted, the known children's included. */
    const struct children *children;
    struct header head;     /* The newest block that counts as final. */
    struct header viewed;   /* Where views are read. */
    int64_t read_before;    /* The cursor: the blocks up to here are being read again. */
    int64_t announced_from; /* Earlier blocks are searched for children alone. */
    int64_t tip;            /* The head, or a block whose logs are known to be there. */
    bool head_is_finalized;
    bool only_children; /* Only creations are asked for, and nothing is worded. */
    bool with_payload;
};

bool reading_hears(const struct reading *reading, const struct child *child);

struct found_post {
    struct post post; /* Its seq and first_seq are set as it is stored. */
    struct hash block_hash;
    int64_t block_time;
    int64_t fingerprint;
    const char *plot_name; /* NULL for none. */
    const char *plot_value;
};

struct undecodable {
    const char *key;
    int64_t block;
    const char *reason;
};

struct range {
    struct arena arena; /* Holds all below. */
    int64_t from;
    int64_t to;
    struct hash parent;  /* Of its first block that is new. */
    struct hash hash;    /* Of its last block. */
    struct stretch logs; /* The blocks of its first and last log; -1 without any. */
    int64_t settled;     /* The cursor's settled_block, once it is stored. */
    struct found_post *posts;
    size_t post_count;
    struct undecodable *undecodables;
    size_t undecodable_count;
    struct children children; /* Those created in it. */
};

/* Fills in a range that has only its bounds. Temporaries go to the fetch's arena. */
MUST_USE bool range_read(struct fetch *fetch, struct range *range, const struct reading *reading,
                         struct error *err);
