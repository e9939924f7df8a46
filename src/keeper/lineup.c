#include "keeper/lineup.h"

#include <string.h>

#include "base/map.h"
#include "chain/sequence.h"

enum {
    AMPLE_GAS = 1 << 24, /* The most that EIP-7825 allows. */
    MARGIN_GAS = 5000,
    LAVISH_GAS = 100000,
};

/* The calls that one eth_simulateV1 runs. */
struct sequence {
    const struct pricing *pricing;
    struct lineup_call **calls;
    size_t count;
    struct simulated *ample; /* Once the node has answered. */
};

static enum eval finish(const struct pricing *pricing, struct lineup_call *call, enum eval outcome,
                        const struct error *err) {
    if (eval_has_failed(outcome))
        call->fault = arena_strdup(pricing->arena, err->message);
    else if (outcome == EVAL_DONE && !call->offer.refusal)
        call->offer.terms = offer_terms(pricing, &call->offer, call->reserved);
    return call->outcome = outcome;
}

static int64_t *remembered_limit(const struct pricing *pricing, const struct lineup_call *call) {
    return &pricing->memory->gas_limits[call->job->action - pricing->memory->actions];
}

static int64_t first_limit(const struct pricing *pricing, const struct lineup_call *call) {
    const struct lineup_memory *memory = pricing->memory;
    struct bytes data = call->offer.call.data;
    int64_t own = *remembered_limit(pricing, call);
    bool is_same_function = data.size >= SELECTOR_BYTES &&
                            memcmp(data.data, memory->last_selector, SELECTOR_BYTES) == 0;
    return own || !is_same_function ? own : memory->last_gas_limit;
}

/* Refunds hide up to a fifth of the gas that a call needs, and each nested call holds back a 64th.
 */
static int64_t with_margin(int64_t gas_used) {
    return gas_used + gas_used * 35 / 100 + MARGIN_GAS;
}

static bool needs_proof(const struct lineup_call *call) {
    return call->job && !call->job->action->gas;
}

/* With `ample`, leaves out the calls that failed in it, as they will not be sent. */
static const struct rpc_call *ask(const struct sequence *sequence, bool is_limited, size_t *count) {
    const struct pricing *pricing = sequence->pricing;
    struct execution *executions = ARENA_NEW(pricing->arena, struct execution, sequence->count);
    *count = 0;
    for (size_t i = 0; i < sequence->count; i++) {
        const struct lineup_call *call = sequence->calls[i];
        if (sequence->ample && sequence->ample[i].answer.status != RPC_OK) continue;
        int64_t gas = !needs_proof(call) || is_limited
                          ? call->gas
                          : (int64_t)wei_max(AMPLE_GAS, pricing->limits->gas_max);
        executions[(*count)++] =
            (struct execution){pricing->wallet, call->offer.call, gas, .price = call->offer.price};
    }
    return *count ? sequence_ask(pricing->reader, pricing->arena, executions, *count) : NULL;
}

/* A needless margin ties up funds, and some chains bill it. */
static bool is_lavish(const struct limits *limits, const struct lineup_call *call, int64_t used) {
    int64_t room = limits->chain->billing == BILLING_GAS_LIMIT ? used / 8 : used + LAVISH_GAS;
    return !call->is_signed && !call->gas_tries && call->gas > with_margin(used) + room;
}

/* False if no limit is left to try. */
static bool try_another_limit(const struct limits *limits, struct lineup_call *call, int64_t used) {
    bool starts_over = call->gas < with_margin(used) || is_lavish(limits, call, used);
    int64_t gas =
        (int64_t)wei_min(starts_over ? with_margin(used) : 2 * call->gas, limits->gas_max);
    if (gas == call->gas) return false;
    call->gas = gas;
    call->gas_tries++;
    return true;
}

enum proof { PROOF_PENDING, PROOF_REFUSED, PROOF_DONE };

/* Raises limits until the run under them equals the ample one. *end is the first call that no limit
 * serves, or the count; *falls_short says whether that call succeeded all the same. */
