/* Whether a publishing relay's store still knows of every post that was sent. The evidence is a
 * mark that grows with each send and is also kept in memory and in a mark file, and the store's
 * origin, which a copy or a promoted replica does not share. All but lineage_judge and
 * lineage_follow run inside the caller's transaction. */
#pragma once

#include "store/state.h"

struct origin {
    const char *stamp;
    int64_t timeline; /* 0 if unknown. */
    bool synchronous; /* Commits wait for a replica. */
};

struct lineage_facts {
    int64_t mark;      /* In the store. */
    int64_t seen_mark; /* The highest that this process or its mark file knows. */
    bool has_origin;   /* False before the relay's first start. */
    struct origin recorded, found;
    bool was_replica; /* Since its start, the server has streamed from another. */
    bool led_last;    /* This process led, and has seen no other lead since. */
};

/* Why the store may have gone back in time, or NULL. */
const char *lineage_judge(const struct lineage_facts *facts);

/* The same, from the store and its surroundings. */
MUST_USE bool lineage_examine(const struct state *state, const char **doubt, struct error *err);
/* Makes the store as it is now the one that counts. After a doubt, `anew` puts its mark beyond
 * that of any mark file, on this machine or another. */
MUST_USE bool lineage_adopt(const struct state *state, bool anew, struct error *err);
/* For the leader, in the durable transaction that precedes a send. It loses the lead if the store
 * has gone back, or another instance has found so. */
MUST_USE bool lineage_note_send(struct state *state, struct error *err);
/* For a standby: remembers the mark, and tells whether it has been higher. */
MUST_USE bool lineage_follow(const struct state *state, bool *went_back, struct error *err);
/* For a move to PostgreSQL, in a transaction of each store: the copy is doubted only if the
 * original is. */
MUST_USE bool lineage_hand_over(struct store *from, struct store *to, struct error *err);

#define HALT_RESTORED "restored"

/* For a backup, which is doubted wherever it is put. */
#define LINEAGE_DISOWN_SQL                                                                         \
    "INSERT OR REPLACE INTO origin SELECT state_id, 'backup', 0, 0 FROM state "                    \
    "WHERE service = 'relay' AND live = 1"
