/* `keeper once` and `keeper run`. */
#include "cli/keeper_output.h"
#include "service/keeper_service.h"

static void print_pass(void *printer, const struct keeper_report *report) {
    keeper_print(printer, report);
}

static bool run_keeper(const struct invocation *invocation, bool once, struct error *err) {
    struct setup setup;
    struct keeper_printer printer = {.setup = &setup, .once = once};
    struct keeper_service_options options = {.on_pass = print_pass, .context = &printer};
    bool ok =
        setup_open(&setup, invocation, err) && keeper_service_read(&options, &setup, once, err);
    if (ok) {
        printer.options = &options.keeper;
        printer.shown_states = ARENA_NEW(setup.arena, enum job_state, setup.profile->action_count);
        stop_catch_signals(setup.clock->stop);
        ok = keeper_service_run(&setup, &options, err);
    }
    if (options.keeper.signer) signer_close(options.keeper.signer);
    arena_free(&printer.arena);
    setup_close(&setup);
    return ok;
}

bool command_keeper_once(const struct invocation *invocation, struct error *err) {
    return run_keeper(invocation, true, err);
}

bool command_keeper_run(const struct invocation *invocation, struct error *err) {
    return run_keeper(invocation, false, err);
}
