#include "profile/job.h"

#include <string.h>

#include "profile/feed.h"

enum { KEY_ITEM_BYTES_MAX = 100, VALUE_BITS_MAX = 104 /* Well within what simulations lend. */ };

enum { INPUTS_SHOWN_BYTES = 300 };

static const char PRICE_INPUT[] = "bounty_token.price";

static struct frame frame_of(const struct job *job) {
    struct frame frame = {&job->scope->evaluator, job->scope->evaluator.arena,
                          .pinned = job->pinned, .inputs[INPUT_ITEM] = job->item};
    if (!job->trigger) return frame;
    frame.inputs[INPUT_LOG] = &job->trigger->log;
    frame.inputs[INPUT_ARGUMENTS] = &job->trigger->arguments;
    frame.inputs[INPUT_CHILD] = &job->trigger->log.items[TRIGGER_ADDRESS];
    return frame;
}

/* For what every job of a long list evaluates, so that the pass keeps only the result. */
static struct frame frame_in(struct arena *scratch, const struct job *job) {
    struct frame frame = frame_of(job);
    frame.arena = scratch;
    return frame;
}

static const char *name_of(struct arena *arena, const struct action *action,
                           const struct value *item) {
    struct arena scratch = {0};
    const char *text = value_text(&scratch, item, PRINT_EXACT);
    if (strlen(text) > KEY_ITEM_BYTES_MAX) {
        struct hash hash = keccak256(bytes_of_text(text));
        text = hash_text(&scratch, &hash);
    }
    const char *name = arena_printf(arena, "%s[%s]", action->name, text);
    arena_free(&scratch);
    return name;
}

static void list_triggers(struct scope *scope, struct job **out, size_t *count,
                          const struct action *action, const struct supply *supply) {
    *count = supply->trigger_count;
    *out = ARENA_NEW(scope->evaluator.arena, struct job, *count);
    for (size_t i = 0; i < *count; i++)
        (*out)[i] = (struct job){action, scope, .item = supply->triggers[i]->item,
                                 .trigger = supply->triggers[i]};
}

enum eval jobs_of_action(struct scope *scope, struct job **out, size_t *count,
                         const struct action *action, struct error *err) {
    const struct expr *for_each = action->rules->for_each;
    struct job single = {action, .scope = scope};
    *count = !for_each;
    *out = arena_copy(scope->evaluator.arena, &single, sizeof single);
    const struct feed_rules *feed = action->rules->feed;
    struct supply supply =
        feed && scope->supplies ? scope->supplies[feed->index] : (struct supply){0};
    if (rules_serve_logs(action->rules)) list_triggers(scope, out, count, action, &supply);
    if (!for_each || rules_serve_logs(action->rules)) return EVAL_DONE;
    struct value list = supply.list;
    struct frame frame = scope_frame(scope);
    enum eval outcome = feed ? EVAL_DONE : expr_eval(&frame, &list, for_each, err);
    if (outcome != EVAL_DONE) return outcome;
    if (list.count > JOBS_MAX)
        return eval_failure(err, "%s has %zu elements, and an action takes at most %d",
                            for_each->text, list.count, JOBS_MAX);
    *out = arena_alloc(frame.arena, list.count * sizeof **out);
    for (; *count < list.count; ++*count)
        (*out)[*count] = (struct job){action, scope, .item = &list.items[*count]};
    return EVAL_DONE;
}

static void set_name(struct job *job, const char *name) {
    const struct action *action = job->action;
    job->name = name;
    const char *owner = job->trigger ? job->trigger->action_id : NULL;
    job->id = arena_printf(job->scope->evaluator.arena, "%s%s", owner ? owner : action->call_digest,
                           name + strlen(action->name));
}

