#include "relay/decode.h"

#include <string.h>

/* One walk over a range's logs. */
struct work {
    const struct post_decoder *decoder;
    struct decoding *decoding;
    struct arena *arena; /* The range's. */
    struct post_batch *batch;
    struct scope *scope;
    struct scope *former_scope;
    struct arena scratch; /* For one log. */
    const int64_t *fingerprints;
    size_t earlier_undecodable_count; /* Those that the search for children left. */
};

/* The present identity, with the former address of each contract that had one. */
static struct identity with_former_addresses(struct arena *arena,
                                             const struct deployment *deployment) {
    struct identity identity = *deployment->identity;
    struct module *modules =
        arena_copy(arena, identity.modules, identity.module_count * sizeof *modules);
    for (size_t i = 0; i < identity.module_count; i++) {
        const struct address *former = identity_address(&deployment->former, modules[i].name);
        if (former) modules[i].address = *former;
    }
    identity.modules = modules;
    return identity;
}

static struct log_filter filter_of(struct arena *arena, const struct profile *profile,
                                   const struct identity *identity, bool only_children) {
    return announce_filter(arena, profile, identity, only_children ? LOGS_OF_ORIGINS : LOGS_ALL);
}

struct log_filter decode_filter(void *decoder, struct arena *arena, bool only_children) {
    struct post_decoder *self = decoder;
    const struct profile *profile = self->deployment->profile;
    self->former = with_former_addresses(arena, self->deployment);
    struct log_filter present =
        filter_of(arena, profile, self->deployment->identity, only_children);
    struct log_filter former = filter_of(arena, profile, &self->former, only_children);
    self->present = filter_add(arena, present, NULL, 0);
    return filter_add(arena, present, former.addresses, former.address_count);
}

bool decode_is_factory(const void *decoder, const struct child *child) {
    const struct post_decoder *self = decoder;
    return announce_is_factory(self->deployment->profile, child);
}

static struct work begin_work(const struct post_decoder *decoder, struct decoding *decoding) {
    const struct profile *profile = decoder->deployment->profile;
    struct range *range = decoding->range;
    if (!range->decoded) range->decoded = ARENA_NEW(&range->arena, struct post_batch, 1);
    struct work work = {decoder, decoding, &range->arena, .batch = range->decoded};
    work.batch->last_block = range->to;
    work.earlier_undecodable_count = work.batch->undecodable_count;
    work.scope = scope_create(decoding->arena, profile, decoder->deployment->identity,
                              decoding->reader, NULL);
    work.former_scope =
        scope_create(decoding->arena, profile, &decoder->former, decoding->reader, NULL);
    return work;
}

static struct scope *scope_of(const struct work *work, const struct evm_log *log,
                              const struct child *emitter) {
    bool is_present = emitter || filter_has_address(&work->decoder->present, &log->address);
    return is_present ? work->scope : work->former_scope;
}

static const char *copy_or_null(struct arena *arena, const char *text) {
    return text ? arena_strdup(arena, text) : NULL;
}

static const char *key_of(struct work *work, const struct evm_log *log) {
    struct buffer key = {.arena = &work->scratch};
    hex_append(&key, BYTES_OF(log_origin(log)->bytes));
    buffer_char(&key, ':');
    wei_append(&key, log->log_index, UNIT_WEI);
    return arena_copy(work->arena, key.data, key.size);
}

static void add_undecodable(struct work *work, const struct evm_log *log, const char *reason) {
    struct post_batch *batch = work->batch;
    if (log->block_number < work->decoding->round->start_block) return;
    struct undecodable item = {key_of(work, log), log->block_number,
                               text_printable(work->arena, reason)};
    /* A factory's log may fail twice: as a child's creation, and as an announcement. */
    for (size_t i = 0; i < work->earlier_undecodable_count; i++)
        if (strcmp(batch->undecodables[i].key, item.key) == 0) return;
    *ARENA_PUSH(work->arena, batch->undecodables, batch->undecodable_count) = item;
}

