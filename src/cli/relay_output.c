#include "cli/relay_output.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cli/output.h"

enum { UNDECODABLE_WARNINGS_MAX = 10 }; /* For one range. */

static void open_post_line(struct buffer *out, const char *type, const struct post *post) {
    output_open_line(out, type);
    json_put_text(out, "key", post->key);
    json_put_integer(out, "block", post->block);
    json_put_text(out, "event", post->event);
}

static void put_post(struct buffer *out, const struct post *post, const struct preview *previews,
                     size_t preview_count) {
    open_post_line(out, "post", post);
    json_put_text(out, "text", post->text);
    if (post->link) json_put_text(out, "link", post->link);
    if (preview_count > 0) {
        json_open(out, "destinations", '{');
        for (size_t i = 0; i < preview_count; i++)
            json_put_text(out, previews[i].destination, previews[i].text);
        json_close(out, '}');
    }
    output_close_line(out);
}

static void print_indented(struct buffer *out, const char *text) {
    for (const char *end; *(end = strchrnul(text, '\n')); text = end + 1) {
        buffer_append(out, text, (size_t)(end - text));
        buffer_puts(out, "\n    ");
    }
    buffer_puts(out, text);
    buffer_char(out, '\n');
}

static void print_post(struct buffer *out, const struct post *post, const struct preview *previews,
                       size_t preview_count) {
    buffer_printf(out, "block %" PRId64 "  %s  %s\n  ", post->block, post->event, post->key);
    print_indented(out, post->text);
    for (size_t i = 0; i < preview_count; i++) {
        buffer_printf(out, "  %s: ", previews[i].destination);
        print_indented(out, previews[i].text);
    }
}

static void report_return(struct buffer *out, bool json, const struct post *post) {
    if (json) {
        open_post_line(out, "restored", post);
        output_close_line(out);
    } else {
        buffer_printf(out, "block %" PRId64 "  %s  %s is back, and is not announced twice\n",
                      post->block, post->event, post->key);
    }
}

static void report_undecodables(struct buffer *out, bool json, const struct post_batch *batch) {
    for (size_t i = 0; i < batch->undecodable_count; i++) {
        const struct undecodable *item = &batch->undecodables[i];
        if (i < UNDECODABLE_WARNINGS_MAX)
            log_warning("undecodable log %s in block %" PRId64 ": %s", item->key, item->block,
                        item->reason);
        if (!json) continue;
        output_open_line(out, "undecodable");
        json_put_text(out, "key", item->key);
        json_put_integer(out, "block", item->block);
        json_put_text(out, "reason", item->reason);
        output_close_line(out);
    }
    if (batch->undecodable_count > UNDECODABLE_WARNINGS_MAX)
        log_warning("%zu more logs up to block %" PRId64 " are undecodable",
                    batch->undecodable_count - UNDECODABLE_WARNINGS_MAX, batch->last_block);
}

void relay_output_range(struct buffer *out, bool json, const struct post_batch *batch,
                        struct outbox *previews) {
    struct arena arena = {0};
    for (size_t i = 0; i < batch->post_count; i++) {
        const struct post *post = &batch->posts[i].post;
        if (post_has_returned(post)) {
            report_return(out, json, post);
            continue;
        }
        struct preview *texts = NULL;
        size_t count = previews ? outbox_preview(previews, &arena, &texts, post) : 0;
        (json ? put_post : print_post)(out, post, texts, count);
        arena_reset(&arena);
    }
    arena_free(&arena);
    report_undecodables(out, json, batch);
}

void relay_output_rewound(struct buffer *out, bool json, const struct rewound *rewound) {
    if (json) {
        output_open_line(out, "rewind");
        json_put_integer(out, "block", rewound->block);
        json_put_integer(out, "withdrawn", rewound->withdrawn_count);
        output_close_line(out);
    } else {
        buffer_printf(out, "Back at block %" PRId64 "; posts withdrawn: %" PRId64 "\n",
                      rewound->block, rewound->withdrawn_count);
    }
    for (size_t i = 0; i < rewound->listed_count; i++) {
        const struct withdrawal *item = &rewound->withdrawals[i];
        if (json) {
            open_post_line(out, "withdrawn", &item->post);
            json_put_bool(out, "sent", item->was_sent);
            output_close_line(out);
        } else {
            buffer_printf(out, "  block %" PRId64 "  %s  %s  %s\n", item->post.block,
                          item->post.event, item->post.key,
                          item->was_sent ? "already sent, and will not be repeated" : "not sent");
        }
    }
}

void relay_output_delivery(struct buffer *out, bool json, const struct delivery *delivery) {
    static const char *const OUTCOMES[] = {
        [DELIVERY_POSTED] = "posted",
        [DELIVERY_HELD] = "held",
        [DELIVERY_PARKED] = "parked",
        [DELIVERY_SKIPPED] = "skipped",
    };
    const char *outcome = OUTCOMES[delivery->outcome];
    if (json) {
        output_open_line(out, "delivery");
        json_put_text(out, "destination", delivery->destination);
        json_put_text(out, "key", delivery->key);
        json_put_text(out, "outcome", outcome);
        json_put_text(out, "detail", delivery->detail);
        output_close_line(out);
    } else {
        buffer_printf(out, "%s: %s %s", delivery->destination, outcome, delivery->key);
        if (delivery->detail && *delivery->detail)
            buffer_printf(out, " %s", text_printable(out->arena, delivery->detail));
        buffer_char(out, '\n');
    }
}
