#include "cli/queue_status.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cli/output.h"
#include "outbox/operator.h"

enum { PARKED_LINES_MAX = 10 };

static void print_json(struct buffer *out, const struct queue_status *queue) {
    output_open_line(out, "queue");
    json_put_text(out, "destination", queue->destination);
    json_put_integer(out, "posted", queue->posted);
    json_put_integer(out, "waiting", queue->waiting);
    json_put_text(out, "waiting_since",
                  queue->waiting_since_ms ? clock_text(out->arena, queue->waiting_since_ms) : NULL);
    json_put_text(out, "held", queue->held_key);
    json_put_text(out, "held_body", queue->held_body);
    json_put_text(out, "problem", queue->problem);
    json_open(out, "parked", '[');
    for (size_t i = 0; i < queue->parked_post_count; i++) {
        json_open(out, NULL, '{');
        json_put_text(out, "key", queue->parked_posts[i].key);
        json_put_text(out, "reason", queue->parked_posts[i].reason);
        json_close(out, '}');
    }
    json_close(out, ']');
    output_close_line(out);
}

static void print_report(struct arena *arena, struct buffer *out,
                         const struct queue_status *queue) {
    struct buffer summary = {.arena = arena};
    buffer_printf(&summary, "%" PRId64 " posted, %" PRId64 " waiting", queue->posted,
                  queue->waiting);
    if (queue->waiting_since_ms)
        buffer_printf(&summary, " since %s", clock_text(arena, queue->waiting_since_ms));
    if (queue->parked) buffer_printf(&summary, ", %" PRId64 " parked", queue->parked);
    output_field(out, arena_printf(arena, "  %s", queue->destination), buffer_text(&summary));
    if (queue->problem)
        output_field(out, queue->held_key ? "    held" : "    problem", queue->problem);
    if (queue->held_key) {
        output_field(out, "", queue->held_body);
        output_field(out, "", outbox_held_advice(arena, queue->destination, queue->held_key));
    }
    for (size_t i = 0; i < queue->parked_post_count && i < PARKED_LINES_MAX; i++) {
        const struct parked_post *post = &queue->parked_posts[i];
        output_field(out, "    parked", post->reason);
        output_field(out, "", outbox_parked_advice(arena, queue->destination, post->key));
    }
    if (queue->parked_post_count > PARKED_LINES_MAX)
        output_field(out, "", "--json lists every parked post.");
}

bool queue_print_status(const struct state *state, struct arena *arena, struct buffer *out,
                        bool json, struct error *err) {
    struct queue_status *queues;
    size_t count;
    if (!outbox_status(state, arena, &queues, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (json)
            print_json(out, &queues[i]);
        else
            print_report(arena, out, &queues[i]);
    }
    return true;
}
