#include "chain/crosscheck.h"

#include "base/clock.h"

/* Views beyond that many get their turn in a later pass. */
enum { VIEW_CROSSCHECKS_MAX = 64, CHECK_KEPT_MS = 10 * MS_PER_MINUTE };

/* NULL if the question needs no crosscheck. An execution that succeeds in bulk is not sent on that.
 */
static struct check_record *check_record_of(const struct question *question) {
    struct family *family = question->family;
    if (!family) return NULL;
    if (question->call.status == RPC_REVERT) return family_refusal(family, question->call.revert);
    bool is_view = question->call.status == RPC_PENDING && question->party->role == ROLE_VIEW;
    return is_view ? &family->results : NULL;
}

bool check_record_add(struct check_record *check_record, const struct address *target,
                      int64_t now_ms) {
    if (check_record->until_ms <= now_ms)
        *check_record = (struct check_record){.until_ms = now_ms + CHECK_KEPT_MS};
    if (check_record->count == CHECKED_TARGETS_MAX) return false;
    for (size_t i = 0; i < check_record->count; i++)
        if (address_equal(&check_record->targets[i], target)) return false;
    check_record->targets[check_record->count++] = *target;
    return true;
}

void crosschecks_choose(struct crosschecks *crosschecks, struct questions *out,
                        struct questions questions) {
    size_t at = questions.count ? crosschecks->turn % questions.count : 0;
    for (size_t i = 0; i < questions.count; i++) {
        const struct question *question = questions.items[(at + i) % questions.count];
        if (question->call.status == RPC_PENDING && crosschecks->count >= VIEW_CROSSCHECKS_MAX)
            continue;
        struct check_record *check_record = check_record_of(question);
        if (!check_record ||
            !check_record_add(check_record, question_address(question), crosschecks->now_ms))
            continue;
        struct crosscheck *crosscheck = ARENA_NEW(crosschecks->arena, struct crosscheck, 1);
        *crosscheck = (struct crosscheck){
            {{.method = question->call.method}, question->party, .target = question->target},
            question,
            check_record};
        *ARENA_PUSH(crosschecks->arena, crosschecks->items, crosschecks->count) = crosscheck;
        questions_add(crosschecks->arena, out, &crosscheck->alone);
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

bool crosschecks_judge(struct crosschecks *crosschecks) {
    bool any_misled = false;
    for (; crosschecks->judged < crosschecks->count; crosschecks->judged++) {
        const struct crosscheck *crosscheck = crosschecks->items[crosschecks->judged];
        const struct question *shared = crosscheck->shared;
        if (!shared->family) continue;
        if (!has_run(&crosscheck->alone.call) || !has_run(&shared->call))
            crosscheck->check_record->until_ms = 0;
        else if (!agree(crosschecks->arena, &crosscheck->alone.call, &shared->call))
            any_misled = shared->family->is_misled = true;
    }
    return any_misled;
}