static enum proof prove_limits(struct sequence *sequence, size_t *end, bool *falls_short) {
    const struct limits *limits = sequence->pricing->limits;
    for (size_t i = 0; i < sequence->count; i++) {
        struct lineup_call *call = sequence->calls[i];
        int64_t used = sequence->ample[i].gas_used;
        if (needs_proof(call) && sequence->ample[i].answer.status == RPC_OK &&
            (call->gas < used || is_lavish(limits, call, used)))
            try_another_limit(limits, call, used);
    }
    for (bool has_changed = true; has_changed;) {
        size_t count;
        struct simulated *limited;
        struct error unknown;
        const struct rpc_call *answer = ask(sequence, true, &count);
        *end = sequence->count;
        if (!answer) break;
        if (answer->status == RPC_PENDING) return PROOF_PENDING;
        if (!sequence_read(sequence->pricing->arena, &limited, count, answer, &unknown))
            return PROOF_REFUSED;
        has_changed = false;
        for (size_t i = 0; i < *end; i++) {
            const struct simulated *ample = &sequence->ample[i];
            if (ample->answer.status != RPC_OK || simulated_equal(ample, limited++)) continue;
            if (needs_proof(sequence->calls[i]) &&
                try_another_limit(limits, sequence->calls[i], ample->gas_used)) {
                has_changed = true;
            } else if (!has_changed) {
                *end = i;
                *falls_short = limited[-1].answer.status == RPC_OK;
            }
        }
    }
    return PROOF_DONE;
}

/* Some chains add gas that no simulation shows, such as Arbitrum's for L1. If the first call's
 * estimate has any, every call is estimated. *out is then the least limit, and else 0. */
static enum eval ask_added_gas(const struct sequence *sequence, int64_t *out, size_t index) {
    size_t first = 0;
    while (!sequence->calls[first]->job) first++;
    int64_t estimate, used = sequence->ample ? sequence->ample[first].gas_used : 0;
    enum eval outcome =
        offer_ask_estimate(sequence->pricing, &estimate, &sequence->calls[first]->offer.call);
    *out = 0;
    if (outcome != EVAL_DONE || !sequence->ample || estimate <= with_margin(used)) return outcome;
    outcome = offer_ask_estimate(sequence->pricing, out, &sequence->calls[index]->offer.call);
    if (!*out) *out = sequence->ample[index].gas_used + estimate - used;
    return outcome;
}

static enum eval judge(const struct sequence *sequence, size_t index, struct gas_need gas,
                       struct error *err) {
    struct lineup_call *call = sequence->calls[index];
    struct simulation simulation;
    int64_t estimate;
    enum eval outcome =
        job_judge(call->job, &simulation, &call->offer.call, &sequence->ample[index], err);
    call->offer.refusal = simulation.refusal;
    if (outcome != EVAL_DONE || simulation.refusal) return outcome;
    if (ask_added_gas(sequence, &estimate, index) == EVAL_PENDING) return EVAL_PENDING;
    if (estimate > gas.expected) gas.expected = estimate;
    if (estimate > gas.least && needs_proof(call)) gas.least = estimate;
    if (estimate + estimate / 4 > gas.limit && needs_proof(call))
        gas.limit = estimate + estimate / 4;
    return offer_price(sequence->pricing, &call->offer, call->job->action, gas, simulation.bounty,
                       err);
}

static enum eval judge_all(const struct sequence *sequence, size_t end, bool falls_short) {
    const struct pricing *pricing = sequence->pricing;
    bool waits = false, follows_others = false;
    for (size_t i = 0; i < sequence->count; i++) {
        struct lineup_call *call = sequence->calls[i];
        const struct simulated *ample = &sequence->ample[i];
        bool has_failed = ample->answer.status != RPC_OK, was_behind = follows_others;
        struct gas_need gas = {ample->gas_used, call->gas, .limit = call->gas};
        struct error err;
        follows_others |= !has_failed;
        call->was_seen = !has_failed;
        call->is_deferred = i > end;
        if (!call->job || call->is_deferred) continue;
        if (i == end && needs_proof(call)) gas.does_less = falls_short;
        if (i == end && needs_proof(call) && !falls_short)
            gas.least = (int64_t)wei_max(gas.expected, call->gas + 1);
        enum eval outcome = judge(sequence, i, gas, &err);
        /* Only a simulation of its own can tell whether the others are the cause. */
        if (outcome == EVAL_FAILED && has_failed && was_behind) {
            call->is_deferred = !call->is_signed;
            call->offer.refusal = "it fails after the calls before it";
            outcome = EVAL_DONE;
        }
        waits |= finish(pricing, call, outcome, &err) == EVAL_PENDING;
    }
    return waits ? EVAL_PENDING : EVAL_DONE;
}

