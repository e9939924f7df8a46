/* Whether a publishing relay's store still knows of every post that was sent. The evidence is a
 * mark that grows with each send and is also kept in memory and in a mark file, and the store's
 * origin, which a copy or a promoted replica does not share. All but lineage_follow run
 * inside the caller's transaction. */
#pragma once

#include "store/state.h"

struct origin {
    const char *stamp;
    int64_t timeline; /* 0 if unknown. */
    bool synchronous; /* Commits wait for a replica. */
    bool was_replica; /* Since its start, the server has streamed from another. Not recorded. */
};

/* *doubt says why the store may have gone back in time, or is NULL. */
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
