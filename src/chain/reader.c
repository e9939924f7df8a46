#include "chain/reader.h"

#include <string.h>

enum { BUCKETS_MIN = 32 };

struct question {
    struct rpc_call call;
    const char *text; /* The params, or the arguments before the block. */
    bool at_block;
    size_t digest;
    struct question *next_in_bucket;
};

struct reader {
    struct arena *arena;
    struct rpc *rpc;
    struct header block;
    const char *by_hash;
    const char *by_number;
    struct question **questions; /* In the order asked. */
    size_t count;
    size_t fetched;
    struct question **buckets;
    size_t bucket_count;
};

struct reader *reader_create(struct arena *arena, struct rpc *rpc, const struct header *block) {
    struct reader *reader = ARENA_NEW(arena, struct reader, 1);
    *reader = (struct reader){
        .arena = arena,
        .rpc = rpc,
        .block = *block,
        .by_hash = arena_printf(arena, "{\"blockHash\":\"%s\",\"requireCanonical\":true}",
                                hash_text(arena, &block->hash)),
        .by_number = arena_printf(arena, "\"%s\"", wei_quantity(arena, block->number)),
        .buckets = ARENA_NEW(arena, struct question *, BUCKETS_MIN),
        .bucket_count = BUCKETS_MIN};
    return reader;
}

const struct header *reader_block(const struct reader *reader) {
    return &reader->block;
}

/* FNV-1a. */
static size_t digest_of(const char *text) {
    uint64_t digest = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++) digest = (digest ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return (size_t)(digest ^ digest >> 32);
}

static void file_question(struct reader *reader, struct question *question) {
    struct question **bucket = &reader->buckets[question->digest % reader->bucket_count];
    question->next_in_bucket = *bucket;
    *bucket = question;
}

static void add_question(struct reader *reader, struct question *question) {
    if (reader->count == reader->bucket_count) {
        reader->bucket_count *= 4;
        reader->buckets = ARENA_NEW(reader->arena, struct question *, reader->bucket_count);
        for (size_t i = 0; i < reader->count; i++) file_question(reader, reader->questions[i]);
    }
    *ARENA_PUSH(reader->arena, reader->questions, reader->count) = question;
    file_question(reader, question);
}

static const char *with_block(struct reader *reader, const char *arguments, const char *block) {
    return arena_printf(reader->arena, "[%s%s%s]", arguments, *arguments ? "," : "", block);
}

static const struct rpc_call *ask(struct reader *reader, const char *method, const char *text,
                                  bool at_block) {
    size_t digest = digest_of(text);
    struct question *question = reader->buckets[digest % reader->bucket_count];
    for (; question; question = question->next_in_bucket)
        if (question->digest == digest && question->at_block == at_block &&
            strcmp(question->call.method, method) == 0 && strcmp(question->text, text) == 0)
            return &question->call;

    question = ARENA_NEW(reader->arena, struct question, 1);
    text = arena_strdup(reader->arena, text);
    *question = (struct question){.call = {arena_strdup(reader->arena, method), .params = text},
                                  .text = text,
                                  .at_block = at_block,
                                  .digest = digest};
    if (at_block) {
        question->call.params = with_block(reader, text, reader->by_hash);
        question->call.params_by_number = with_block(reader, text, reader->by_number);
    }
    add_question(reader, question);
    return &question->call;
}

const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params) {
    return ask(reader, method, params, false);
}

const struct rpc_call *reader_ask_at_block(struct reader *reader, const char *method,
                                           const char *arguments) {
    return ask(reader, method, arguments, true);
}

char *reader_call_json(struct arena *arena, const struct address *from, const struct evm_call *call,
                       int64_t gas) {
    struct buffer out = {.arena = arena};
    json_open(&out, NULL, '{');
    if (from) json_put_hex(&out, "from", BYTES_OF(from->bytes));
    json_put_hex(&out, "to", BYTES_OF(call->to.bytes));
    json_put_hex(&out, "data", call->data);
    if (gas) json_put_text(&out, "gas", wei_quantity(arena, gas));
    json_close(&out, '}');
    return buffer_text(&out);
}

const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas) {
    return ask(reader, "eth_call", reader_call_json(reader->arena, from, call, gas), true);
}

/* By number, because Besu takes no hash here; older nodes take no block at all. */
const struct rpc_call *reader_estimate(struct reader *reader, const struct address *from,
                                       const struct evm_call *call) {
    const char *object = reader_call_json(reader->arena, from, call, 0);
    const struct rpc_call *pinned =
        reader_ask(reader, "eth_estimateGas",
                   arena_printf(reader->arena, "[%s,%s]", object, reader->by_number));
    if (pinned->status != RPC_INVALID) return pinned;
    return reader_ask(reader, "eth_estimateGas", arena_printf(reader->arena, "[%s]", object));
}

const struct rpc_call *reader_account(struct reader *reader, const char *method,
                                      const struct address *address) {
    struct buffer argument = {.arena = reader->arena};
    json_put_hex(&argument, NULL, BYTES_OF(address->bytes));
    return ask(reader, method, buffer_text(&argument), true);
}

bool reader_has_pending(const struct reader *reader) {
    return reader->fetched < reader->count;
}

bool reader_fetch(struct reader *reader, struct error *err) {
    size_t count = reader->count - reader->fetched;
    if (count == 0) return true;
    struct question **pending = reader->questions + reader->fetched;
    reader->fetched = reader->count;
    struct rpc_call **calls = ARENA_NEW(reader->arena, struct rpc_call *, count);
    for (size_t i = 0; i < count; i++) calls[i] = &pending[i]->call;
    return rpc_batch(reader->rpc, reader->arena, calls, count, err);
}
