/* `export`: a whole table of the store as CSV or JSON lines, a page of rows at a time. */
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/setup.h"

/* The next page of a table: $1 owns the rows, and $2 is the last key that was read. All rows with
 * one key come in one page. */
#define PAGE(table, owner, key)                                                                    \
    " WHERE t." owner " = $1 AND t." key " > $2 AND t." key " <= (SELECT max(" key ") FROM "       \
    "(SELECT " key " FROM " table " WHERE " owner " = $1 AND " key " > $2 ORDER BY " key           \
    " LIMIT 1000) AS page) ORDER BY t." key
#define WITH_STATE " LEFT JOIN state s ON s.state_id = t.state_id"
#define MODE "CASE s.live WHEN 1 THEN 'live' WHEN 0 THEN 'dry_run' END"
#define IF_MINED(column) "CASE WHEN r.hash = t.hash THEN r." column " END"

/* Each query gives the key, then the columns. One whose name ends in "time" is in milliseconds. */
static const struct listing {
    const char *name;
    const char *line_type; /* Under --json. */
    const char *service;   /* Whose states own the rows; NULL if the deployment does. */
    const char *columns;
    const char *sql;
} LISTINGS[] = {
    /* clang-format off */
    {"transactions", "transaction", "keeper",
     "wallet nonce hash kind action job to signed_time max_fee_wei tip_wei outcome block block_time "
     "gas_used cost_wei bounty_wei",
     "SELECT t.nonce, s.wallet, t.nonce, t.hash, t.kind, t.action, t.job, t.target, t.at_ms, "
     "t.fee_cap, t.tip, "
     "CASE WHEN r.hash IS NULL THEN 'open' WHEN r.hash = t.hash THEN r.outcome ELSE 'replaced' END, "
     IF_MINED("block") ", " IF_MINED("block_time * 1000") ", " IF_MINED("gas_used") ", "
     IF_MINED("cost") ", " IF_MINED("bounty") " FROM attempt t" WITH_STATE
     " LEFT JOIN receipt r ON r.state_id = t.state_id AND r.nonce = t.nonce"
     PAGE("attempt", "state_id", "nonce") ", t.ordinal"},
    {"jobs", "job", "keeper",
     "mode wallet time block action job state reason",
     "SELECT t.id, " MODE ", s.wallet, t.at_ms, t.block, t.action, t.job, t.state, t.reason "
     "FROM job_change t" WITH_STATE PAGE("job_change", "state_id", "id")},
    {"posts", "post", "relay",
     "mode key block block_time event text link state",
     "SELECT t.seq, " MODE ", t.key, t.block, t.block_time * 1000, t.event, t.text, t.link, "
     "CASE WHEN t.withdrawn <> 0 THEN 'withdrawn' WHEN t.first_seq <> 0 THEN 'restored' "
     "ELSE 'stored' END FROM post t" WITH_STATE PAGE("post", "state_id", "seq")},
    {"deliveries", "delivery", "relay",
     "key destination outcome time service_id",
     "SELECT t.event_seq, p.key, t.destination, "
     "CASE WHEN t.posted_ms IS NULL THEN 'skipped' ELSE 'posted' END, t.posted_ms, t.service_id "
     "FROM outbox_delivery t LEFT JOIN post p ON p.state_id = t.state_id AND p.seq = t.event_seq"
     PAGE("outbox_delivery", "state_id", "event_seq") ", t.destination"},
    {"history", "history", NULL,
     "time kind service mode wallet detail version digest revision",
     "SELECT t.id, t.at_ms, t.kind, s.service, " MODE ", s.wallet, t.detail, t.version, t.digest, "
     "t.revision FROM history t" WITH_STATE PAGE("history", "deployment", "id")},
    /* clang-format on */
};

struct export {
    const struct setup *setup;
    const struct listing *listing;
    struct text_list columns;
};

static struct sql_value presentable(struct arena *arena, const char *column,
                                    struct sql_value cell) {
    const char *last_word = strrchr(column, '_');
    bool is_time = strcmp(last_word ? last_word + 1 : column, "time") == 0;
    return is_time && cell.type == SQL_INTEGER ? sql_text(clock_text(arena, cell.integer)) : cell;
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

static void append_csv_row(const struct export *export, struct buffer *out,
                           const struct sql_value *row) {
    for (size_t i = 0; i < export->columns.count; i++) {
        struct sql_value cell = presentable(out->arena, export->columns.items[i], row[i]);
        if (i) buffer_char(out, ',');
        if (cell.type == SQL_INTEGER) buffer_printf(out, "%" PRId64, cell.integer);
        if (cell.type == SQL_TEXT) append_csv_text(out, cell.text);
    }
    buffer_puts(out, "\r\n");
}

static void append_json_row(const struct export *export, struct buffer *out,
                            const struct sql_value *row) {
    output_open_line(out, export->listing->line_type);
    for (size_t i = 0; i < export->columns.count; i++) {
        const char *column = export->columns.items[i];
        output_put_cell(out, column, presentable(out->arena, column, row[i]));
    }
    output_close_line(out);
}

static bool write_rows(const struct export *export, struct sql_value owner, struct error *err) {
    struct arena arena = {0};
    struct sql_rows page;
    bool ok;
    for (int64_t last_key = -1;
         (ok = store_query(export->setup->store, &arena, &page, export->listing->sql,
                           SQL_VALUES(owner, sql_integer(last_key)), err) &&
               output_check(err)) &&
         page.count;
         arena_reset(&arena)) {
        struct buffer out = {.arena = &arena};
        for (size_t i = 0; i < page.count; i++)
            (export->setup->invocation->json ? append_json_row : append_csv_row)(export, &out,
                                                                                 page.items[i] + 1);
        output_flush(&out);
        last_key = page.items[page.count - 1][0].integer;
    }
    arena_free(&arena);
    return ok;
}

static bool write_listing(const struct setup *setup, const struct listing *listing,
                          struct error *err) {
    struct arena *arena = setup->invocation->arena;
    struct export export = {setup, listing, text_split(arena, listing->columns)};
    struct buffer header = {.arena = arena};
    buffer_printf(&header, "%s\r\n", text_join(arena, export.columns, ","));
    if (!setup->invocation->json) output_flush(&header);
    if (!listing->service) return write_rows(&export, sql_text(setup->place.deployment), err);

    struct state_summary *states;
    size_t count;
    bool ok = state_list(setup->store, arena, &states, &count, err);
    for (size_t i = 0; ok && i < count; i++)
        if (strcmp(states[i].state.key.service, listing->service) == 0)
            ok = write_rows(&export, sql_integer(states[i].state.id), err);
    return ok;
}

bool command_export(const struct invocation *invocation, struct error *err) {
    const char *name = invocation->arguments.items[0];
    struct text_list names = {0};
    for (const struct listing *listing = LISTINGS; listing < LISTINGS + COUNT_OF(LISTINGS);
         listing++) {
        text_list_add(invocation->arena, &names, listing->name);
        if (strcmp(name, listing->name) != 0) continue;
        struct setup setup;
        bool ok = setup_open(&setup, invocation, err) && setup_store(&setup, STORE_EXISTING, err) &&
                  write_listing(&setup, listing, err);
        setup_close(&setup);
        return ok;
    }
    return failure(err, ERROR_USAGE, "cannot export \"%s\"%s", name,
                   text_suggest(invocation->arena, name, names));
}
