/* A copy of the leader's alerts in the store, from which its successor ends them. */
#pragma once

#include "monitor/alerts.h"
#include "store/state.h"

/* Inherits from the stored book unless it is `shared`, which is what this process stored last. Then
 * stores `book`, unless another leader has come in between. It holds no lock between statements, so
 * a leader that freezes here delays no other. */
MUST_USE bool alert_rows_share(const struct state *state, struct arena *arena,
                               struct alert_book *book, struct buffer *shared, struct error *err);
