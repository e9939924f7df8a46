/* `relay once` and `relay run`: prints what the scan stores and the outbox delivers. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "service/relay_service.h"

enum {
    PROGRESS_EVERY_MS = 2000,
    UNDECODABLE_WARNINGS_MAX = 10, /* For one batch. */
    POSTS_PER_FLUSH = 100,
};

/* The speed of a long scan. */
struct meter {
    bool running;
    struct scan_progress start;
    int64_t start_ms;
    int64_t shown_ms;
};

struct relay_command {
    struct printer *out;
    const struct setup *setup;
    struct relay_service_options options;
    struct meter meter;
    int64_t new_posts;
};

static void on_identified(void *context, const struct identity *identity, int64_t block,
                          bool accepted) {
    struct relay_command *command = context;
    print_identity(command->out, command->setup, identity, block, accepted);
    printer_flush(command->out);
}

/* Under its heading, with each further line indented. */
static void print_post_text(struct printer *out, const char *destination, const char *text) {
    if (out->form == FORM_JSON) return;
    struct buffer *buffer = printer_buffer(out);
    buffer_puts(buffer, "  ");
    if (destination) buffer_printf(buffer, "%s: ", destination);
    for (const char *end; *(end = strchrnul(text, '\n')); text = end + 1) {
        buffer_append(buffer, text, (size_t)(end - text));
        buffer_puts(buffer, "\n    ");
    }
    buffer_puts(buffer, text);
    buffer_char(buffer, '\n');
}

/* With `outbox`, each destination's exact text follows. */
static void print_post(struct printer *out, const struct post *post, struct outbox *outbox) {
    if (post_has_returned(post)) {
        print_result(out, "restored", NULL,
                     "block {block}  {event}  {key} is back, and is not announced twice",
                     post_fields(out, post, (struct fields){0}));
        return;
    }
    struct preview *previews = NULL;
    size_t count = outbox ? outbox_preview(outbox, &out->arena, &previews, post) : 0;
    struct fields texts = {0};
    for (size_t i = 0; i < count; i++)
        fields_add(&out->arena, &texts,
                   FIELDS(TEXT_FIELD(previews[i].destination, previews[i].text)));
    struct fields rest =
        FIELDS(TEXT_FIELD("text", post->text), FIELD_IF(post->link, TEXT_FIELD("link", post->link)),
               FIELD_IF(count, OBJECT_FIELD("destinations", texts)));
    print_result(out, "post", NULL, "block {block}  {event}  {key}", post_fields(out, post, rest));
    print_post_text(out, NULL, post->text);
    for (size_t i = 0; i < count; i++)
        print_post_text(out, previews[i].destination, previews[i].text);
}

static void print_undecodables(struct printer *out, const struct post_batch *batch) {
    for (size_t i = 0; i < batch->undecodable_count; i++) {
        const struct undecodable *item = &batch->undecodables[i];
        if (i < UNDECODABLE_WARNINGS_MAX)
            log_warning("undecodable log %s in block %" PRId64 ": %s", item->key, item->block,
                        item->reason);
        print_result(out, "undecodable", NULL, NULL,
                     FIELDS(TEXT_FIELD("key", item->key), INTEGER_FIELD("block", item->block),
                            TEXT_FIELD("reason", item->reason)));
    }
    if (batch->undecodable_count > UNDECODABLE_WARNINGS_MAX)
        log_warning("%zu more logs up to block %" PRId64 " are undecodable",
                    batch->undecodable_count - UNDECODABLE_WARNINGS_MAX, batch->last_block);
}

static void on_stored(void *context, const struct post_batch *batch) {
    struct relay_command *command = context;
    struct outbox *previews = command->options.relay.outbox ? NULL : command->options.outbox;
    for (size_t i = 0; i < batch->post_count; i++) {
        print_post(command->out, &batch->posts[i].post, previews);
        if ((i + 1) % POSTS_PER_FLUSH == 0) printer_flush(command->out);
    }
    print_undecodables(command->out, batch);
    printer_flush(command->out);
    command->new_posts += (int64_t)batch->post_count;
}

static void on_progressed(void *context, const struct scan_progress *progress) {
    struct relay_command *command = context;
    struct meter *meter = &command->meter;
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
        progress->target, (int)(100 * done / (done + left)), command->new_posts,
        clock_duration_text(&arena, (int64_t)((double)(now_ms - meter->start_ms) * left / done)));
    arena_free(&arena);
}

static void on_reorged(void *context, const struct rewound *rewound) {
    struct relay_command *command = context;
    print_rewound(command->out, rewound);
    printer_flush(command->out);
}

/* On a destination's thread. */
static void on_delivery(void *context, const struct delivery *delivery) {
    static const char *const OUTCOMES[] = {
        [DELIVERY_POSTED] = "posted",
        [DELIVERY_HELD] = "held",
        [DELIVERY_PARKED] = "parked",
        [DELIVERY_SKIPPED] = "skipped",
    };
    struct printer out = {.form = ((struct relay_command *)context)->out->form};
    bool has_detail = delivery->detail && *delivery->detail;
    print_result(
        &out, "delivery", NULL,
        has_detail ? "{destination}: {outcome} {key} {printable}"
                   : "{destination}: {outcome} {key}",
        FIELDS(TEXT_FIELD("destination", delivery->destination), TEXT_FIELD("key", delivery->key),
               TEXT_FIELD("outcome", OUTCOMES[delivery->outcome]),
               TEXT_FIELD("detail", delivery->detail),
               WORDS_FIELD("printable",
                           has_detail ? text_printable(&out.arena, delivery->detail) : NULL)));
    printer_close(&out);
}

static void on_caught_up(void *context, const struct relay_health *relay) {
    struct relay_command *command = context;
    bool live = command->options.relay.outbox;
    const char *next = arena_printf(&command->out->arena, "%" PRId64, relay->cursor_block + 1);
    print_result(
        command->out, "scan", NULL,
        relay->head < relay->cursor_block
            ? "Waiting for block {next} to be final; block {head} is.{mode}"
            : "Read up to block {cursor}. New posts: {posts}.{mode}",
        FIELDS(BOOL_FIELD("live", live), INTEGER_FIELD("cursor", relay->cursor_block),
               INTEGER_FIELD("head", relay->head), INTEGER_FIELD("posts", command->new_posts),
               INTEGER_FIELD("undecodable", relay->undecodable_count), WORDS_FIELD("next", next),
               WORDS_FIELD("mode", live ? "" : " Dry run: nothing was published.")));
    printer_flush(command->out);
}

bool command_relay(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct relay_command command = {.out = invocation->out, .setup = setup};
    command.options = (struct relay_service_options){
        .relay.from_block = invocation->from_block,
        .relay.listener = {&command, on_identified, on_stored, on_progressed, on_reorged},
        .on_delivery = on_delivery,
        .on_caught_up = on_caught_up,
    };
    bool ok = relay_service_read(&command.options, setup, !invocation->is_service, err);
    stop_catch_signals(setup->clock->stop);
    ok = ok && relay_service_run(setup, &command.options, err);
    outbox_destroy(command.options.outbox);
    return ok;
}
