/* `relay once` and `relay run`. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "chain/heads.h"
#include "cli/output.h"
#include "cli/relay_monitor.h"
#include "cli/relay_output.h"
#include "cli/relay_status.h"
#include "cli/service.h"

enum {
    PROGRESS_EVERY_MS = 2000,
    WAKE_MS = 250,
    RETRY_MS_MIN = 250,
    RETRY_MS_MAX = 8000,
    POLLS_BETWEEN_PASSES_MAX = 5,
};

/* The speed of a long scan. */
struct meter {
    bool running;
    struct relay_progress start;
    int64_t start_ms;
    int64_t shown_ms;
};

struct session {
    struct setup setup;
    struct service service;
    struct relay_options options;
    struct outbox *outbox;
    struct relay relay;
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
    return !session->service.once && !wants_json(session);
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
    relay_monitor_identity(&session->service.monitor, &session->setup, identity, accepted);
    service_record_start(&session->service, session->relay.ledger.state, identity->revision);
}

static void on_stored(void *context, const struct range *range) {
    struct session *session = context;
    relay_output_range(&session->output, wants_json(session), range,
                       session->service.key.live ? NULL : session->outbox);
    emit(session, &session->output);
    session->new_posts += (int64_t)range->post_count;
}

static void on_progressed(void *context, const struct relay_progress *progress) {
    struct session *session = context;
    relay_monitor_pass(&session->service.monitor, &session->relay.health, NULL);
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
    log_warning("a reorg replaced the blocks after %" PRId64 "; posts withdrawn: %" PRId64,
                rewound->block, rewound->withdrawn_count);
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

static void print_summary(struct session *session) {
    const struct relay_health *health = &session->relay.health;
    struct buffer *out = &session->output;
    if (wants_json(session)) {
        output_open_line(out, "scan");
        json_put_bool(out, "live", session->service.key.live);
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
        buffer_puts(out, session->service.key.live ? "\n" : " Dry run: nothing was published.\n");
    }
    output_flush(out);
}

static bool work_once(struct session *session, struct error *err) {
    struct relay *relay = &session->relay;
    bool ok = true;
    while (ok && !relay->caught_up && !stop_requested()) ok = relay_pass(relay, err);
    /* What is stored and verified goes out even if the node failed further on. */
    struct error undelivered;
    bool delivered = !relay->options.outbox || !relay->sending ||
                     outbox_drain(relay->options.outbox, ok ? err : &undelivered);
    if (ok) print_summary(session);
    return ok && delivered;
}

/* Not for ever: on a chain that makes blocks only on demand, they become final without a new one.
 */
/* False if it ends without one. */
static bool await_head(struct heads *heads, const struct state *state) {
    struct header head;
    struct error ignored; /* The next pass meets the same fault. */
    enum heads_result result = HEADS_NONE;
    int64_t end_ms = clock_steady_ms() + POLLS_BETWEEN_PASSES_MAX * heads_poll_ms(heads);
    while (result == HEADS_NONE && clock_steady_ms() < end_ms && !stop_requested() &&
           state_still_leads(state))
        result = heads_next(heads, &head, WAKE_MS, &ignored);
    return result == HEADS_NEW;
}

/* A failing node is asked less and less often; an operator's answer is looked for each second. */
static int64_t next_pause_ms(int64_t last_ms, const struct error *fault) {
    int64_t limit_ms = fault->kind == ERROR_OPERATOR ? MS_PER_SECOND : RETRY_MS_MAX;
    int64_t pause_ms = last_ms ? 2 * last_ms : RETRY_MS_MIN;
    return pause_ms < limit_ms ? pause_ms : limit_ms;
}

static bool work_forever(struct session *session, struct state *state, struct error *err) {
    struct relay *relay = &session->relay;
    struct heads *heads;
    if (!heads_open(&heads, session->setup.rpc, session->setup.invocation->settings, err))
        return false;
    log_info("the relay has started, %s", session->service.key.live ? "live" : "as a dry run");
    bool fatal = false;
    for (int64_t pause_ms = 0; !stop_requested() && state_still_leads(state);) {
        bool ok = relay_pass(relay, err);
        relay_monitor_pass(&session->service.monitor, &relay->health, ok ? NULL : err);
        /* Wrong settings end it at the start. Later, the same error may be one endpoint's drift. */
        fatal = !ok && (err->kind == ERROR_LOCKED ||
                        (err->kind == ERROR_USAGE && !session->service.start_recorded));
        if (fatal || stop_requested()) break;
        service_note_fault(&session->service, ok ? NULL : err);
        pause_ms = ok ? 0 : next_pause_ms(pause_ms, err);
        if (!ok)
            stop_or_sleep_ms(pause_ms);
        else if (relay->caught_up && await_head(heads, state))
            relay->new_block = true;
    }
    heads_close(heads);
    return !fatal;
}

static bool warn_of_ignored_start(struct session *session, const struct state *state,
                                  struct error *err) {
    struct cursor cursor;
    if (session->options.from_block < 0) return true;
    if (!cursor_load(state, &session->output_arena, &cursor, err)) return false;
    if (cursor.exists)
        log_warning("--from-block is ignored: this relay goes on from its cursor, block %" PRId64,
                    cursor.block);
    return true;
}

static bool note_unclear_posts(struct session *session, const struct state *state,
                               struct error *err) {
    struct text_list unclear;
    if (!outbox_unclear(state, &session->output_arena, &unclear, err)) return false;
    if (unclear.count)
        service_note_resumption(&session->service,
                                text_join(&session->output_arena, unclear, ", "));
    return true;
}

static bool work(struct service *service, struct state *state, struct error *err) {
    struct session *session = service->context;
    struct outbox *outbox = session->options.outbox;
    if (outbox && !outbox_start(outbox, state, on_delivery, session, err)) return false;
    relay_init(&session->relay, state, &session->options);
    bool ok = warn_of_ignored_start(session, state, err) &&
              note_unclear_posts(session, state, err) &&
              (service->once ? work_once(session, err) : work_forever(session, state, err));
    if (outbox) outbox_stop(outbox);
    relay_free(&session->relay);
    return ok;
}

static bool read_mode(struct session *session, struct error *err) {
    struct settings *settings = session->setup.invocation->settings;
    bool dry_run, authorised;
    struct text_list destinations;
    if (!settings_bool(settings, &dry_run, "DRY_RUN", err) ||
        !settings_bool(settings, &authorised, "RELAY_PUBLISH", err) ||
        !settings_list(settings, &destinations, "PUBLISH_TO", err))
        return false;
    bool live = authorised && !dry_run;
    if (authorised == dry_run)
        log_warning("this is a dry run: publishing needs %s as well",
                    dry_run ? "DRY_RUN=false" : "RELAY_PUBLISH=true");
    if (!outbox_create(&session->outbox, settings, live, err)) return false;
    session->service.key = (struct state_key){"relay", live, ""};
    session->options.outbox = live ? session->outbox : NULL;
    session->options.with_payload = destinations.count > 0;
    return true;
}

static bool open_session(struct session *session, const struct invocation *invocation,
                         struct error *err) {
    struct setup *setup = &session->setup;
    struct relay_options *options = &session->options;
    int64_t check_every_s;
    if (!setup_open(setup, invocation, err) ||
        !relay_read_from_block(invocation, &options->from_block, err) ||
        !finality_read(&options->finality, invocation->settings, err) ||
        !settings_integer(invocation->settings, &check_every_s, "DRIFT_CHECK_S", 1,
                          MS_PER_DAY / MS_PER_SECOND, err) ||
        !read_mode(session, err) || !setup_node(setup, err))
        return false;
    options->profile = setup->profile;
    options->deployment = setup->place.deployment;
    options->rpc = setup->rpc;
    relay_monitor_prepare(&session->service.monitor, setup);
    options->check_every_ms = check_every_s * MS_PER_SECOND;
    options->listener =
        (struct relay_listener){session, on_identified, on_stored, on_progressed, on_reorged};
    return true;
}

static bool run_relay(const struct invocation *invocation, bool once, struct error *err) {
    struct session session = {
        .service = {.setup = &session.setup, .once = once, .context = &session, .work = work},
        .output = {.arena = &session.output_arena},
    };
    bool ok = open_session(&session, invocation, err) && service_run(&session.service, err);
    outbox_destroy(session.outbox);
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
