#include "profile_world.h"

#include <string.h>

#include "base/embedded.h"
#include "base/file.h"
#include "deployment/identity.h"
#include "expr/packed.h"
#include "profile/feed.h"
#include "profile/job.h"
#include "profile/load.h"
#include "profile/rules.h"

#define ONE "0x0000000000000000000000000000000000000001"

static const char MANIFEST[] =
    "{chainId: 1, job: '" ONE "', ids: [1, 2], pool: {fee: 3, name: a, data: '0x01'}}";

static const char PROFILE[] =
    "{name: p, core: job, params: {MIN: 1 ether}, contracts: {job: {address: manifest.job, abi: ["
    "'function size() view returns (uint n)', 'function has(int8, bytes2[]) view returns (bool)', "
    "'event E(address indexed who, int24 tick, uint big, (bool ok, bytes2) pair, string note, "
    "uint8[] ids)']}}, announce: [{event: job.E, let: {x: %s}, text: %s}]}";

enum { JOBS_TRIED_MAX = 4, BLOCK_NUMBER = 100 };

/* These stand in for the files, which are empty, and for the node, whose every answer is 1. */
const struct embedded_file embedded_files[] = {{0}};

bool file_read_text(struct arena *arena, char **out, const char *path, size_t bytes_max,
                    struct error *err) {
    (void)path, (void)bytes_max, (void)err;
    *out = arena_strdup(arena, "");
    return true;
}

bool file_is_stream(const char *path) {
    (void)path;
    return false;
}

const struct header *reader_block(const struct reader *reader) {
    static const struct header BLOCK = {.number = BLOCK_NUMBER, .timestamp = 1};
    (void)reader;
    return &BLOCK;
}

const struct next_block *reader_next(const struct reader *reader) {
    static const struct next_block NEXT = {.number = BLOCK_NUMBER + 1, .timestamp = 2};
    (void)reader;
    return &NEXT;
}

const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params) {
    static const cJSON WORD = {
        .type = cJSON_String,
        .valuestring = "0x0000000000000000000000000000000000000000000000000000000000000001"};
    static const struct rpc_call ANSWER = {"eth_call", .status = RPC_OK, .result = &WORD};
    (void)reader, (void)method, (void)params;
    return &ANSWER;
}

int64_t reader_version(const struct reader *reader) {
    (void)reader;
    return 0;
}

const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas, bool is_static) {
    (void)from, (void)call, (void)gas, (void)is_static;
    return reader_ask(reader, NULL, NULL);
}

const struct rpc_call *reader_account(struct reader *reader, const char *method,
                                      const struct address *address) {
    (void)address;
    return reader_ask(reader, method, NULL);
}

const struct rpc_call *reader_header(struct reader *reader, int64_t number) {
    (void)number;
    return reader_ask(reader, NULL, NULL);
}

enum eval reader_settle(struct reader *reader, eval_step *step, void *context, struct error *err) {
    (void)reader;
    return step(context, err);
}

bool rpc_succeeded(const struct rpc_call *call, struct error *err) {
    (void)err;
    return call->status == RPC_OK;
}

const char *http_ca_file(const struct settings *settings) {
    (void)settings;
    return NULL;
}

const struct fetcher_reply *fetcher_find(struct fetcher *fetcher, const char *key) {
    (void)fetcher, (void)key;
    return NULL;
}

void fetcher_ask(struct fetcher *fetcher, const struct fetch_terms *terms, const char *key,
                 const char *url, const char *body) {
    (void)fetcher, (void)terms, (void)key, (void)url;
    static struct arena arena;
    INVARIANT(!body || json_parse(&arena, body, strlen(body)));
    arena_reset(&arena);
}

/* Integers of 256 bits are all ones, and other values small. */
static struct abi_value sample(struct arena *arena, const struct abi_type *type) {
    uint8_t *word = arena_zeroed(arena, 1, WORD_BYTES);
    word[type->kind == ABI_FIXED_BYTES ? 0 : WORD_BYTES - 1] = 1;
    if (type->kind <= ABI_INT && type->size == 8 * WORD_BYTES) memset(word, 0xFF, WORD_BYTES);
    struct abi_value value = {type, .bytes = {word, WORD_BYTES}};
    if (type->kind == ABI_STRING) value.bytes = bytes_of_text("@all \xC3\xA9.com \xFF\n");
    if (type->depth) value.count = type->kind == ABI_ARRAY ? 1 : type->size;
    struct abi_value *items = ARENA_NEW(arena, struct abi_value, value.count);
    for (size_t i = 0; i < value.count; i++)
        items[i] = sample(arena, type->element ? type->element : type->fields[i].type);
    value.items = items;
    return value;
}

