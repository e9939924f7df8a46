/* `relay once` and `relay run`. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/relay_output.h"
#include "cli/relay_status.h"
#include "service/relay_service.h"

enum { PROGRESS_EVERY_MS = 2000 };

/* The speed of a long scan. */
struct meter {
    bool running;
    struct scan_progress start;
    int64_t start_ms;
    int64_t shown_ms;
};

struct session {
    struct setup setup;
    struct relay_service_options options;
    struct meter meter;
    int64_t new_posts;
    struct arena output_arena;
    struct buffer output;
};

static bool wants_json(const struct session *session) {
    return session->setup.invocation->json;
}

/* A command's result goes to stdout, and a service's events into its log. */
static bool logs_events(const struct session *session) {
    return !session->options.service.once && !wants_json(session);
}

/* In the log, an event's indented lines join its first. */
static void emit(const struct session *session, struct buffer *out) {
    for (char *event = buffer_text(out), *end = event;
         logs_events(session) && (end = strchr(end, '\n')); end++) {
        *end = end[1] == ' ' ? ' ' : '\0';
        if (*end) continue;
        log_info("%s", event);
        event = end + 1;
        out->size = 0;
    }
    output_flush(out);
}

static void on_identified(void *context, const struct identity *identity, int64_t block,
                          bool accepted) {
    struct session *session = context;
    if (logs_events(session))
        log_info("Deployment %s", setup_identity_text(&session->output_arena, identity, accepted));
    else
        setup_print_identity(&session->setup, identity, block, accepted);
}

static void on_stored(void *context, const struct post_batch *batch) {
    struct session *session = context;
    relay_output_range(&session->output, wants_json(session), batch,
                       session->options.relay.outbox ? NULL : session->options.outbox);
    emit(session, &session->output);
    session->new_posts += (int64_t)batch->post_count;
}

static void on_progressed(void *context, const struct scan_progress *progress) {
    struct session *session = context;
    struct meter *meter = &session->meter;
    int64_t now_ms = clock_steady_ms();
    if (!meter->running || progress->only_children != meter->start.only_children ||
        progress->block <= meter->start.block)
        *meter = (struct meter){true, *progress, now_ms, now_ms};
    if (progress->block == progress->target) meter->running = false;
    if (!meter->running || now_ms - meter->shown_ms < PROGRESS_EVERY_MS) return;
    meter->shown_ms = now_ms;

    double done = (double)(progress->block - meter->start.block);
    double left = (double)(progress->target - progress->block);
    struct arena arena = {0};
    log_info(
        "%s block %" PRId64 " of %" PRId64 " (%d%%), %" PRId64 " posts, about %s left",
        progress->only_children ? "searched for children up to" : "read", progress->block,
        progress->target, (int)(100 * done / (done + left)), session->new_posts,
        clock_duration_text(&arena, (int64_t)((double)(now_ms - meter->start_ms) * left / done)));
    arena_free(&arena);
}

static void on_reorged(void *context, const struct rewound *rewound) {
    struct session *session = context;
    relay_output_rewound(&session->output, wants_json(session), rewound);
    emit(session, &session->output);
}

static void on_delivery(void *context, const struct delivery *delivery) {
    struct arena arena = {0};
    struct buffer out = {.arena = &arena};
    relay_output_delivery(&out, wants_json(context), delivery);
    emit(context, &out);
    arena_free(&arena);
}

static void print_summary(void *context, const struct relay_health *health) {
    struct session *session = context;
    struct buffer *out = &session->output;
    if (wants_json(session)) {
        output_open_line(out, "scan");
        json_put_bool(out, "live", session->options.relay.outbox);
        json_put_integer(out, "cursor", health->cursor_block);
        json_put_integer(out, "head", health->head);
        json_put_integer(out, "posts", session->new_posts);
        json_put_integer(out, "undecodable", health->undecodable_count);
        output_close_line(out);
    } else {
        if (health->head < health->cursor_block)
            buffer_printf(out, "Waiting for block %" PRId64 " to be final; block %" PRId64 " is.",
                          health->cursor_block + 1, health->head);
        else
            buffer_printf(out, "Read up to block %" PRId64 ". New posts: %" PRId64 ".",
                          health->cursor_block, session->new_posts);
        buffer_puts(out,
                    session->options.relay.outbox ? "\n" : " Dry run: nothing was published.\n");
    }
    output_flush(out);
}

static bool run_relay(const struct invocation *invocation, bool once, struct error *err) {
    struct session session = {
        .options = {.relay.listener = {&session, on_identified, on_stored, on_progressed,
                                       on_reorged},
                    .on_delivery = on_delivery,
                    .on_caught_up = print_summary},
        .output = {.arena = &session.output_arena},
    };
    bool ok = setup_open(&session.setup, invocation, err) &&
              relay_read_from_block(invocation, &session.options.relay.from_block, err) &&
              relay_service_read(&session.options, &session.setup, once, err);
    if (ok) {
        stop_catch_signals(invocation->clock->stop);
        ok = relay_service_run(&session.setup, &session.options, err);
    }
    outbox_destroy(session.options.outbox);
    setup_close(&session.setup);
    arena_free(&session.output_arena);
    return ok;
}

bool command_relay_once(const struct invocation *invocation, struct error *err) {
    return run_relay(invocation, true, err);
}

bool command_relay_run(const struct invocation *invocation, struct error *err) {
    return run_relay(invocation, false, err);
}
