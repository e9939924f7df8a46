/* What a replay makes of the verdicts of one block after another. Its calls were never sent, so a
 * job stays due until something else did the work. Such a spell counts as one call, at the price of
 * its first block within the limits. No I/O. */
#pragma once

#include "keeper/jobs.h"

struct spell_totals {
    int64_t calls;
    wei cost;
    wei value;
    wei bounty;
    int64_t held_back; /* Spells that began so, or turned so before their call. */
    int64_t failing;
};

struct spell_news {
    const struct action *action;
    const char *job;
    const struct verdict *verdict; /* NULL where a spell has ended. */
    int64_t since_block;
};

/* Set the profile and the totals, and zero the rest. */
struct spells {
    const struct profile *profile;
    struct spell_totals *totals; /* One for each action. */

    struct spell_news *news; /* Of the last block. */
    size_t news_count;
    struct spell_list {
        struct arena arena;
        struct map by_name;
        struct spell *items;
        size_t count;
    } lists[2];
    size_t newer;
};

void spells_advance(struct spells *spells, const struct verdict *verdicts, size_t count,
                    int64_t block);
/* Whether the verdict is a call after which its job waits for its next time. */
bool spell_ends_by_call(const struct verdict *verdict);
void spells_close(struct spells *spells);
