#include "chain/reader.h"

#include <string.h>

#include "chain/classify.h"
#include "chain/head_hash.h"
#include "chain/inquiry.h"
#include "chain/proof.h"

struct reader {
    struct arena *arena;
    struct rpc *rpc;
    struct viewpoint viewpoint;
    wei price;
    int64_t version;
    struct map plain;      /* Questions by method and params. */
    struct map parties;    /* By their `struct party_key` and code. */
    struct map executions; /* Questions by party, target and data. */
    struct party *last_party;
    struct question *last_execution;
    struct buffer key;          /* Room for one key of those maps. */
    struct questions questions; /* In the order asked. */
    size_t fetched;
    const struct rpc_call *first_with[RPC_UNKNOWN + 1];
};

struct reader *reader_create(struct arena *arena, struct rpc *rpc, const struct header *block) {
    struct reader *reader = ARENA_NEW(arena, struct reader, 1);
    *reader = (struct reader){
        .arena = arena,
        .rpc = rpc,
        .viewpoint = viewpoint_of(arena, block),
        .plain.arena = arena,
        .parties.arena = arena,
        .executions.arena = arena,
        .key.arena = arena,
    };
    reader->viewpoint.takes_overrides =
        endpoint_support(rpc->pool, pool_best(rpc->pool), OVERRIDE_STATE) != SUPPORT_LACKING;
    return reader;
}

const struct header *reader_block(const struct reader *reader) {
    return &reader->viewpoint.block;
}

void reader_look_ahead(struct reader *reader, const struct next_block *next) {
    struct viewpoint *viewpoint = &reader->viewpoint;
    struct pool *pool = reader->rpc->pool;
    const struct endpoint *endpoint = pool_best(pool);
    if (endpoint_support(pool, endpoint, OVERRIDE_BLOCK) == SUPPORT_UNKNOWN)
        endpoint = proof_seek(reader->rpc, NULL, reader->arena, viewpoint, true);
    viewpoint->takes_overrides &=
        endpoint_support(pool, endpoint, OVERRIDE_STATE) != SUPPORT_LACKING;
    enum support support = endpoint_support(pool, endpoint, OVERRIDE_BLOCK);
    viewpoint_look_back(viewpoint);
    if (support != SUPPORT_PROVEN && !(support == SUPPORT_LACKING && next->may_use_pending)) return;
    viewpoint->outlook = support == SUPPORT_PROVEN ? OUTLOOK_OVERRIDES : OUTLOOK_PENDING;
    viewpoint->next = *next;
    if (head_hash_keeps_number(reader->rpc, endpoint))
        viewpoint->next.number = viewpoint->block.number;
    if (!next->base_fee || endpoint_support(pool, endpoint, OVERRIDE_BASE_FEE) != SUPPORT_PROVEN)
        viewpoint->next.base_fee = viewpoint->block.base_fee;
}

const struct next_block *reader_next(const struct reader *reader) {
    return &reader->viewpoint.next;
}

bool reader_looks_ahead(const struct reader *reader) {
    return reader->viewpoint.outlook != OUTLOOK_HEAD;
}

static void *find_or_add(struct reader *reader, struct map *map, size_t size, bool *is_new) {
    size_t count = map->count;
    void *value = map_intern(map, bytes_of_buffer(&reader->key), size);
    *is_new = map->count > count;
    return value;
}

/* The call with this method and these two parts of its params. A new one has no params yet. */
static struct rpc_call *find_plain(struct reader *reader, const char *method, const char *first,
                                   const char *second) {
    reader->key.size = 0;
    buffer_puts(&reader->key, method);
    buffer_puts(&reader->key, first);
    buffer_puts(&reader->key, second);
    bool is_new;
    struct question *question = find_or_add(reader, &reader->plain, sizeof *question, &is_new);
    if (!is_new) return &question->call;
    question->call.method = arena_strdup(reader->arena, method);
    questions_add(reader->arena, &reader->questions, question);
    return &question->call;
}

const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params) {
    struct rpc_call *call = find_plain(reader, method, params, "");
    if (!call->params) call->params = arena_strdup(reader->arena, params);
    return call;
}

