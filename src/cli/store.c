/* `move` and `backup`. */
#include "cli/command.h"
#include "store/backup.h"
#include "store/move.h"

bool command_move(const struct invocation *invocation, struct error *err) {
    struct printer *out = invocation->out;
    struct move_report report;
    if (!store_move(invocation->arena, &report, &invocation->setup->place, err)) return false;
    struct fields fields = FIELDS(TEXT_FIELD("from", report.from), TEXT_FIELD("to", report.to),
                                  INTEGER_FIELD("tables", report.table_count),
                                  INTEGER_FIELD("rows", report.row_count));
    print_result(out, "move", "From", "{from}", fields);
    print_result(out, NULL, "To", "{to}", fields);
    print_result(out, NULL, "Moved",
                 report.copied ? "{rows} rows in {tables} tables, read back and compared"
                               : "by an earlier run",
                 fields);
    print_line(out, NULL,
               "Start the services with this DATABASE_URL. The old file refuses to run.");
    return true;
}

bool command_backup(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    const char *path = invocation->arguments.items[0];
    if (setup->place.database_url)
        return failure(err, ERROR_USAGE,
                       "DATABASE_URL is set: back PostgreSQL up with `pg_dump --schema=keepwatch`");
    if (!setup_store(setup, STORE_EXISTING, err) || !store_back_up(setup->store, path, err))
        return false;
    print_store(invocation->out, setup);
    print_result(invocation->out, "backup", "Backup", "{path}", FIELDS(TEXT_FIELD("path", path)));
    return true;
}
