/* `move` and `backup`. */
#include "store/move.h"

#include <inttypes.h>

#include "cli/output.h"
#include "cli/setup.h"
#include "store/backup.h"

static void print_move(const struct invocation *invocation, const struct move_report *report) {
    struct buffer out = {.arena = invocation->arena};
    if (invocation->json) {
        output_open_line(&out, "move");
        json_put_text(&out, "from", report->from);
        json_put_text(&out, "to", report->to);
        json_put_integer(&out, "tables", report->table_count);
        json_put_integer(&out, "rows", report->row_count);
        output_close_line(&out);
    } else {
        output_field(&out, "From", report->from);
        output_field(&out, "To", report->to);
        output_field(&out, "Moved",
                     report->copied ? arena_printf(out.arena,
                                                   "%" PRId64 " rows in %" PRId64
                                                   " tables, read back and compared",
                                                   report->row_count, report->table_count)
                                    : "by an earlier run");
        buffer_puts(&out,
                    "Start the services with this DATABASE_URL. The old file refuses to run.\n");
    }
    output_flush(&out);
}

bool command_move(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    struct move_report report;
    bool ok = setup_open(&setup, invocation, err) &&
              store_move(invocation->arena, &report, &setup.place, err);
    if (ok) print_move(invocation, &report);
    setup_close(&setup);
    return ok;
}

static bool back_up(struct setup *setup, const char *path, struct error *err) {
    if (setup->place.database_url)
        return failure(err, ERROR_USAGE,
                       "DATABASE_URL is set: back PostgreSQL up with `pg_dump --schema=keepwatch`");
    if (!setup_store(setup, STORE_EXISTING, err) || !store_back_up(setup->store, path, err))
        return false;
    setup_print_store(setup);
    struct buffer out = {.arena = setup->invocation->arena};
    if (setup->invocation->json) {
        output_open_line(&out, "backup");
        json_put_text(&out, "path", path);
        output_close_line(&out);
    } else {
        output_field(&out, "Backup", path);
    }
    output_flush(&out);
    return true;
}

bool command_backup(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    bool ok =
        setup_open(&setup, invocation, err) && back_up(&setup, invocation->arguments.items[0], err);
    setup_close(&setup);
    return ok;
}
