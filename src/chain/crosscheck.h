/* Inside src/chain: checks bulk answers against single ones. In a bulk call the sender has code,
 * and a call has less gas, which a contract can notice. So now and then one call of each family is
 * also asked alone, as is one for each kind of refusal, at each of a few contracts. If the two
 * differ, the family leaves the bulk. */
#pragma once

#include "chain/parcel.h"

struct crosscheck {
    struct question alone;
    const struct question *shared;
    struct check_record *check_record;
};

struct crosschecks {
    struct arena *arena;
    int64_t now_ms;
    size_t turn; /* Which of a family's calls is chosen. */
    struct crosscheck **items;
    size_t count;
    size_t judged;
};

/* Gives whether it is the target's turn to be checked. It then counts as checked. */
bool check_record_add(struct check_record *check_record, const struct address *target,
                      int64_t now_ms);

/* Adds to `out` a copy of each of the questions that should be asked alone as well: of views that
 * are about to travel in bulk, and of refusals that have come from there. */
void crosschecks_choose(struct crosschecks *crosschecks, struct questions *out,
                        struct questions questions);
/* Once those are answered: marks each family that was misled, and gives whether there was any. */
bool crosschecks_judge(struct crosschecks *crosschecks);
