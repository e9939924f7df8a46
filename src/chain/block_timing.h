/* What is certain of the next block. It is shown the heads, learns from them and from the
 * table of chains how this chain's time moves, and gives the earliest time at which a call that is
 * sent now can land. Where in doubt it gives the head's own time: late is allowed, early is not. It
 * does no I/O and reads no clock. */
#pragma once

#include "chain/chains.h"
#include "chain/reader.h"

enum {
    TIMING_REGULAR_BLOCKS = 16, /* The evidence that an unknown chain keeps to slots. */
    TIMING_BUSY_BLOCKS = 256,   /* After this many without a pause, silence is an outage. */
};

/* Blocks in a row whose times are whole slots apart. */
struct regular_run {
    int64_t slot_s; /* 0 if the last gap was no slot. */
    int64_t blocks;
    int64_t long_gaps;
    bool has_empty_block;
    bool has_used_block;
};

/* Fill in the chain, and leave the rest zeroed. All its stamps are by the steady clock. */
struct block_timing {
    const struct chain *chain;
    int64_t first_time; /* Of block 1; 0 unless the caller has filled it in. */
    bool lacks_history; /* The caller could not fetch the older blocks, so no clock is trusted. */

    int64_t heads;
    struct header head;
    int64_t arrived_ms;
    bool saw_it_arrive; /* Else the head may be of any age. */

    struct regular_run run;
    int64_t table_blocks; /* In a row, that fit the table. */
    bool table_is_contradicted;
    bool was_wrong;      /* A block has come sooner than it was expected. */
    int64_t busy_blocks; /* Since the last pause, and the time that they took. */
    int64_t busy_seconds;
    int64_t usual_gap_ms;
    int64_t last_empty_block;
    int64_t fee_blocks; /* In a row, whose base fee followed Ethereum's formula. */

    /* What the last look at the clocks has shown. */
    int64_t looked_ms;
    int64_t time; /* No call that is sent now lands sooner; 0 if nothing is known. */
    int64_t time_ms;
    bool time_moves;
    bool pending_agrees;
};

/* An older block, from before the start. Show those first, oldest first. */
void block_timing_recall(struct block_timing *timing, const struct header *block);
void block_timing_note_head(struct block_timing *timing, const struct header *head, int64_t now_ms);

/* The clocks, when no head has come. */
struct clock_readings {
    int64_t now_ms; /* Steady. */
    int64_t wall_ms;
    int64_t server_ms;    /* The wall clock of the node's HTTP server; 0 if unknown. */
    int64_t pending_time; /* Of the node's pending block; 0 if it has none beyond the head. */
};

/* Whether a look at the clocks is of use now, and needs the node's pending block. */
bool block_timing_wants_pending(const struct block_timing *timing, int64_t now_ms);
void block_timing_look(struct block_timing *timing, const struct clock_readings *readings);

struct next_block block_timing_next(const struct block_timing *timing, int64_t now_ms);
/* When to look at the clocks if no head comes first; INT64_MAX for never. `due_time` is when a job
 * is known to fall due, or 0. Others may too, so looks are at most `gap_ms_max` apart. */
int64_t block_timing_wake_ms(const struct block_timing *timing, int64_t due_time,
                             int64_t gap_ms_max);
/* Whether the silence is that of a chain which makes blocks only on demand, and not an outage or a
 * frozen node, as far as the last look can tell. */
bool block_timing_is_quiet(const struct block_timing *timing);
/* Whether blocks come faster than a pass and a call can cross the network. */
bool block_timing_is_fast(const struct block_timing *timing);
/* Whether the chain makes blocks unasked, so that an old head means that something is wrong. */
bool block_timing_is_steady(const struct block_timing *timing);
