/* `alert test`. */
#include <stdio.h>

#include "cli/command.h"
#include "monitor/alert_routes.h"

/* Sends the test's beginning and its end, so that it leaves no incident open. */
static struct send_result try_destination(struct alert_book *book, struct destination *destination,
                                          size_t number, struct clock *clock) {
    struct send_result result = {SEND_POSTED, ""};
    for (struct due_alert due;
         result.outcome == SEND_POSTED && alerts_next(book, book->arena, &due, number);) {
        clock->sleep_ms(clock, destination_wait_ms(destination));
        result = destination_send_alert(destination, book->arena, &due.message);
        alerts_told(book, &due, number);
    }
    return result;
}

static bool try_all(const struct invocation *invocation, struct alert_routes *routes,
                    struct error *err) {
    struct clock *clock = invocation->setup->clock;
    bool is_dry_run;
    if (!settings_bool(invocation->settings, &is_dry_run, "DRY_RUN", err)) return false;
    struct alert test = {.name = "test",
                         .text = "This is a test of keepwatch's alerts. Nothing is wrong.",
                         .is_live = !is_dry_run,
                         .is_critical = true,
                         .created_ms = clock->wall_ms(clock),
                         .began_ms = clock->wall_ms(clock),
                         .changes = 2};
    snprintf(test.source, sizeof test.source, "%s",
             alert_source(invocation->arena, invocation->setup, "operator"));
    struct alert_book book = {invocation->arena, .alerts = &test, .count = 1};
    size_t failures = 0;
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) {
        if (!routes->destinations[i].kind) continue;
        struct send_result result = try_destination(&book, &routes->destinations[i], i, clock);
        bool ok = result.outcome == SEND_POSTED;
        failures += !ok;
        print_result(invocation->out, "alert", ALERT_DESTINATIONS[i],
                     ok ? "took the test alert, and its end" : "failed: {problem}",
                     FIELDS(TEXT_FIELD("destination", ALERT_DESTINATIONS[i]),
                            BOOL_FIELD("delivered", ok),
                            TEXT_FIELD("problem", ok ? NULL : result.detail)));
        printer_flush(invocation->out);
    }
    return !failures || failure(err, ERROR_FAULT, "%zu of %zu destinations did not take the test",
                                failures, routes->count);
}

bool command_alert_test(const struct invocation *invocation, struct error *err) {
    struct alert_routes routes;
    const char *named;
    if (!settings_require(invocation->settings, &named, "ALERT_TO", err)) return false;
    bool ok = alert_routes_open(&routes, invocation->settings, err) &&
              (routes.count || failure(err, ERROR_USAGE, "ALERT_TO names no destination")) &&
              try_all(invocation, &routes, err);
    alert_routes_close(&routes);
    return ok;
}