enum eval job_name(struct job *job, struct error *err) {
    const struct action *action = job->action;
    struct frame frame = frame_of(job);
    if (!job->item_name) {
        job->item_name = job->trigger
                             ? arena_printf(frame.arena, "%s[%s]", action->name, job->trigger->key)
                         : job->item ? name_of(frame.arena, action, job->item)
                                     : action->name;
        set_name(job, job->item_name);
    }
    if (!action->rules->key || job->name != job->item_name) return EVAL_DONE;
    struct value key;
    enum eval outcome = expr_eval(&frame, &key, action->rules->key, err);
    if (outcome == EVAL_DONE) set_name(job, name_of(frame.arena, action, &key));
    return outcome;
}

enum eval job_due(struct job *job, bool *out, struct error *err) {
    *out = false;
    if (job->trigger && job->trigger->fault) return eval_failure(err, "%s", job->trigger->fault);
    struct arena scratch = {0};
    struct frame frame = frame_in(&scratch, job);
    frame.awaited = &job->awaited;
    enum eval outcome = expr_holds(&frame, out, job->action->rules->when, err);
    frame.asks_apis = true;
    if (outcome == EVAL_AWAITED) outcome = expr_holds(&frame, out, job->action->rules->when, err);
    arena_free(&scratch);
    return outcome;
}

enum eval job_why_not(const struct job *job, const char **out) {
    const struct action_rules *rules = job->action->rules;
    struct arena scratch = {0};
    struct frame frame = frame_in(&scratch, job);
    struct rendering reason;
    struct error err;
    enum eval outcome = rules->reason
                            ? template_render(&frame, &reason, rules->reason, PRINT_FULL, &err)
                            : EVAL_FAILED;
    if (outcome != EVAL_PENDING)
        *out = arena_strdup(job->scope->evaluator.arena,
                            text_printable(&scratch, outcome == EVAL_DONE
                                                         ? reason.text
                                                         : expr_explain(&frame, rules->when)));
    arena_free(&scratch);
    return outcome == EVAL_PENDING ? outcome : EVAL_DONE;
}

static bool is_listed(struct bytes selectors, struct bytes data) {
    for (size_t at = 0; data.size >= SELECTOR_BYTES && at < selectors.size; at += SELECTOR_BYTES)
        if (memcmp(selectors.data + at, data.data, SELECTOR_BYTES) == 0) return true;
    return false;
}

static enum eval call_without_value(const struct job *job, struct evm_call *out,
                                    struct error *err) {
    const struct action_rules *rules = job->action->rules;
    struct frame frame = frame_of(job);
    if (rules->call) return expr_encode_call(&frame, out, rules->call, err);
    struct value to = {0}, data = {0};
    enum eval outcome = expr_eval(&frame, &to, rules->to, err);
    if (!eval_has_failed(outcome))
        outcome = eval_join(outcome, expr_eval(&frame, &data, rules->data, err));
    if (outcome != EVAL_DONE) return outcome;
    if (rules->selectors.size && !is_listed(rules->selectors, data.bytes)) {
        if (data.bytes.size > SELECTOR_BYTES) data.bytes.size = SELECTOR_BYTES;
        return eval_failure(
            err,
            "%s has the selector %s, which is not among the allowed selectors, so it is never "
            "signed; add it only if you mean the keeper to make that call",
            rules->data->text, hex_text(frame.arena, data.bytes));
    }
    *out = (struct evm_call){to.address, .data = data.bytes};
    return EVAL_DONE;
}

enum eval job_call(const struct job *job, struct evm_call *out, struct error *err) {
    const struct expr *stated = job->action->rules->value;
    struct frame frame = frame_of(job);
    struct value value = {0};
    enum eval outcome = call_without_value(job, out, err);
    if (stated && !eval_has_failed(outcome))
        outcome = eval_join(outcome, expr_eval(&frame, &value, stated, err));
    if (outcome != EVAL_DONE || !stated) return outcome == EVAL_AWAITED ? EVAL_UNANSWERED : outcome;
    uint8_t word[WORD_BYTES];
    if (!number_to_word(word, value.number, VALUE_BITS_MAX, false))
        return eval_failure(
            err, "the value %s is %s, which is no whole amount of wei that a wallet could have",
            stated->text, value_text(frame.arena, &value, PRINT_FULL));
    out->value = number_to_wei(value.number);
    return EVAL_DONE;
}

