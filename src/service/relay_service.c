#include "service/relay_service.h"

#include <inttypes.h>

#include "base/log.h"
#include "deployment/reload.h"
#include "monitor/relay_monitor.h"
#include "outbox/operator.h"
#include "profile/rules.h"
#include "relay/resolve.h"

enum { POLLS_BETWEEN_PASSES_MAX = 5 };

struct relay_service {
    struct service service;
    struct relay_service_options *options;
    struct relay_service_options reloaded; /* Until they are taken or dropped. */
    struct relay relay;                    /* While it leads. */
};

/* The relay's events go to the monitor first, and then to the caller's listener. */
static void on_identified(void *context, const struct identity *identity, int64_t block,
                          bool accepted) {
    struct relay_service *self = context;
    const struct relay_listener *listener = &self->options->relay.listener;
    relay_monitor_identity(&self->service.monitor, identity, accepted);
    listener->identified(listener->context, identity, block, accepted);
    service_record_start(&self->service, identity->revision);
}

static void on_stored(void *context, const struct post_batch *batch) {
    const struct relay_listener *listener =
        &((struct relay_service *)context)->options->relay.listener;
    listener->stored(listener->context, batch);
}

static void on_progressed(void *context, const struct scan_progress *progress) {
    struct relay_service *self = context;
    const struct relay_listener *listener = &self->options->relay.listener;
    relay_monitor_pass(&self->service.monitor, &self->relay.health, NULL);
    listener->progressed(listener->context, progress);
}

static void on_reorged(void *context, const struct rewound *rewound) {
    const struct relay_listener *listener =
        &((struct relay_service *)context)->options->relay.listener;
    log_warning("a reorg replaced the blocks after %" PRId64 "; posts withdrawn: %" PRId64,
                rewound->block, rewound->withdrawn_count);
    listener->reorged(listener->context, rewound);
}

/* A fault in asking for the head is left to the pass, which meets the same one. */
static struct wake step_run(struct service *service, const struct turn *turn, struct error *err) {
    struct relay *relay = &((struct relay_service *)service)->relay;
    if (turn->cause == WOKEN_BY_HEAD) relay->new_block = true;
    bool ok = relay_pass(relay, err);
    relay_monitor_pass(&service->monitor, &relay->health, ok ? NULL : err);
    int64_t now_ms = service_now_ms(service);
    if (!ok) {
        /* A failing node is asked less and less often; an operator's answer, each second. */
        int64_t pause_ms = backoff_next_ms(&service->retry);
        if (err->kind == ERROR_OPERATOR && pause_ms > MS_PER_SECOND) pause_ms = MS_PER_SECOND;
        return (struct wake){.at_ms = now_ms + pause_ms};
    }
    err->kind = ERROR_NONE;
    backoff_reset(&service->retry);
    if (!relay->caught_up) return (struct wake){0};
    /* Not only at a head: where blocks are made on demand, they become final without a new one. */
    int64_t pause_ms = POLLS_BETWEEN_PASSES_MAX * service->options.heads.poll_ms;
    return (struct wake){.at_ms = now_ms + pause_ms, .at_head = true};
}

static struct wake step_once(struct service *service, const struct turn *turn, struct error *err) {
    struct relay_service *self = (struct relay_service *)service;
    struct relay *relay = &self->relay;
    bool is_stopping = turn->cause == WOKEN_BY_STOP;
    bool ok = is_stopping || relay_pass(relay, err);
    if (ok && !is_stopping && !relay->caught_up) return (struct wake){0};
    /* What is stored and verified goes out even if the node failed further on. */
    struct error undelivered;
    bool delivered = !relay->options.outbox || !relay->sending ||
                     outbox_drain(relay->options.outbox, ok ? err : &undelivered);
    if (ok) self->options->on_caught_up(self->options->relay.listener.context, &relay->health);
    if (ok && delivered) err->kind = ERROR_NONE;
    return (struct wake){.is_done = true};
}

static bool log_beginning(struct service *service, const struct cursor *cursor, bool has_from_block,
                          struct error *err) {
    struct arena arena = {0};
    struct text_list unclear;
    bool ok = outbox_unclear(service->state, &arena, &unclear, err);
    if (has_from_block && cursor->exists)
        log_warning("--from-block is ignored: this relay goes on from its cursor, block %" PRId64,
                    cursor->block);
    if (ok && unclear.count) service_note_resumption(service, text_join(&arena, unclear, ", "));
    if (ok) service_log_start(service);
    arena_free(&arena);
    return ok;
}

