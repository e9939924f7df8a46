#include "keeper/members.h"

#include <string.h>
#include <sys/param.h>

#include "expr/packed.h"

enum { WASTE_BYTES_MIN = 4 << 20, MEMBER_OVERHEAD_BYTES = 512, WASTE_FACTOR = 4 };

static size_t size_of(const struct member *member) {
    return member->cells ? strlen(member->cells) : 0;
}

static void set_cells(struct members *members, struct member *member, const char *cells,
                      int64_t block) {
    members->live_count -= member->cells != NULL;
    members->live_bytes -= size_of(member);
    member->cells = cells;
    member->block = block;
    member->unpacked = NULL;
    member->room = 0;
    members->live_count += cells != NULL;
    members->live_bytes += size_of(member);
}

static struct member *add_member(struct members *members, const char *key) {
    struct arena *arena = &members->arena;
    struct member *member = ARENA_NEW(arena, struct member, 1);
    member->key = arena_strdup(arena, key);
    members->by_key.arena = arena;
    *map_slot(&members->by_key, member->key) = member;
    return *ARENA_PUSH(arena, members->items, members->count) = member;
}

void members_free(struct members *members) {
    arena_free(&members->arena);
    arena_free(&members->scratch);
}

bool members_load(struct members *members, const struct cursor *cursor, struct error *err) {
    struct arena scratch = {0};
    struct sql_rows rows;
    members_free(members);
    *members = (struct members){.cursor = cursor};
    bool ok = store_query(cursor->state->store, &scratch, &rows,
                          "SELECT item, cells, block FROM feed_item" OF_CURSOR " ORDER BY block",
                          SQL_VALUES(CURSOR_KEY(cursor)), err);
    for (size_t i = 0; ok && i < rows.count; i++)
        set_cells(members, add_member(members, rows.items[i][0].text),
                  arena_strdup(&members->arena, rows.items[i][1].text), rows.items[i][2].integer);
    arena_free(&scratch);
    return ok;
}

/* NULL if the note changes nothing. */
static struct member *find_target(struct members *members, const struct feed_note *note) {
    struct member *member = map_get(&members->by_key, note->key);
    if (note->change == SET_ADD) return member ? member : add_member(members, note->key);
    return member && member->cells ? member : NULL;
}

/* Cells grow in place, or each element of a collected list would leave a copy of the list. */
static void change(struct members *members, struct member *member, const struct feed_note *note) {
    int64_t block = member->cells ? member->block : note->block;
    if (!note->cells) {
        set_cells(members, member, NULL, block);
        return;
    }
    arena_reset(&members->scratch);
    const char *merged =
        packed_merge(&members->scratch, member->cells ? member->cells : "", note->cells);
    size_t size = strlen(merged) + 1, room = member->room;
    char *cells = (char *)member->cells;
    if (!cells || size > room) {
        room = MAX(size, 2 * room);
        cells = arena_alloc(&members->arena, room);
    }
    set_cells(members, member, NULL, block); /* While the old size is still known. */
    set_cells(members, member, memcpy(cells, merged, size), block);
    member->room = room;
}

void members_guess(struct members *members, const struct feed_notes *notes) {
    size_t earlier_count = members->guess_count;
    for (size_t i = 0; i < notes->count; i++) {
        struct member *member = find_target(members, &notes->items[i]);
        if (!member) continue;
        if (member->guess_number <= earlier_count) {
            *ARENA_PUSH(&members->arena, members->before_guesses, members->guess_count) = *member;
            member->guess_number = members->guess_count;
            member->room = 0;
        }
        change(members, member, &notes->items[i]);
    }
}

/* Gives the member as it was before that guess. */
static const struct member *take_back_guess(struct members *members) {
    const struct member *before = &members->before_guesses[--members->guess_count];
    struct member *member = map_get(&members->by_key, before->key);
    set_cells(members, member, before->cells, before->block);
    member->guess_number = before->guess_number;
    return before;
}

void members_unguess(struct members *members) {
    while (members->guess_count > 0) take_back_guess(members);
    members->before_guesses = NULL;
}

void members_return(struct members *members, struct members_mark mark) {
    while (members->guess_count > mark.guess_count) {
        const struct member *before = take_back_guess(members);
        *(struct member *)map_get(&members->by_key, before->key) = *before;
    }
    while (members->count > mark.count)
        *map_slot(&members->by_key, members->items[--members->count]->key) = NULL;
}

