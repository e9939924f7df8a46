/* What a relay has stored of the chain, and the commits that move it on. */
#pragma once

#include "relay/cursor.h"
#include "relay/orphans.h"
#include "relay/range.h"

enum {
    /* A reorg is traced back over at least this many blocks. */
    REORG_DEPTH_BLOCKS = 4096,
    UNDECODABLE_ROWS_MAX = 1000,
};

struct ledger {
    struct state *state;
    /* False until ledger_load, and again once memory may differ from the store. */
    bool loaded;
    bool chain_changed; /* Why a commit failed. */
    struct cursor cursor;
    struct orphans orphans;
    struct children children;
    struct arena arena; /* Holds the above until the next load. */
    struct arena scratch;
};

MUST_USE bool ledger_load(struct ledger *ledger, bool with_children, struct error *err);
void ledger_free(struct ledger *ledger);

/* Commits the cursor as it stands, with children that no log announces. */
MUST_USE bool ledger_save(struct ledger *ledger, const struct children *children,
                          enum durability durability, struct error *err);
/* Commits the posts, keys and children of the next ranges together with the cursor, and numbers the
 * posts. A fault if a range does not continue the chain that was read before it. */
MUST_USE bool ledger_commit(struct ledger *ledger, struct range *const *ranges, size_t count,
                            const struct reading *reading, struct error *err);
