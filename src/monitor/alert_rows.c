#include "monitor/alert_rows.h"

#include <string.h>

bool alert_rows_share(const struct state *state, struct arena *arena, struct alert_book *book,
                      struct buffer *shared, struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows, "SELECT book FROM alert_book WHERE state_id = $1",
                     SQL_VALUES(sql_integer(state->id)), err))
        return false;
    const char *stored = rows.count ? rows.items[0][0].text : "";
    if (strcmp(stored, buffer_text(shared)) != 0) alerts_inherit(book, arena, stored);
    const char *text = alerts_save(book, arena);
    if (!store_exec(
            state->store,
            "INSERT INTO alert_book (state_id, book) VALUES ($1, $2) ON CONFLICT (state_id) "
            "DO UPDATE SET book = $2 WHERE alert_book.book = $3",
            SQL_VALUES(sql_integer(state->id), sql_text(text), sql_text(stored)), err))
        return false;
    shared->size = 0;
    buffer_puts(shared, text);
    return true;
}