/* All that is evaluated between a job's condition and its simulation. */
static enum eval eval_parts(struct frame *frame, const struct action_rules *rules,
                            struct value *price, struct error *err) {
    const struct expr *parts[] = {rules->call ? rules->call->operands[CALL_ARGUMENTS] : rules->data,
                                  rules->value, rules->token_price};
    enum eval outcome = EVAL_DONE;
    for (size_t i = 0; i < COUNT_OF(parts) && !eval_has_failed(outcome); i++)
        if (parts[i]) outcome = eval_join(outcome, expr_eval(frame, price, parts[i], err));
    return outcome;
}

enum eval job_gather(const struct job *job, struct error *err) {
    struct frame frame = frame_of(job);
    frame.asks_apis = true;
    return job->action->asks_apis ? eval_parts(&frame, job->action->rules, &(struct value){0}, err)
                                  : EVAL_DONE;
}

const char *job_inputs(const struct job *job) {
    const struct action_rules *rules = job->action->rules;
    if (!job->action->asks_apis && !rules->token_price) return NULL;
    struct frame frame = frame_of(job);
    struct used_answers used = {{.arena = frame.arena}, {.arena = frame.arena}};
    struct value price = {0};
    struct error err;
    frame.used = &used;
    json_open(&used.json, NULL, '{');
    expr_holds(&frame, &(bool){false}, rules->when, &err);
    if (eval_parts(&frame, rules, &price, &err) == EVAL_DONE && rules->token_price) {
        struct buffer text = {.arena = frame.arena};
        number_append(&text, price.number);
        json_put_text(&used.json, PRICE_INPUT, buffer_text(&text));
    }
    json_close(&used.json, '}');
    return buffer_text(&used.json);
}

const char *inputs_text(struct arena *arena, const char *inputs) {
    const char *start = text_valid(arena, arena_printf(arena, "%.*s", INPUTS_SHOWN_BYTES, inputs));
    return strlen(inputs) > INPUTS_SHOWN_BYTES ? arena_printf(arena, "%s…", start) : start;
}

/* Whether the log is that event, from the contract or else from where the call went. */
static bool is_event(struct frame *frame, struct abi_value *out, const struct action_rules *rules,
                     struct event_source source, const struct address *to) {
    const struct evm_log *log = frame->log;
    const struct expr *own = source.contract->address;
    bool is_called = !own || (rules->call && rules->call->contract == source.contract);
    struct error err;
    return log->topic_count && hash_equal(log->topics, &source.event->hash) &&
           address_equal(&log->address,
                         is_called ? to : &frame->evaluator->globals[own->index]->address) &&
           abi_decode_log(frame->arena, out, source.event, log, &err);
}

/* `price` counts only for a token with a live price. */
static bool bounty_in_wei(struct arena *arena, wei *out, const struct action_rules *rules,
                          struct number price, struct number amount, struct error *err) {
    if (rules->token_price && !number_calculate(arena, &amount, amount, '*', price, err))
        return false;
    if (!number_calculate(arena, &amount, amount, '*', rules->wei_per_unit, err)) return false;
    *out = number_to_wei(amount);
    return true;
}

