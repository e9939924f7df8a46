#include "profile/scope.h"

#include "profile/rules.h"

struct scope *scope_create(struct arena *arena, const struct profile *profile,
                           const struct identity *identity, struct reader *reader,
                           const struct address *wallet) {
    const struct profile_rules *rules = profile->rules;
    struct scope *scope = ARENA_NEW(arena, struct scope, 1);
    scope->profile = profile;
    scope->identity = identity;
    scope->evaluator = (struct evaluator){
        .arena = arena,
        .reader = reader,
        .wallet = wallet ? arena_copy(arena, wallet, sizeof *wallet) : NULL,
        .errors = &rules->errors,
        .counts_l1_blocks = profile->manifest->chain.block_number == BLOCK_NUMBER_L1,
        .globals = ARENA_NEW(arena, const struct value *, rules->global_count),
    };
    /* Modules are the contracts that have an address, in order, and take the first slots. */
    for (size_t i = 0; identity && i < identity->module_count; i++) {
        struct value address = value_of_address(&identity->modules[i].address);
        scope->evaluator.globals[i] = arena_copy(arena, &address, sizeof address);
    }
    return scope;
}

struct frame scope_frame(struct scope *scope) {
    return (struct frame){&scope->evaluator, .arena = scope->evaluator.arena};
}

const struct address *scope_address(const struct scope *scope, const struct contract *contract) {
    return &scope->evaluator.globals[contract->address->index]->address;
}

static enum eval eval_read(struct frame *frame, const struct read *read, struct error *err) {
    struct value value;
    bool holds;
    enum eval outcome = expr_eval(frame, &value, read->value, err);
    if (eval_has_failed(outcome)) return outcome;
    outcome = eval_join(outcome, expr_holds(frame, &holds, read->check, err));
    if (outcome != EVAL_DONE || holds) return outcome;
    return eval_failure(err, "the read %s cannot be trusted: %s", read->name,
                        expr_explain(frame, read->check));
}

enum eval scope_reads(struct scope *scope, enum reads which, struct error *err) {
    const struct profile_rules *rules = scope->profile->rules;
    struct frame frame = scope_frame(scope);
    enum eval outcome = EVAL_DONE;
    struct error later;
    for (size_t i = 0; i < rules->read_count; i++) {
        if (which == READS_CHECKED && !rules->reads[i].check) continue;
        if (eval_has_failed(outcome))
            eval_read(&frame, &rules->reads[i], &later);
        else
            outcome = eval_join(outcome, eval_read(&frame, &rules->reads[i], err));
    }
    return outcome;
}

enum eval scope_ready(struct scope *scope, bool *out, struct error *err) {
    struct frame frame = scope_frame(scope);
    return expr_holds(&frame, out, scope->profile->rules->ready, err);
}