static struct evm_log sample_log(struct arena *arena, const struct abi_item *event) {
    struct evm_log log = {
        .topics = {event->hash}, .topic_count = abi_topic_count(event), .block_timestamp = 1};
    log.address.bytes[ADDRESS_BYTES - 1] = 1;
    struct abi_value *items = NULL, data = {.type = event->inputs};
    for (size_t i = 0; i < event->inputs->size; i++)
        if (!event->inputs->fields[i].indexed)
            *ARENA_PUSH(arena, items, data.count) = sample(arena, event->inputs->fields[i].type);
    data.items = items;
    struct buffer encoded = {.arena = arena};
    abi_encode(&encoded, &data);
    log.data = bytes_of_buffer(&encoded);
    return log;
}

/* What a log leaves in the store must read back, and is then the feed's supply. */
static void supply_feed(struct scope *scope, struct supply *out, const struct feed_rules *feed) {
    struct arena *arena = scope->evaluator.arena;
    struct feed_notes notes = {.arena = arena};
    struct error err;
    for (size_t i = 0; i < feed->sources.count; i++) {
        struct evm_log log = sample_log(arena, feed->sources.items[i].event);
        feed_note_log(scope, arena, &notes, feed, (struct feed_log){.log = &log}, &err);
    }
    struct value *items = ARENA_NEW(arena, struct value, notes.count);
    out->list = (struct value){VALUE_LIST, .items = items};
    for (const struct feed_note *note = notes.items; note && note < notes.items + notes.count;
         note++) {
        if (!note->cells) continue;
        INVARIANT(packed_read(arena, &items[out->list.count++], note->cells, feed->item));
        if (feed->kind != FEED_LOGS) continue;
        const struct trigger *trigger = trigger_unpack(arena, feed, note->key, note->cells);
        if (trigger) *ARENA_PUSH(arena, out->triggers, out->trigger_count) = trigger;
    }
}

static void exercise_action(struct scope *scope, const struct action *action) {
    struct job *jobs;
    size_t count;
    struct error err;
    if (jobs_of_action(scope, &jobs, &count, action, &err) != EVAL_DONE) return;
    for (size_t i = 0; i < count && i < JOBS_TRIED_MAX; i++) {
        const char *why_not;
        struct evm_call call;
        job_name(&jobs[i], &err);
        bool is_due;
        if (job_due(&jobs[i], &is_due, &err) == EVAL_DONE && !is_due)
            job_why_not(&jobs[i], &why_not);
        job_gather(&jobs[i], &err);
        job_inputs(&jobs[i]);
        job_call(&jobs[i], &call, &err);
    }
}

bool exercise_profile(struct arena *arena, const char *yaml) {
    static struct arena lasting;
    static struct manifest manifest = {.name = "manifest", .chain_id = 1};
    struct settings *settings = settings_create(arena);
    struct error err;
    settings_override(settings, "PRICES_URL", "http://127.0.0.1");
    settings_override(settings, "PRICES_KEY", "key");
    if (!manifest.document)
        INVARIANT(document_parse(&lasting, &manifest.document, manifest.name, MANIFEST, &err));

    const struct document *root;
    const struct profile *profile;
    const struct identity *identity;
    if (!document_parse(arena, &root, "profile", yaml, &err) ||
        !profile_compile(arena, &profile, root, &manifest, settings, &err) ||
        !identity_resolve(arena, &identity, profile, NULL, LINKS_CHECKED, &err))
        return false;
    struct scope *scope = scope_create(arena, profile, identity, NULL, NULL);
    scope->evaluator.fetcher = arena_alloc(arena, 1);
    scope_reads(scope, READS_ALL, &err);
    struct supply *supplies = ARENA_NEW(arena, struct supply, profile->rules->feed_count);
    for (size_t i = 0; i < profile->rules->feed_count; i++)
        supply_feed(scope, &supplies[i], profile->rules->feeds[i]);
    scope->supplies = supplies;
    for (size_t i = 0; i < profile->action_count; i++) exercise_action(scope, &profile->actions[i]);
    bool has_posted = false;
    for (size_t i = 0; i < profile->rules->entry_count; i++) {
        struct evm_log log = sample_log(arena, profile->rules->entries[i].source.event);
        struct announcement announcement;
        has_posted |= announce_word(scope, arena, &announcement, &log, NULL, &err) == EVAL_DONE &&
                      announcement.kind == ANNOUNCE_POST;
    }
    return has_posted;
}

static const char *quoted(struct arena *arena, const char *text) {
    struct buffer out = {.arena = arena};
    json_put_text(&out, NULL, text);
    return buffer_text(&out);
}

void exercise_announcement(struct arena *arena, const char *expression, const char *template) {
    static bool is_proven; /* Were PROFILE itself refused, no input would be tried at all. */
    is_proven = is_proven || exercise_profile(arena, arena_printf(arena, PROFILE, "1", "'{x}'"));
    INVARIANT(is_proven);
    exercise_profile(
        arena, arena_printf(arena, PROFILE, quoted(arena, expression), quoted(arena, template)));
}
