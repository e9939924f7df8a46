/* Finds out whether a cursor's block is still on the node's chain, and if not, where they part. */
#pragma once

#include "scan/cursor.h"

enum cursor_check { CURSOR_UNCHECKED, CURSOR_ON_CHAIN, CURSOR_REPLACED };

/* *found is the hash that the node has at the cursor's height. A head at or just after the cursor
 * costs no call. */
enum cursor_check reorg_check(const struct cursor *cursor, struct rpc *rpc, struct hash *found,
                              const struct header *head, struct error *err);

/* For a cursor that is off the chain: the newest checkpoint that is still on it, else the oldest
 * without its hash. */
MUST_USE bool reorg_find_fork(const struct cursor *cursor, struct rpc *rpc, struct checkpoint *out,
                              struct error *err);

enum reorg_kind { REORG_ORDINARY, REORG_OF_FINALIZED_BLOCK, REORG_TOO_DEEP };

enum reorg_kind reorg_judge(const struct cursor *cursor, const struct checkpoint *fork,
                            int64_t deploy_block);
