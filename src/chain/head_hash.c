#include "chain/head_hash.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "chain/crosscheck.h"
#include "chain/rpc.h"

enum { TRIALS_MAX = 16, FUNCTION_BYTES = ADDRESS_BYTES + SELECTOR_BYTES };

struct trial {
    const struct question *question;
    struct check_record *check_record;
    struct rpc_call call;
    struct rpc_call simulation;
};

static bool hides_hash(const struct rpc *rpc, const struct endpoint *endpoint) {
    return endpoint && endpoint_support(rpc->pool, endpoint, OVERRIDE_HEAD_HASH) == SUPPORT_LACKING;
}

bool head_hash_keeps_number(const struct rpc *rpc, const struct endpoint *endpoint) {
    return hides_hash(rpc, endpoint) &&
           pool_now_ms(rpc->pool) < rpc->call_notes.keeps_number_until_ms;
}

static bool is_contract_answer(const struct question *question) {
    const struct party *party = question->party;
    return party && party->role != ROLE_ESTIMATE && !party->execution.code.size &&
           (question->call.status == RPC_OK || question->call.status == RPC_REVERT);
}

static size_t function_size(const struct question *question) {
    return MIN(question->target.size, (size_t)FUNCTION_BYTES);
}

static bool is_like(const struct question *a, const struct question *b) {
    return a->party == b->party && a->call.status == b->call.status &&
           function_size(a) == function_size(b) &&
           memcmp(a->target.data, b->target.data, function_size(a)) == 0;
}

/* NULL if it needs no trial. A call that may be sent is tried at every contract, but only once,
 * since the trial delays it. */
static struct check_record *take_turn(struct rpc *rpc, const struct question *question) {
    bool has_returned = question->call.status == RPC_OK;
    bool may_be_sent = has_returned && question->party->role == ROLE_EXECUTION &&
                       !question->party->execution.may_share;
    uint8_t key[FUNCTION_BYTES + 1] = {[FUNCTION_BYTES] = has_returned};
    memcpy(key, question->target.data, function_size(question));
    if (!may_be_sent) memset(key, 0, ADDRESS_BYTES);
    struct check_record *check_record =
        call_notes_hash_check_record(&rpc->call_notes, BYTES_OF(key));
    if (!check_record_add(check_record, question_address(question), pool_now_ms(rpc->pool)))
        return NULL;
    if (may_be_sent) check_record->until_ms = INT64_MAX;
    return check_record;
}

static void write_trial(struct arena *arena, struct trial *trial, struct viewpoint viewpoint) {
    struct execution execution = question_execution(trial->question);
    /* A simulated block must be younger than its parent. */
    viewpoint.next.timestamp = MAX(viewpoint.next.timestamp, viewpoint.block.timestamp + 1);
    trial->call = execution_call(&execution, arena, &viewpoint);

    struct buffer block = {.arena = arena};
    json_open(&block, NULL, '{');
    json_open(&block, "blockOverrides", '{');
    json_put_text(&block, "time", wei_quantity(arena, viewpoint.next.timestamp));
    json_put_text(&block, "baseFeePerGas",
                  wei_quantity(arena, wei_min(viewpoint.next.base_fee, execution.price)));
    json_close(&block, '}');
    if (execution_needs_override(&execution))
        execution_put_funding(&block, "stateOverrides", &execution);
    json_open(&block, "calls", '[');
    execution_put_transaction(&block, NULL, &execution);
    trial->simulation = (struct rpc_call){
        "eth_simulateV1", .params = arena_printf(arena, "[{\"blockStateCalls\":[%s]}]},%s]",
                                                 buffer_text(&block), viewpoint.by_hash)};
}

enum finding { FOUND_SAME, FOUND_NOTHING, FOUND_DIFFERENT };

static enum finding compare(const struct trial *trial) {
    const cJSON *block = cJSON_GetArrayItem(trial->simulation.result, 0);
    const cJSON *simulated = cJSON_GetArrayItem(json_member(block, "calls"), 0);
    const char *output = json_text(simulated, "returnData");
    const char *result = cJSON_GetStringValue(trial->call.result);
    int64_t status;
    if (!hex_parse_quantity(&status, json_text(simulated, "status")) ||
        (!result && trial->call.status != RPC_REVERT))
        return FOUND_NOTHING;
    bool is_same = status ? result && output && strcasecmp(result, output) == 0 : !result;
    return is_same ? FOUND_SAME : FOUND_DIFFERENT;
}

static bool run_trials(struct rpc *rpc, struct arena *arena, struct trial *trials, size_t count) {
    struct rpc_call *calls[2 * TRIALS_MAX];
    for (size_t i = 0; i < count; i++) {
        calls[2 * i] = &trials[i].call;
        calls[2 * i + 1] = &trials[i].simulation;
    }
    struct error unanswered;
    bool is_answered = rpc_batch_at(rpc, rpc->answerer, arena, calls, 2 * count, &unanswered);
    bool is_proven = true;
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        enum finding finding = is_answered ? compare(trial) : FOUND_NOTHING;
        if (finding == FOUND_SAME) continue;
        trial->check_record->until_ms = 0;
        is_proven = false;
        if (finding == FOUND_NOTHING) continue;
        log_info("%s seems to read the last block's hash, which this node hides from a call in the "
                 "next block; jobs that a block number times will land one block later",
                 address_text(arena, question_address(trial->question)));
        rpc->call_notes.keeps_number_until_ms = INT64_MAX;
        return false;
    }
    if (!is_proven)
        rpc->call_notes.keeps_number_until_ms = pool_now_ms(rpc->pool) + REFUSAL_KEPT_MS;
    return is_proven;
}

bool head_hash_check(struct rpc *rpc, struct arena *arena, const struct viewpoint *viewpoint,
                     struct questions questions) {
    if (viewpoint->outlook != OUTLOOK_OVERRIDES || viewpoint->block.l1_number ||
        viewpoint->next.number == viewpoint->block.number || !hides_hash(rpc, rpc->answerer))
        return true;
    if (head_hash_keeps_number(rpc, rpc->answerer)) return false;
    struct trial trials[TRIALS_MAX];
    size_t count = 0;
    const struct question *last = NULL;
    for (size_t i = 0; i < questions.count && count < TRIALS_MAX; i++) {
        size_t at = ((size_t)viewpoint->block.number + i) % questions.count;
        const struct question *question = questions.items[at];
        if (!is_contract_answer(question) || (last && is_like(last, question))) continue;
        last = question;
        trials[count] = (struct trial){question, .check_record = take_turn(rpc, question)};
        if (trials[count].check_record) write_trial(arena, &trials[count++], *viewpoint);
    }
    return count == 0 || run_trials(rpc, arena, trials, count);
}