const struct rpc_call *reader_ask_at_block(struct reader *reader, const char *method,
                                           const char *before, const char *after) {
    struct rpc_call *call = find_plain(reader, method, before, after);
    if (call->params) return call;
    struct buffer params = {.arena = reader->arena};
    buffer_char(&params, '[');
    buffer_puts(&params, before);
    *call = viewpoint_call(&reader->viewpoint, call->method, &params, after);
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

/* Left alone, a simulated block has a base fee of 0, and lies a whole slot ahead. */
void reader_put_simulated_block(const struct reader *reader, struct buffer *out, const char *key,
                                wei price) {
    const struct viewpoint *viewpoint = &reader->viewpoint;
    wei time = wei_max(viewpoint->next.timestamp, viewpoint->block.timestamp + 1);
    wei base_fee = wei_min(viewpoint->next.base_fee, price);
    json_open(out, key, '{');
    json_put_text(out, "baseFeePerGas", wei_quantity(out->arena, base_fee));
    json_put_text(out, "time", wei_quantity(out->arena, time));
    json_close(out, '}');
}

/* All of an execution that makes it another question, but for its target, data and code. */
struct __attribute__((packed)) party_key {
    wei price;
    wei value;
    int64_t gas;
    struct address from;
    uint8_t role, outlook;
    bool has_sender, pays_itself, may_share, is_static;
};

static struct party *find_party(struct reader *reader, enum role role,
                                const struct execution *execution) {
    struct party_key key = {execution->price,     execution->call.value,
                            execution->gas,       *execution_sender(execution),
                            (uint8_t)role,        (uint8_t)reader->viewpoint.outlook,
                            execution->from,      execution->pays_itself,
                            execution->may_share, execution->is_static};
    struct party *party = reader->last_party;
    if (party && !party->execution.code.size && !execution->code.size &&
        memcmp(party + 1, &key, sizeof key) == 0)
        return party;
    reader->key.size = 0;
    buffer_append(&reader->key, &key, sizeof key);
    buffer_append(&reader->key, execution->code.data, execution->code.size);
    bool is_new;
    party = reader->last_party = find_or_add(reader, &reader->parties, sizeof *party, &is_new);
    if (!is_new) return party;
    *party = (struct party){role, .execution = *execution};
    party->execution.code.data = (const uint8_t *)(party + 1) + sizeof key;
    if (execution->from)
        party->execution.from = arena_copy(reader->arena, execution->from, ADDRESS_BYTES);
    return party;
}

static struct question *find_execution(struct reader *reader, struct party *party,
                                       const struct evm_call *call) {
    struct bytes data = call->data;
    reader->key.size = 0;
    buffer_append(&reader->key, &party, sizeof party);
    buffer_append(&reader->key, &call->to, ADDRESS_BYTES);
    buffer_append(&reader->key, data.data, data.size);
    bool is_new;
    struct question *question = find_or_add(reader, &reader->executions, sizeof *question, &is_new);
    if (!is_new) return question;
    question->call.method = party->role == ROLE_ESTIMATE ? "eth_estimateGas" : "eth_call";
    question->party = party;
    question->target =
        (struct bytes){(const uint8_t *)(question + 1) + sizeof party, ADDRESS_BYTES + data.size};
    questions_add(reader->arena, &reader->questions, question);
    return question;
}

/* A step that is run again asks in the same order, so most questions need no search. */
static const struct rpc_call *ask_to_run(struct reader *reader, enum role role,
                                         const struct execution *execution) {
    struct party *party = find_party(reader, role, execution);
    struct question *last = reader->last_execution, *question = last ? last->follower : NULL;
    if (!question || question->party != party || !question_is_call(question, &execution->call))
        question = find_execution(reader, party, &execution->call);
    if (last) last->follower = question;
    reader->last_execution = question;
    return &question->call;
}

const struct rpc_call *reader_execute(struct reader *reader, const struct execution *execution) {
    return ask_to_run(reader, ROLE_EXECUTION, execution);
}

const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas, bool is_static) {
    /* Static calls leave storage warm for each other, which would stretch a stated gas limit. */
    return ask_to_run(reader, ROLE_VIEW,
                      &(struct execution){from, *call, gas, reader->price, .may_share = true,
                                          .is_static = is_static && !gas});
}

const struct rpc_call *reader_estimate(struct reader *reader, const struct address *from,
                                       const struct evm_call *call) {
    return ask_to_run(reader, ROLE_ESTIMATE, &(struct execution){from, .call = *call});
}

void reader_set_price(struct reader *reader, wei price) {
    reader->price = price;
    reader->version++;
}

int64_t reader_version(const struct reader *reader) {
    return reader->version;
}

wei reader_price(const struct reader *reader) {
    return reader->price;
}

bool reader_takes_overrides(const struct reader *reader) {
    return reader->viewpoint.takes_overrides;
}

bool reader_fetch(struct reader *reader, struct error *err) {
    if (reader->fetched == reader->questions.count) return true;
    struct questions fresh = {reader->questions.items + reader->fetched,
                              reader->questions.count - reader->fetched};
    reader->fetched = reader->questions.count;
    enum outlook outlook = reader->viewpoint.outlook;
    bool ok = inquire(reader->rpc, reader->arena, &reader->viewpoint, fresh, err);
    reader->version += outlook != reader->viewpoint.outlook;
    if (ok && !head_hash_check(reader->rpc, reader->arena, &reader->viewpoint, fresh)) {
        reader->viewpoint.next.number = reader->viewpoint.block.number;
        /* With new parties, every execution is a new question. */
        reader->parties = (struct map){.arena = reader->arena};
        reader->last_party = NULL;
        reader->version++;
    }
    for (size_t i = 0; i < fresh.count; i++) {
        const struct rpc_call *call = &fresh.items[i]->call;
        if (!reader->first_with[call->status]) reader->first_with[call->status] = call;
    }
    return ok;
}

const struct rpc_call *reader_find(const struct reader *reader, enum rpc_status status) {
    if (reader->first_with[status]) return reader->first_with[status];
    for (size_t i = reader->fetched; i < reader->questions.count; i++)
        if (reader->questions.items[i]->call.status == status)
            return &reader->questions.items[i]->call;
    return NULL;
}

bool reader_met_pruned_state(const struct reader *reader) {
    for (size_t i = 0; i < reader->questions.count; i++)
        if (classify_is_pruned_state(&reader->questions.items[i]->call)) return true;
    return false;
}

enum eval reader_settle(struct reader *reader, eval_step *step, void *context, struct error *err) {
    enum eval outcome;
    while ((outcome = step(context, err)) == EVAL_PENDING) {
        INVARIANT(reader->fetched < reader->questions.count);
        if (!reader_fetch(reader, err)) return EVAL_UNANSWERED;
    }
    return outcome;
}