static void remember_limits(const struct sequence *sequence, size_t end) {
    for (int sweep = 0; sweep < 2; sweep++) {
        for (size_t i = 0; i < end; i++) {
            const struct lineup_call *call = sequence->calls[i];
            if (!needs_proof(call) || !call->was_seen) continue;
            int64_t *limit = remembered_limit(sequence->pricing, call);
            if (sweep == 0 || call->gas > *limit) *limit = call->gas;
            if (call->offer.call.data.size < SELECTOR_BYTES) continue;
            sequence->pricing->memory->last_gas_limit = *limit;
            memcpy(sequence->pricing->memory->last_selector, call->offer.call.data.data,
                   SELECTOR_BYTES);
        }
    }
}

/* Leaves out the jobs whose calls cannot be made, and asks for all that their prices will need. */
static enum eval begin_sequence(struct sequence *out, struct lineup_call *const *calls,
                                size_t count) {
    const struct pricing *pricing = out->pricing;
    bool waits = false;
    for (size_t i = 0; i < count; i++) {
        struct lineup_call *call = calls[i];
        struct error err;
        enum eval outcome = call->job
                                ? offer_begin(pricing, &call->offer, call->job, call->price, &err)
                                : EVAL_DONE;
        if (eval_has_failed(outcome)) finish(pricing, call, outcome, &err);
        waits |= outcome == EVAL_PENDING;
        if (outcome != EVAL_DONE) continue;
        *ARENA_PUSH(pricing->arena, out->calls, out->count) = call;
        if (!call->job) {
            call->offer.price = pricing->quote.price;
            continue;
        }
        if (!needs_proof(call)) call->gas = call->job->action->gas;
        if (!call->gas) call->gas = first_limit(pricing, call);
        if (needs_proof(call) && call->gas > pricing->limits->gas_max)
            call->gas = pricing->limits->gas_max;
        job_ask_ahead(call->job, &call->offer.call);
        offer_price(pricing, &call->offer, call->job->action, (struct gas_need){0}, 0, &err);
    }
    return waits ? EVAL_PENDING : EVAL_DONE;
}

/* EVAL_FAILED if the node would not; the memory then says what to do instead. */
static enum eval try_in_order(const struct pricing *pricing, struct lineup_call *const *calls,
                              size_t count) {
    struct lineup_memory *memory = pricing->memory;
    struct sequence sequence = {.pricing = pricing};
    if (begin_sequence(&sequence, calls, count) == EVAL_PENDING) return EVAL_PENDING;
    bool has_jobs = false, has_limits = true, falls_short = false;
    for (size_t i = 0; i < sequence.count; i++) {
        has_jobs |= sequence.calls[i]->job != NULL;
        has_limits &= sequence.calls[i]->gas > 0;
    }
    if (!has_jobs) return EVAL_DONE;

    size_t asked, end;
    int64_t estimate;
    struct error unknown;
    const struct rpc_call *answer = ask(&sequence, false, &asked);
    if (answer->status == RPC_PENDING) {
        if (has_limits) ask(&sequence, true, &asked);
        ask_added_gas(&sequence, &estimate, 0);
        return EVAL_PENDING;
    }
    enum proof proof = sequence_read(pricing->arena, &sequence.ample, asked, answer, &unknown)
                           ? prove_limits(&sequence, &end, &falls_short)
                           : PROOF_REFUSED;
    if (proof == PROOF_PENDING) return EVAL_PENDING;
    if (proof == PROOF_REFUSED) {
        memory->lacks_simulation = answer->status == RPC_UNSUPPORTED || count <= 2;
        memory->length_max = (count + 1) / 2;
        return EVAL_FAILED;
    }
    enum eval outcome = judge_all(&sequence, end, falls_short);
    remember_limits(&sequence, end);
    return outcome;
}

enum eval lineup_try_alone(const struct pricing *pricing, struct lineup_call *call) {
    struct error err;
    call->is_deferred = call->was_seen = false;
    if (!call->job) return call->outcome = EVAL_DONE;
    enum eval outcome = finish(
        pricing, call, offer_make(pricing, &call->offer, call->job, call->price, &err), &err);
    /* The gas probe fails where a contract admits no caller that has code. */
    if (outcome != EVAL_DONE || !call->offer.prospect.gas.is_unproven ||
        pricing->memory->lacks_simulation)
        return outcome;
    outcome = try_in_order(pricing, &call, 1);
    call->was_seen = false;
    if (outcome == EVAL_FAILED) return lineup_try_alone(pricing, call);
    return outcome == EVAL_PENDING ? outcome : call->outcome;
}

enum eval lineup_sketch(const struct pricing *pricing, struct lineup_call *call,
                        const struct gas_need *gas) {
    struct error err;
    return finish(pricing, call, offer_sketch(pricing, &call->offer, call->job, gas, &err), &err);
}

