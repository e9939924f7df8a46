#include "chain/reader.h"

#include "base/map.h"
#include "chain/classify.h"

struct reader {
    struct arena *arena;
    struct rpc *rpc;
    struct header block;
    struct next_block next;
    const char *by_hash;
    const char *by_number;
    wei price;
    bool forgoes_overrides;
    struct map known;        /* Calls by method and params. */
    struct buffer key;       /* Room for one key of that map. */
    struct rpc_call **calls; /* In the order asked. */
    size_t count;
    size_t fetched;
};

struct reader *reader_create(struct arena *arena, struct rpc *rpc, const struct header *block) {
    struct reader *reader = ARENA_NEW(arena, struct reader, 1);
    *reader = (struct reader){
        .arena = arena,
        .rpc = rpc,
        .block = *block,
        .next = {block->number, block->timestamp, .base_fee = block->base_fee},
        .by_hash = arena_printf(arena, "{\"blockHash\":\"%s\",\"requireCanonical\":true}",
                                hash_text(arena, &block->hash)),
        .by_number = arena_printf(arena, "\"%s\"", wei_quantity(arena, block->number)),
        .known.arena = arena,
        .key.arena = arena,
    };
    return reader;
}

const struct header *reader_block(const struct reader *reader) {
    return &reader->block;
}

void reader_look_ahead(struct reader *reader, const struct next_block *next) {
    (void)reader, (void)next; /* No endpoint is proven to honour block overrides. */
}

const struct next_block *reader_next(const struct reader *reader) {
    return &reader->next;
}

bool reader_looks_ahead(const struct reader *reader) {
    return reader->next.number != reader->block.number;
}

/* The call with this method and these two parts of its params. A new one has no params yet. */
static struct rpc_call *find_or_add(struct reader *reader, const char *method, const char *first,
                                    const char *second) {
    reader->key.size = 0;
    buffer_puts(&reader->key, method);
    buffer_puts(&reader->key, first);
    buffer_puts(&reader->key, second);
    const char *key = buffer_text(&reader->key);
    struct rpc_call *call = map_get(&reader->known, key);
    if (call) return call;
    call = ARENA_NEW(reader->arena, struct rpc_call, 1);
    call->method = arena_strdup(reader->arena, method);
    *map_slot(&reader->known, arena_strdup(reader->arena, key)) = call;
    *ARENA_PUSH(reader->arena, reader->calls, reader->count) = call;
    return call;
}

const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params) {
    struct rpc_call *call = find_or_add(reader, method, params, "");
    if (!call->params) call->params = arena_strdup(reader->arena, params);
    return call;
}

const struct rpc_call *reader_ask_at_block(struct reader *reader, const char *method,
                                           const char *before, const char *after) {
    struct rpc_call *call = find_or_add(reader, method, before, after);
    if (call->params) return call;
    call->params = arena_printf(reader->arena, "[%s,%s%s]", before, reader->by_hash, after);
    call->params_by_number =
        arena_printf(reader->arena, "[%s,%s%s]", before, reader->by_number, after);
    return call;
}

const struct rpc_call *reader_account(struct reader *reader, const char *method,
                                      const struct address *address) {
    struct buffer argument = {.arena = reader->arena};
    json_put_hex(&argument, NULL, BYTES_OF(address->bytes));
    return reader_ask_at_block(reader, method, buffer_text(&argument), "");
}

const struct rpc_call *reader_header(struct reader *reader, int64_t number) {
    struct rpc_call call = header_call(reader->arena, number);
    return reader_ask(reader, call.method, call.params);
}

void execution_put_transaction(struct buffer *out, const char *key,
                               const struct execution *execution) {
    struct arena *arena = out->arena;
    json_open(out, key, '{');
    if (execution->from) json_put_hex(out, "from", BYTES_OF(execution->from->bytes));
    json_put_hex(out, "to", BYTES_OF(execution->call.to.bytes));
    json_put_hex(out, "data", execution->call.data);
    if (execution->call.value)
        json_put_text(out, "value", wei_quantity(arena, execution->call.value));
    if (execution->gas) json_put_text(out, "gas", wei_quantity(arena, execution->gas));
    if (execution->price) json_put_text(out, "gasPrice", wei_quantity(arena, execution->price));
    json_close(out, '}');
}

void execution_put_funding(struct buffer *out, const char *key, const struct execution *execution) {
    json_open(out, key, '{');
    json_open(out, hex_text(out->arena, BYTES_OF(execution->from->bytes)), '{');
    json_put_text(out, "balance", wei_quantity(out->arena, WEI_MAX));
    if (execution->code.size) json_put_hex(out, "code", execution->code);
    json_close(out, '}');
    json_close(out, '}');
}