static enum eval find_children(void *context, const struct evm_log *log,
                               const struct child *emitter, struct error *err) {
    struct work *work = context;
    struct child_list found;
    arena_reset(&work->scratch);
    enum eval eval = announce_find_children(scope_of(work, log, emitter), &work->scratch, &found,
                                            log, emitter, err);
    for (size_t i = 0; eval == EVAL_DONE && i < found.count; i++)
        range_add_child(work->decoding, &found.items[i], log);
    if (eval != EVAL_FAILED) return eval;
    add_undecodable(work, log, err->message);
    return EVAL_DONE;
}

bool decode_children(const void *decoder, struct decoding *decoding, size_t first,
                     struct error *err) {
    struct work work = begin_work(decoder, decoding);
    bool ok = range_each_log(decoding, first, find_children, &work, err);
    arena_free(&work.scratch);
    return ok;
}

static const char *payload_of(struct work *work, const struct evm_log *log,
                              const struct abi_value *arguments) {
    struct buffer json = {.arena = &work->scratch};
    json_open(&json, NULL, '{');
    json_put_text(&json, "address", address_text(&work->scratch, &log->address));
    abi_put_json(&json, "args", arguments);
    json_close(&json, '}');
    return arena_copy(work->arena, json.data, json.size);
}

static int64_t time_of(const struct fetched *fetched, const struct evm_log *log) {
    if (log->block_timestamp > 0) return log->block_timestamp;
    const struct header *first = &fetched->first, *last = &fetched->last;
    if (last->number <= first->number) return last->timestamp;
    double share =
        (double)(log->block_number - first->number) / (double)(last->number - first->number);
    return first->timestamp + (int64_t)(share * (double)(last->timestamp - first->timestamp));
}

static enum eval word(void *context, const struct evm_log *log, const struct child *emitter,
                      struct error *err) {
    struct work *work = context;
    const struct fetched *fetched = &work->decoding->fetched;
    struct arena *arena = work->arena;
    struct announcement words;
    if (log->block_number < work->decoding->round->start_block) return EVAL_DONE;
    arena_reset(&work->scratch);
    enum eval eval =
        announce_word(scope_of(work, log, emitter), &work->scratch, &words, log, emitter, err);
    if (eval != EVAL_DONE || words.kind == ANNOUNCE_NOTHING) return eval;
    if (words.kind == ANNOUNCE_UNDECODABLE) {
        add_undecodable(work, log, words.text);
        return EVAL_DONE;
    }
    ptrdiff_t index = log - fetched->logs.items;
    struct found_post *found = &work->batch->posts[index];
    found->post = (struct post){
        .key = key_of(work, log),
        .block = log->block_number,
        .event = arena_strdup(arena, words.event),
        .text = arena_strdup(arena, words.text),
        .brief = copy_or_null(arena, words.brief),
        .link = copy_or_null(arena, words.link),
        .to = copy_or_null(arena, words.to),
        .payload = work->decoder->with_payload ? payload_of(work, log, &words.arguments) : NULL,
    };
    found->block_time = time_of(fetched, log);
    found->fingerprint = work->fingerprints[index];
    if (words.has_value) {
        found->plot_name = copy_or_null(arena, words.value_name);
        found->plot_value = arena_printf(arena, "%.9g", words.value);
    }
    return EVAL_DONE;
}

bool decode_posts(const void *decoder, struct decoding *decoding, struct error *err) {
    struct work work = begin_work(decoder, decoding);
    struct post_batch *batch = work.batch;
    struct log_list logs = decoding->fetched.logs;
    work.fingerprints = logs_fingerprints(decoding->arena, logs);
    batch->posts = ARENA_NEW(work.arena, struct found_post, logs.count);
    bool ok = range_each_log(decoding, 0, word, &work, err);
    arena_free(&work.scratch);
    for (size_t i = 0; i < logs.count; i++)
        if (batch->posts[i].post.key) batch->posts[batch->post_count++] = batch->posts[i];
    decoding->range->is_durable = batch->post_count > 0;
    return ok;
}
