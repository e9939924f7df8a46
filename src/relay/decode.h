/* Which logs the relay asks for, and how a range of them becomes posts that are ready to store.
 * These are the parts of its consumer that touch no store. */
#pragma once

#include "deployment/deployment.h"
#include "outbox/post.h"
#include "scan/range.h"

struct found_post {
    struct post post; /* Its seq and first_seq are set as it is stored. */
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

/* What a range is decoded into. */
struct post_batch {
    int64_t last_block;
    struct found_post *posts;
    size_t post_count;
    struct undecodable *undecodables;
    size_t undecodable_count;
};

struct post_decoder {
    const struct deployment *deployment;
    bool with_payload;
    /* Set by decode_filter. A replaced contract may have spoken between the cursor and its
     * replacement, and its logs are read as the former identity would. */
    struct log_filter present;
    struct identity former;
};

/* As in struct consumer, with a struct post_decoder. */
struct log_filter decode_filter(void *decoder, struct arena *arena, bool only_children);
bool decode_posts(const void *decoder, struct decoding *decoding, struct error *err);
bool decode_children(const void *decoder, struct decoding *decoding, size_t first,
                     struct error *err);
bool decode_is_factory(const void *decoder, const struct child *child);