static void mark_unsaved(struct members *members, struct member *member) {
    if (!member->is_unsaved)
        *ARENA_PUSH(&members->arena, members->unsaved, members->unsaved_count) = member;
    member->is_unsaved = true;
}

bool members_apply(struct members *members, const struct feed_notes *notes, bool is_undoable,
                   struct error *err) {
    const struct cursor *cursor = members->cursor;
    for (const struct feed_note *note = notes->items; note < notes->items + notes->count; note++) {
        struct member *member = find_target(members, note);
        if (!member) continue;
        if (is_undoable && member->undo_block != note->block &&
            !store_exec(cursor->state->store,
                        "INSERT INTO feed_undo (state_id, consumer, changed_block, item, block, "
                        "cells) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
                        SQL_VALUES(CURSOR_KEY(cursor), sql_integer(note->block),
                                   sql_text(member->key), sql_integer(member->block),
                                   sql_text(member->cells)),
                        err))
            return false;
        if (is_undoable) member->undo_block = note->block;
        change(members, member, note);
        mark_unsaved(members, member);
    }
    return true;
}

void members_remove(struct members *members, struct member *member) {
    set_cells(members, member, NULL, 0);
    member->mined_block = 0;
    member->is_dismissed = false;
    mark_unsaved(members, member);
}

static bool save_item(const struct cursor *cursor, const char *key, const char *cells,
                      int64_t block, struct error *err) {
    struct store *store = cursor->state->store;
    if (!cells)
        return store_exec(store, "DELETE FROM feed_item" OF_CURSOR " AND item = $3",
                          SQL_VALUES(CURSOR_KEY(cursor), sql_text(key)), err);
    return store_exec(
        store,
        "INSERT INTO feed_item (state_id, consumer, item, block, cells) VALUES ($1, $2, $3, $4, "
        "$5) "
        "ON CONFLICT (state_id, consumer, item) DO UPDATE SET block = $4, cells = $5",
        SQL_VALUES(CURSOR_KEY(cursor), sql_text(key), sql_integer(block), sql_text(cells)), err);
}

void members_compact(struct members *members) {
    size_t needed = members->live_bytes + members->live_count * MEMBER_OVERHEAD_BYTES;
    if (members->unsaved_count ||
        arena_size(&members->arena) < WASTE_FACTOR * needed + WASTE_BYTES_MIN)
        return;
    struct members old = *members;
    *members = (struct members){.cursor = old.cursor};
    for (size_t i = 0; i < old.count; i++) {
        const struct member *from = old.items[i];
        if (!from->cells) continue;
        struct member *to = add_member(members, from->key);
        set_cells(members, to, arena_strdup(&members->arena, from->cells), from->block);
        to->mined_block = from->mined_block;
        to->is_dismissed = from->is_dismissed;
    }
    members_free(&old);
}

bool members_save(struct members *members, struct error *err) {
    const struct cursor *cursor = members->cursor;
    for (size_t i = 0; i < members->unsaved_count; i++) {
        struct member *member = members->unsaved[i];
        member->is_unsaved = false;
        if (!save_item(cursor, member->key, member->cells, member->block, err)) return false;
    }
    members->unsaved = NULL;
    members->unsaved_count = 0;
    members_compact(members);
    /* No reorg is traced back further than the oldest checkpoint. */
    return store_exec(cursor->state->store,
                      "DELETE FROM feed_undo" OF_CURSOR " AND changed_block <= "
                      "(SELECT MIN(block) FROM scan_checkpoint" OF_CURSOR ")",
                      SQL_VALUES(CURSOR_KEY(cursor)), err);
}

bool members_rewind(const struct cursor *cursor, int64_t block, struct error *err) {
    struct store *store = cursor->state->store;
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(store, &arena, &rows,
                          "SELECT item, cells, block FROM feed_undo" OF_CURSOR
                          " AND changed_block > $3 ORDER BY changed_block DESC",
                          SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block)), err);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct sql_value *row = rows.items[i];
        ok = save_item(cursor, row[0].text, row[1].type == SQL_NULL ? NULL : row[1].text,
                       row[2].integer, err);
    }
    arena_free(&arena);
    return ok && store_exec(store, "DELETE FROM feed_undo" OF_CURSOR " AND changed_block > $3",
                            SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block)), err);
}