static wei bounty_of_log(struct frame *frame, const struct action_rules *rules,
                         const struct address *to, struct number price) {
    for (size_t i = 0; i < rules->bounty_event_count; i++) {
        const struct bounty_event *bounty = &rules->bounty_events[i];
        struct abi_value decoded;
        if (!is_event(frame, &decoded, rules, bounty->source, to)) continue;
        struct value arguments = value_of_abi(frame->arena, &decoded), amount;
        struct frame inner = *frame;
        inner.inputs[INPUT_ARGUMENTS] = &arguments;
        struct error err;
        bool is_ours;
        wei paid;
        if (expr_holds(&inner, &is_ours, bounty->when, &err) == EVAL_DONE && is_ours &&
            expr_eval(&inner, &amount, bounty->amount, &err) == EVAL_DONE &&
            bounty_in_wei(frame->arena, &paid, rules, price, amount.number, &err))
            return paid;
    }
    return 0;
}

static struct job_receipt read_at_price(struct scope *scope, const struct action *action,
                                        const struct address *to, struct number price,
                                        const struct receipt *receipt) {
    const struct action_rules *rules = action->rules;
    struct job_receipt result = {!rules->effects.count, rules->bounty_event_count > 0, 0};
    struct frame frame = scope_frame(scope);
    for (size_t i = 0; i < receipt->log_count; i++) {
        struct abi_value decoded;
        frame.log = &receipt->logs[i];
        for (size_t j = 0; j < rules->effects.count; j++)
            result.had_effect |= is_event(&frame, &decoded, rules, rules->effects.items[j], to);
        result.bounty = wei_min(result.bounty + bounty_of_log(&frame, rules, to, price), WEI_MAX);
    }
    return result;
}

/* A live price is the one in the call's inputs. Without that, the bounty counts as 0. */
struct job_receipt job_read_receipt(struct scope *scope, const struct action *action,
                                    const struct address *to, const char *inputs,
                                    const struct receipt *receipt) {
    struct arena *arena = scope->evaluator.arena;
    const char *text = inputs && action->rules->token_price
                           ? json_text(json_parse(arena, inputs, strlen(inputs)), PRICE_INPUT)
                           : NULL;
    struct number price;
    if (!text || !number_parse(arena, &price, text)) price = (struct number){0};
    return read_at_price(scope, action, to, price, receipt);
}

static enum eval judge_revert(const struct job *job, struct simulation *out,
                              const struct rpc_call *answer, struct error *err) {
    const struct action_rules *rules = job->action->rules;
    struct frame frame = frame_of(job);
    struct abi_revert revert = eval_revert(&frame, answer);
    const char *name = revert.reason ? revert.reason : revert.name;
    if (name && text_list_has(rules->expected, name)) {
        out->refusal = revert.text;
        return EVAL_DONE;
    }
    return eval_failure(
        err, "the simulation reverted unexpectedly: %s. %s", revert.text,
        rules->hint ? rules->hint
                    : "If that only means \"not now\", add it to the action's expected list; "
                      "else check the contract and the profile's abi");
}

static bool is_paid_by_logs(const struct job *job) {
    return job->action->rules->bounty_events && !job->action->rules->bounty;
}

static enum eval find_bounty(const struct job *job, wei *out, const struct address *to,
                             const struct simulated *run, struct error *err) {
    const struct action_rules *rules = job->action->rules;
    struct frame frame = frame_of(job);
    struct value result, price = {0}, amount = {0};
    frame.inputs[INPUT_RESULT] = &result;
    bool has_result = rules->call && rules->call->function->outputs->size;
    if (has_result && !expr_decode_result(frame.arena, &result, rules->call, run->output, err))
        return eval_failure(err, "the simulation of %s %s", rules->call->text, err->message);
    enum eval outcome =
        rules->token_price ? expr_eval(&frame, &price, rules->token_price, err) : EVAL_DONE;
    if (rules->bounty && !eval_has_failed(outcome))
        outcome = eval_join(outcome, expr_eval(&frame, &amount, rules->bounty, err));
    if (outcome != EVAL_DONE) return outcome == EVAL_AWAITED ? EVAL_UNANSWERED : outcome;
    if (is_paid_by_logs(job))
        *out = read_at_price(job->scope, job->action, to, price.number, &run->logs).bounty;
    if (!rules->bounty) return EVAL_DONE;
    bool ok = bounty_in_wei(frame.arena, out, rules, price.number, amount.number, err);
    return ok ? EVAL_DONE : EVAL_FAILED;
}

