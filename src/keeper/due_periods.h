/* What a replay makes of the verdicts of one block after another. Its calls were never sent, so a
 * job stays due until something else did the work. Such a period counts as one call, at the price
 * of its first block within the limits. No I/O. */
#pragma once

#include "keeper/jobs.h"

struct period_totals {
    int64_t calls;
    wei cost;
    wei value;
    wei bounty;
    int64_t held_back; /* Periods that began so, or turned so before their call. */
    int64_t failing;
};

struct period_news {
    const struct action *action;
    const char *job;
    const struct verdict *verdict; /* NULL where a period has ended. */
    int64_t since_block;
};

/* Set the profile and the totals, and zero the rest. */
struct due_periods {
    const struct profile *profile;
    struct period_totals *totals; /* One for each action. */

    struct period_news *news; /* Of the last block. */
    size_t news_count;
    struct period_list {
        struct arena arena;
        struct map by_name;
        struct due_period *items;
        size_t count;
    } lists[2];
    size_t newer;
};

void due_periods_advance(struct due_periods *periods, const struct verdict *verdicts, size_t count,
                         int64_t block);
/* Whether the verdict is a call after which its job waits for its next time. */
bool period_ends_by_call(const struct verdict *verdict);
void due_periods_close(struct due_periods *periods);