/* The contracts that the call touches, as text. Empty if the node does not say. */
static enum eval ask_contracts(const struct pricing *pricing, struct text_list *out,
                               const struct lineup_call *call) {
    struct arena *arena = pricing->arena;
    *out = (struct text_list){0};
    if (pricing->memory->lacks_access_lists) return EVAL_DONE;
    struct execution execution = {pricing->wallet, call->offer.call,
                                  .gas = pricing->limits->gas_max};
    struct buffer request = {.arena = arena};
    execution_put_transaction(&request, NULL, &execution);
    const struct rpc_call *answer =
        reader_ask_at_block(pricing->reader, "eth_createAccessList", buffer_text(&request), "");
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    pricing->memory->lacks_access_lists = answer->status == RPC_UNSUPPORTED;
    const cJSON *list = json_member(answer->result, "accessList"), *entry;
    if (!cJSON_IsArray(list) || json_text(answer->result, "error")) return EVAL_DONE;
    const char *wallet = hex_text(arena, BYTES_OF(pricing->wallet->bytes));
    text_list_add(arena, out, hex_text(arena, BYTES_OF(call->offer.call.to.bytes)));
    cJSON_ArrayForEach(entry, list) {
        const char *address = json_text(entry, "address");
        if (address && strcasecmp(address, wallet) != 0)
            text_list_add(arena, out, text_lower(arena, address));
    }
    return EVAL_DONE;
}

static bool will_be_mined(const struct lineup_call *call) {
    return !call->job || call->is_signed ||
           (call->outcome == EVAL_DONE && !call->offer.refusal && !call->offer.terms.objection);
}

/* Calls that touch no contract in common cannot depend on each other. */
static enum eval try_apart(const struct pricing *pricing, struct lineup_call *const *calls,
                           size_t count) {
    struct map touched = {.arena = pricing->arena};
    bool waits = false, has_unknown = false, has_any = false, has_new = false;
    for (size_t i = 0; i < count; i++) has_new |= calls[i]->job && !calls[i]->is_signed;
    for (size_t i = 0; i < count; i++) {
        struct lineup_call *call = calls[i];
        struct error unknown;
        struct text_list contracts = {0};
        bool is_new = call->job && !call->is_signed;
        bool has_call = !call->job || offer_begin(pricing, &call->offer, call->job, call->price,
                                                  &unknown) == EVAL_DONE;
        const char *target = hex_text(pricing->arena, BYTES_OF(call->offer.call.to.bytes));
        call->was_seen = false;
        call->is_deferred = is_new && has_call && (has_unknown || map_get(&touched, target));
        if (call->is_deferred) continue;
        enum eval listed =
            has_call && has_new ? ask_contracts(pricing, &contracts, call) : EVAL_DONE;
        bool is_pending = lineup_try_alone(pricing, call) == EVAL_PENDING || listed == EVAL_PENDING;
        waits |= is_pending;
        if (!is_pending && !will_be_mined(call)) continue;
        call->is_deferred = is_new && has_any && !contracts.count;
        for (size_t j = 0; is_new && j < contracts.count; j++)
            call->is_deferred |= map_get(&touched, contracts.items[j]) != NULL;
        if (call->is_deferred && !is_pending) continue;
        has_any = true;
        has_unknown |= listed == EVAL_DONE && has_call && !contracts.count;
        if (has_call) *map_slot(&touched, target) = call;
        for (size_t j = 0; j < contracts.count; j++) *map_slot(&touched, contracts.items[j]) = call;
    }
    return waits ? EVAL_PENDING : EVAL_DONE;
}

enum eval lineup_try(const struct pricing *pricing, struct lineup_call *const *calls,
                     size_t count) {
    const struct lineup_memory *memory = pricing->memory;
    if (count == 1)
        return lineup_try_alone(pricing, *calls) == EVAL_PENDING ? EVAL_PENDING : EVAL_DONE;
    if (memory->lacks_simulation) return try_apart(pricing, calls, count);
    size_t length = memory->length_max && memory->length_max < count ? memory->length_max : count;
    for (size_t i = 0; i < count; i++) calls[i]->is_deferred = i >= length;
    enum eval outcome = try_in_order(pricing, calls, length);
    if (outcome == EVAL_FAILED) return lineup_try(pricing, calls, count);
    for (size_t i = 0; outcome == EVAL_DONE && i < count; i++)
        if (calls[i]->is_deferred && calls[i]->is_signed &&
            lineup_try_alone(pricing, calls[i]) == EVAL_PENDING)
            outcome = EVAL_PENDING;
    return outcome;
}
