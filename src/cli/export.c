/* `export`: a whole table of the store as CSV or JSON lines, a page of rows at a time. */
#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "keeper/job_rows.h"
#include "outbox/rows.h"
#include "sender/entries.h"

static const struct export {
    const char *name;
    const char *line_type; /* Under --json. */
    const struct listing *listing;
    bool is_by_state; /* Else the deployment owns the rows. */
    enum state_service service;
}
EXPORTS[] = {
    {"transactions", "transaction", &TRANSACTION_LISTING, true, SERVICE_KEEPER},
    {"jobs", "job", &JOB_LISTING, true, SERVICE_KEEPER},
    {"posts", "post", &POST_LISTING, true, SERVICE_RELAY},
    {"deliveries", "delivery", &DELIVERY_LISTING, true, SERVICE_RELAY},
    {"history", "history", &HISTORY_LISTING, .is_by_state = false},
};

static struct field column_field(struct arena *arena, const char *column, struct sql_value cell) {
    const char *last_word = strrchr(column, '_');
    bool is_time = strcmp(last_word ? last_word + 1 : column, "time") == 0;
    if (is_time && cell.type == SQL_INTEGER)
        return TEXT_FIELD(column, clock_text(arena, cell.integer));
    return cell_field(column, cell);
}

/* RFC 4180. A spreadsheet would run text that starts like a formula, so that gets an apostrophe. */
static void append_csv_text(struct buffer *out, const char *text) {
    bool is_formula = strspn(text, "\t\r") || strspn(text + strspn(text, " \n"), "=+-@");
    /* Some spreadsheets split at ; or a tab, where a formula could then begin. */
    bool quoted = is_formula || strpbrk(text, ",\"\r\n;\t");
    if (quoted) buffer_puts(out, is_formula ? "\"'" : "\"");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1)
        buffer_printf(out, "%.*s\"\"", (int)(quote - text), text);
    buffer_puts(out, text);
    if (quoted) buffer_char(out, '"');
}

static void append_csv_row(struct buffer *out, struct fields row) {
    for (size_t i = 0; i < row.count; i++) {
        if (i) buffer_char(out, ',');
        if (row.items[i].type == FIELD_INTEGER)
            buffer_printf(out, "%" PRId64, row.items[i].integer);
        if (row.items[i].text) append_csv_text(out, row.items[i].text);
    }
    buffer_puts(out, "\r\n");
}

static bool print_rows(const struct invocation *invocation, const struct export *export,
                       int64_t state_id, struct error *err) {
    struct printer *out = invocation->out;
    struct text_list columns = text_split(invocation->arena, export->listing->columns);
    struct field *cells = ARENA_NEW(invocation->arena, struct field, columns.count);
    struct fields row = {cells, columns.count};
    for (int64_t last_key = -1;; printer_flush(out)) {
        struct sql_rows page;
        if (!output_check(err) || !listing_read(export->listing, invocation->setup->store,
                                                &out->arena, &page, state_id, last_key, err))
            return false;
        if (page.count == 0) return true;
        for (size_t i = 0; i < page.count; i++) {
            for (size_t j = 0; j < columns.count; j++)
                cells[j] = column_field(&out->arena, columns.items[j], page.items[i][j + 1]);
            print_result(out, export->line_type, NULL, NULL, row);
            if (out->form != FORM_JSON) append_csv_row(printer_buffer(out), row);
        }
        last_key = page.items[page.count - 1][0].integer;
    }
}

static bool print_table(const struct invocation *invocation, const struct export *export,
                        struct error *err) {
    struct setup *setup = invocation->setup;
    if (!setup_store(setup, STORE_EXISTING, err)) return false;
    struct text_list columns = text_split(setup->arena, export->listing->columns);
    print_line(invocation->out, NULL, "%s\r", text_join(setup->arena, columns, ","));
    if (!export->is_by_state) return print_rows(invocation, export, 0, err);

    struct state_summary *states;
    size_t count;
    bool ok = state_list(setup->store, setup->arena, &states, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        if (states[i].state.key.service == export->service)
            ok = print_rows(invocation, export, states[i].state.id, err);
    return ok;
}

bool command_export(const struct invocation *invocation, struct error *err) {
    const char *name = invocation->arguments.items[0];
    struct text_list names = {0};
    for (size_t i = 0; i < COUNT_OF(EXPORTS); i++) {
        if (strcmp(name, EXPORTS[i].name) == 0) return print_table(invocation, &EXPORTS[i], err);
        text_list_add(invocation->arena, &names, EXPORTS[i].name);
    }
    return failure(err, ERROR_USAGE, "cannot export \"%s\"%s", name,
                   text_suggest(invocation->arena, name, names));
}