/* Left alone, a simulated block has a base fee of 0, and lies a whole slot ahead. */
void reader_put_simulated_block(const struct reader *reader, struct buffer *out, const char *key,
                                wei price) {
    int64_t time = (int64_t)wei_max(reader->next.timestamp, reader->block.timestamp + 1);
    wei base_fee = wei_min(reader->next.base_fee, price);
    json_open(out, key, '{');
    json_put_text(out, "baseFeePerGas", wei_quantity(out->arena, base_fee));
    json_put_text(out, "time", wei_quantity(out->arena, time));
    json_close(out, '}');
}

static const char *transaction_json(struct arena *arena, const struct execution *execution) {
    struct buffer out = {.arena = arena};
    execution_put_transaction(&out, NULL, execution);
    return buffer_text(&out);
}

static const char *override_json(struct arena *arena, const struct execution *execution) {
    struct buffer out = {.arena = arena};
    execution_put_funding(&out, NULL, execution);
    return buffer_text(&out);
}

static const struct rpc_call *ask_call(struct reader *reader, const struct execution *execution,
                                       bool overrides) {
    struct arena *arena = reader->arena;
    return reader_ask_at_block(
        reader, "eth_call", transaction_json(arena, execution),
        overrides ? arena_printf(arena, ",%s", override_json(arena, execution)) : "");
}

const struct rpc_call *reader_execute(struct reader *reader, const struct execution *execution) {
    if (execution->code.size) return ask_call(reader, execution, true);
    bool is_free = !execution->price && !execution->call.value;
    if (is_free || execution->pays_itself) return ask_call(reader, execution, false);

    static const struct address NOBODY;
    struct execution funded = *execution, unpriced = *execution;
    if (!funded.from) funded.from = &NOBODY;
    unpriced.price = 0;
    if (reader->forgoes_overrides) return ask_call(reader, &unpriced, false);
    const struct rpc_call *call = ask_call(reader, &funded, true);
    bool refused = call->status == RPC_INVALID || call->status == RPC_UNSUPPORTED ||
                   call->status == RPC_NO_FUNDS;
    if (!refused && call->status != RPC_UNKNOWN) return call;
    call = ask_call(reader, &unpriced, false);
    reader->forgoes_overrides = refused && (call->status == RPC_OK || call->status == RPC_REVERT);
    return call;
}

const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas) {
    return reader_execute(reader, &(struct execution){from, *call, gas, .price = reader->price});
}

/* By number, because Besu takes no hash here; older nodes take no block at all. */
const struct rpc_call *reader_estimate(struct reader *reader, const struct address *from,
                                       const struct evm_call *call) {
    const char *object = transaction_json(reader->arena, &(struct execution){from, .call = *call});
    const struct rpc_call *pinned =
        reader_ask(reader, "eth_estimateGas",
                   arena_printf(reader->arena, "[%s,%s]", object, reader->by_number));
    if (pinned->status != RPC_INVALID) return pinned;
    return reader_ask(reader, "eth_estimateGas", arena_printf(reader->arena, "[%s]", object));
}

void reader_set_price(struct reader *reader, wei price) {
    reader->price = price;
}

wei reader_price(const struct reader *reader) {
    return reader->price;
}

bool reader_takes_overrides(const struct reader *reader) {
    return !reader->forgoes_overrides;
}

void reader_forgo_overrides(struct reader *reader) {
    reader->forgoes_overrides = true;
}

bool reader_fetch(struct reader *reader, struct error *err) {
    size_t first = reader->fetched;
    if (first == reader->count) return true;
    reader->fetched = reader->count;
    return rpc_batch(reader->rpc, reader->arena, reader->calls + first, reader->count - first, err);
}

const struct rpc_call *reader_find(const struct reader *reader, enum rpc_status status) {
    for (size_t i = 0; i < reader->count; i++)
        if (reader->calls[i]->status == status) return reader->calls[i];
    return NULL;
}

bool reader_met_pruned_state(const struct reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (classify_is_pruned_state(reader->calls[i])) return true;
    return false;
}

enum eval reader_settle(struct reader *reader, eval_step *step, void *context, struct error *err) {
    enum eval outcome;
    while ((outcome = step(context, err)) == EVAL_PENDING) {
        INVARIANT(reader->fetched < reader->count);
        if (!reader_fetch(reader, err)) return EVAL_UNANSWERED;
    }
    return outcome;
}