static bool begin(struct service *service, struct error *err) {
    struct relay_service *self = (struct relay_service *)service;
    struct relay_options options = self->options->relay;
    void *context = options.listener.context;
    options.listener =
        (struct relay_listener){self, on_identified, on_stored, on_progressed, on_reorged};
    int64_t progress_ms = service->has_reloaded ? self->relay.health.progress_ms : 0;
    relay_init(&self->relay, service->state, &options);
    self->relay.health.progress_ms = progress_ms;
    struct cursor cursor;
    if (!cursor_load(service->state, &cursor, RELAY_CONSUMER, err)) return false;
    if (options.outbox &&
        (!relay_check_restore(service->state, err) ||
         !outbox_start(options.outbox, service->state, !cursor.exists, service->setup->clock->stop,
                       self->options->on_delivery, context, err)))
        return false;
    if (options.outbox) service->state->takeover = TAKEOVER_FREE; /* Settled, for a reload too. */
    return service->has_reloaded || log_beginning(service, &cursor, options.from_block >= 0, err);
}

static void end(struct service *service) {
    struct relay *relay = &((struct relay_service *)service)->relay;
    if (relay->options.outbox) outbox_stop(relay->options.outbox);
    relay_free(relay);
}

static bool stand_by(struct service *service, struct state *state, struct error *err) {
    return !service->key.live || relay_check_restore_as_standby(state, err);
}

static bool prepare_reload(struct service *service, struct setup *fresh, struct error *err) {
    struct relay_service *self = (struct relay_service *)service;
    self->reloaded = *self->options;
    self->reloaded.outbox = NULL;
    if (fresh->profile->rules->entry_count == 0)
        return failure(err, ERROR_USAGE, "the profile has no `announce` entry");
    return reload_check_fixed(fresh, service->setup, "RELAY_PUBLISH", err) &&
           relay_service_read(&self->reloaded, fresh, false, err);
}

static void settle_reload(struct service *service, bool takes) {
    struct relay_service *self = (struct relay_service *)service;
    outbox_destroy(takes ? self->options->outbox : self->reloaded.outbox);
    if (takes) *self->options = self->reloaded;
    self->reloaded.outbox = NULL;
    service->options = self->options->service;
}

bool relay_service_run(struct setup *setup, struct relay_service_options *options,
                       struct error *err) {
    const struct service_kind kind = {
        .begin = begin,
        .step = options->service.once ? step_once : step_run,
        .end = end,
        .stand_by = stand_by,
        .prepare_reload = prepare_reload,
        .settle_reload = settle_reload,
    };
    bool live = options->relay.outbox;
    struct relay_service self = {
        .service = {.kind = &kind,
                    .setup = setup,
                    .options = options->service,
                    .key = {SERVICE_RELAY, live, ""},
                    .settles_takeover = live},
        .options = options,
    };
    relay_monitor_init(&self.service.monitor, setup);
    return service_run(&self.service, err);
}

static bool read_mode(struct relay_service_options *out, struct settings *settings,
                      struct error *err) {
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
    if (!outbox_create(&out->outbox, settings, live, err)) return false;
    out->relay.outbox = live ? out->outbox : NULL;
    out->relay.with_payload = destinations.count > 0;
    return true;
}

static void warn_of_unsent(const struct setup *setup, struct outbox *outbox) {
    const struct profile_rules *rules = setup->profile->rules;
    for (size_t i = 0; i < rules->entry_count; i++) {
        const struct announce_entry *entry = &rules->entries[i];
        struct post post = {.key = "", .text = "", .to = entry->to};
        struct preview *previews;
        if (entry->to && !outbox_preview(outbox, setup->arena, &previews, &post))
            log_warning("an announcement of %s goes nowhere: its `to` names none of PUBLISH_TO",
                        entry->source.event->name);
    }
}

bool relay_service_read(struct relay_service_options *out, struct setup *setup, bool once,
                        struct error *err) {
    struct settings *settings = setup->settings;
    struct relay_options *relay = &out->relay;
    int64_t check_every_s;
    if (!finality_read(&relay->finality, settings, err) ||
        !settings_integer(settings, &check_every_s, "DRIFT_CHECK_S", 1, MS_PER_DAY / MS_PER_SECOND,
                          err) ||
        !read_mode(out, settings, err) || !setup_node(setup, err))
        return false;
    if (relay->with_payload) warn_of_unsent(setup, out->outbox);
    relay->profile = setup->profile;
    relay->deployment = setup->place.deployment;
    relay->rpc = setup->rpc;
    relay->check_every_ms = check_every_s * MS_PER_SECOND;
    return service_options_read(&out->service, settings, once, err);
}
