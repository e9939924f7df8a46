#include "chain/witness.h"

#include "base/clock.h"

/* Views beyond that many get their turn in a later pass. */
enum { VIEW_WITNESSES_MAX = 64, VOUCHED_MS = 10 * MS_PER_MINUTE };

/* NULL if the question needs no witness. An execution that succeeds in bulk is not sent on that. */
static struct voucher *voucher_of(const struct question *question) {
    struct family *family = question->family;
    if (!family) return NULL;
    if (question->call.status == RPC_REVERT) return family_refusal(family, question->call.revert);
    bool is_view = question->call.status == RPC_PENDING && question->party->role == ROLE_VIEW;
    return is_view ? &family->results : NULL;
}

bool voucher_add(struct voucher *voucher, const struct address *target, int64_t now_ms) {
    if (voucher->until_ms <= now_ms) *voucher = (struct voucher){.until_ms = now_ms + VOUCHED_MS};
    if (voucher->count == VOUCHED_TARGETS_MAX) return false;
    for (size_t i = 0; i < voucher->count; i++)
        if (address_equal(&voucher->targets[i], target)) return false;
    voucher->targets[voucher->count++] = *target;
    return true;
}

void witnesses_choose(struct witnesses *witnesses, struct questions *out,
                      struct questions questions) {
    size_t at = questions.count ? witnesses->turn % questions.count : 0;
    for (size_t i = 0; i < questions.count; i++) {
        const struct question *question = questions.items[(at + i) % questions.count];
        if (question->call.status == RPC_PENDING && witnesses->count >= VIEW_WITNESSES_MAX)
            continue;
        struct voucher *voucher = voucher_of(question);
        if (!voucher || !voucher_add(voucher, question_address(question), witnesses->now_ms))
            continue;
        struct witness *witness = ARENA_NEW(witnesses->arena, struct witness, 1);
        *witness = (struct witness){
            {{.method = question->call.method}, question->party, .target = question->target},
            question,
            voucher};
        *ARENA_PUSH(witnesses->arena, witnesses->items, witnesses->count) = witness;
        questions_add(witnesses->arena, out, &witness->alone);
    }
}

static bool has_run(const struct rpc_call *call) {
    return call->status == RPC_OK || call->status == RPC_REVERT ||
           call->status == RPC_EXECUTION_FAILED;
}

static bool agree(struct arena *arena, const struct rpc_call *alone,
                  const struct rpc_call *shared) {
    if (alone->status != shared->status) return false;
    /* Some nodes keep a revert's bytes to themselves. */
    if (alone->status == RPC_REVERT)
        return !alone->revert.size || bytes_equal(alone->revert, shared->revert);
    struct bytes output;
    struct error malformed;
    return !read_bytes(arena, &output, alone, &malformed) || bytes_equal(output, shared->output);
}

bool witnesses_judge(struct witnesses *witnesses) {
    bool any_misled = false;
    for (; witnesses->judged < witnesses->count; witnesses->judged++) {
        const struct witness *witness = witnesses->items[witnesses->judged];
        const struct question *shared = witness->shared;
        if (!shared->family) continue;
        if (!has_run(&witness->alone.call) || !has_run(&shared->call))
            witness->voucher->until_ms = 0;
        else if (!agree(witnesses->arena, &witness->alone.call, &shared->call))
            any_misled = shared->family->is_misled = true;
    }
    return any_misled;
}