/* A call to an address without code succeeds. Acceptance rules that out only for the modules. */
static enum eval check_code(struct scope *scope, const struct evm_call *call, struct error *err) {
    const struct profile_rules *rules = scope->profile->rules;
    const struct address *to = &call->to;
    bool is_payment = call->value && !call->data.size && !address_is_zero(to);
    if (is_payment) return EVAL_DONE;
    for (size_t i = 0; i < rules->contract_count; i++) {
        const struct contract *contract = &rules->contracts[i];
        if (contract->address && !address_is_zero(to) &&
            address_equal(to, scope_address(scope, contract)))
            return EVAL_DONE;
    }
    const struct rpc_call *answer = reader_account(scope->evaluator.reader, "eth_getCode", to);
    struct bytes code;
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    if (!read_bytes(scope->evaluator.arena, &code, answer, err)) return EVAL_UNANSWERED;
    if (code.size) return EVAL_DONE;
    return eval_failure(err, "%s has no code, so the call would do nothing; check that address",
                        address_text(scope->evaluator.arena, to));
}

void job_ask_ahead(const struct job *job, const struct evm_call *call) {
    struct frame frame = frame_of(job);
    struct value amount;
    struct error err;
    check_code(job->scope, call, &err);
    if (job->action->rules->token_price)
        expr_eval(&frame, &amount, job->action->rules->token_price, &err);
    if (job->action->rules->bounty) expr_eval(&frame, &amount, job->action->rules->bounty, &err);
}

enum eval job_judge(const struct job *job, struct simulation *out, const struct evm_call *call,
                    const struct simulated *run, struct error *err) {
    *out = (struct simulation){0};
    enum eval outcome = check_code(job->scope, call, err);
    if (outcome != EVAL_DONE) return outcome;
    if (run->answer.status != RPC_OK) return judge_revert(job, out, &run->answer, err);
    return find_bounty(job, &out->bounty, &call->to, run, err);
}

static enum eval read_logs_of(struct arena *arena, struct simulated *out,
                              const struct rpc_call *answer, struct error *err) {
    struct simulated *run;
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    if (answer->status == RPC_UNSUPPORTED)
        return eval_failure(
            err, "the node lacks eth_simulateV1, which finds a bounty_event before sending; use "
                 "another node, or state the expected amount as the action's bounty");
    if (!sequence_read(arena, &run, 1, answer, err)) return EVAL_UNANSWERED;
    out->logs = run->logs;
    return EVAL_DONE;
}

enum eval job_simulate(const struct job *job, struct simulation *out,
                       const struct execution *execution, struct error *err) {
    struct reader *reader = job->scope->evaluator.reader;
    struct arena *arena = job->scope->evaluator.arena;
    const struct rpc_call *answer = reader_execute(reader, execution);
    const struct rpc_call *logs = is_paid_by_logs(job) && !execution->may_share
                                      ? sequence_ask(reader, arena, execution, 1)
                                      : NULL;
    struct simulated run = {.answer = *answer};
    *out = (struct simulation){0};
    enum eval outcome = eval_answer(answer, err);
    if (outcome == EVAL_PENDING) job_ask_ahead(job, &execution->call);
    if (outcome == EVAL_DONE && answer->status == RPC_OK) {
        if (!read_bytes(arena, &run.output, answer, err)) return EVAL_UNANSWERED;
        if (logs) outcome = read_logs_of(arena, &run, logs, err);
    }
    if (outcome == EVAL_DONE) outcome = job_judge(job, out, &execution->call, &run, err);
    if (is_paid_by_logs(job) && !logs) out->bounty = WEI_MAX;
    return outcome;
}
