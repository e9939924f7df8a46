#include "chain/parcel.h"

#include <string.h>
#include <sys/param.h>

#include "evm/bulk.h"
#include "evm/tx.h"

enum {
    BULK_CALLS_MIN = 4, /* Fewer are asked alone, which needs no override. */
    BULK_INPUT_BYTES_MAX = 192 << 10,
    RUN_BYTES = ADDRESS_BYTES + 4,
    OVERHEAD_GAS = 1000, /* Of the program, for each call. */
    COLD_TARGET_GAS = 2700,
    BYTE_GAS = 16,
    FLOOR_BYTE_GAS = 40,
    SINGLE_CALLS_MAX = 100,
    PARTS_MAX = 16,
};

void questions_add(struct arena *arena, struct questions *list, struct question *question) {
    *ARENA_PUSH(arena, list->items, list->count) = question;
}

const struct address *question_address(const struct question *question) {
    return (const struct address *)question->target.data;
}

static struct bytes data_of(const struct question *question) {
    return (struct bytes){question->target.data + ADDRESS_BYTES,
                          question->target.size - ADDRESS_BYTES};
}

bool question_is_call(const struct question *question, const struct evm_call *call) {
    return bytes_equal(data_of(question), call->data) &&
           address_equal(question_address(question), &call->to);
}

struct execution question_execution(const struct question *question) {
    struct execution execution = question->party->execution;
    execution.call.to = *question_address(question);
    execution.call.data = data_of(question);
    return execution;
}

bool question_runs_code(const struct question *question) {
    return question->party || strcmp(question->call.method, "eth_simulateV1") == 0;
}

static int64_t share_gas(const struct execution *execution) {
    return execution->gas ? execution->gas - TX_TRANSFER_GAS : BULK_SHARE_GAS_MAX;
}

bool question_may_share(const struct question *question) {
    if (!question->party) return false;
    const struct execution *execution = &question->party->execution;
    size_t size = data_of(question).size;
    /* An answer counts only if it took less than half of its gas. The rest pays for the data. */
    return execution->may_share && !execution->code.size && !execution->call.value &&
           !execution->pays_itself && size >= SELECTOR_BYTES && size <= BULK_DATA_BYTES_MAX &&
           (int64_t)size * FLOOR_BYTE_GAS < share_gas(execution) / 2 &&
           !address_equal(question_address(question), execution_sender(execution));
}

static void add_parcel(struct arena *arena, struct parcels *out, struct question **first,
                       size_t count, bool is_bulk) {
    if (count)
        *ARENA_PUSH(arena, out->items, out->count) =
            (struct parcel){{first, count}, .is_bulk = is_bulk};
}

/* How many of the questions the program is likely to get through. */
static size_t count_fitting(struct questions questions, struct bulk_limits limits) {
    int64_t gas = (limits.gas - limits.gas / BULK_SHARES - BULK_RESERVE_GAS) / 8 * 7;
    int64_t input = MIN(BULK_INPUT_BYTES_MAX, limits.gas / 2 / FLOOR_BYTE_GAS);
    int64_t output = (int64_t)BULK_OUTPUT_BYTES / 8 * 7;
    size_t count = 0;
    for (; count < MIN(questions.count, limits.calls) && gas > 0 && input > 0 && output > 0;
         count++) {
        const struct question *question = questions.items[count];
        bool starts_run = !count || !address_equal(question_address(question),
                                                   question_address(questions.items[count - 1]));
        int64_t bytes = (int64_t)data_of(question).size + (starts_run ? RUN_BYTES : 0);
        input -= bytes;
        gas -= question->family->gas + OVERHEAD_GAS + (starts_run ? COLD_TARGET_GAS : 0) +
               bytes * BYTE_GAS;
        output -= question->family->answer_bytes;
    }
    return MAX(count, 1);
}

static void pack_party(struct arena *arena, struct parcels *out, struct questions *singles,
                       struct party *party, struct bulk_limits limits) {
    struct questions rest = party->waiting;
    party->waiting = (struct questions){0};
    bool is_worth_it = rest.count >= BULK_CALLS_MIN;
    for (size_t i = 0; i < rest.count && !is_worth_it; i++) {
        rest.items[i]->family = NULL;
        questions_add(arena, singles, rest.items[i]);
    }
    for (size_t count; is_worth_it && rest.count; rest.items += count, rest.count -= count) {
        count = count_fitting(rest, limits);
        add_parcel(arena, out, rest.items, count, true);
    }
}

void parcels_pack(struct arena *arena, struct parcels *out, struct questions questions,
                  struct bulk_limits limits) {
    struct questions plain = {0}, singles = {0};
    for (size_t i = 0; i < questions.count; i++) {
        struct question *question = questions.items[i];
        questions_add(arena,
                      question->family               ? &question->party->waiting
                      : question_runs_code(question) ? &singles
                                                     : &plain,
                      question);
    }
    add_parcel(arena, out, plain.items, plain.count, false);
    for (size_t i = 0; i < questions.count; i++) {
        struct party *party = questions.items[i]->party;
        if (party && party->waiting.count) pack_party(arena, out, &singles, party, limits);
    }
    for (size_t at = 0; at < singles.count; at += SINGLE_CALLS_MAX)
        add_parcel(arena, out, singles.items + at, MIN(singles.count - at, SINGLE_CALLS_MAX),
                   false);
}

void parcel_split(struct arena *arena, struct parcels *out, const struct parcel *parcel) {
    struct questions whole = parcel->questions;
    size_t size = (whole.count + PARTS_MAX - 1) / PARTS_MAX;
    for (size_t at = 0; at < whole.count; at += size) {
        size_t count = MIN(whole.count - at, size);
        if (count == 1) whole.items[at]->family = NULL;
        add_parcel(arena, out, whole.items + at, count, parcel->is_bulk && count > 1);
        out->items[out->count - 1].is_part = true;
    }
}

size_t parcel_call_count(const struct parcel *parcel) {
    return parcel->is_bulk ? 1 : parcel->questions.count;
}

static struct rpc_call single_call(struct arena *arena, const struct question *question,
                                   const struct viewpoint *viewpoint) {
    if (!question->party) return question->call;
    struct execution execution = question_execution(question);
    return question->party->role == ROLE_ESTIMATE
               ? execution_estimate(&execution, arena, viewpoint, question->form)
               : execution_call(&execution, arena, viewpoint);
}

void parcel_write(struct arena *arena, struct parcel *parcel, const struct viewpoint *viewpoint) {
    struct questions questions = parcel->questions;
    parcel->calls = ARENA_NEW(arena, struct rpc_call, parcel_call_count(parcel));
    if (!parcel->is_bulk) {
        for (size_t i = 0; i < questions.count; i++)
            parcel->calls[i] = single_call(arena, questions.items[i], viewpoint);
        return;
    }
    struct execution execution = questions.items[0]->party->execution;
    struct bulk_input input;
    bulk_begin(&input, arena, share_gas(&execution), false);
    for (size_t i = 0; i < questions.count; i++) {
        bulk_add(&input, questions.items[i]->target);
        execution.is_static &= !questions.items[i]->family->may_write;
    }
    parcel->is_static = execution.is_static;
    *parcel->calls =
        execution_bulk_call(&execution, arena, viewpoint, bytes_of_buffer(&input.bytes));
}
