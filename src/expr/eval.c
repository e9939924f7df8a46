#include "expr/eval.h"

#include <string.h>

enum { LARGE_RESULT_BYTES = 1024, LARGE_RESULTS_MAX = 64, ENCODED_BYTES_MAX = 128 << 10 };

enum eval eval_answer(const struct rpc_call *call, struct error *err) {
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    bool ran = call->status == RPC_REVERT || call->status == RPC_EXECUTION_FAILED;
    return ran || rpc_succeeded(call, err) ? EVAL_DONE : EVAL_UNANSWERED;
}

struct abi_revert eval_revert(struct frame *frame, const struct rpc_call *call) {
    if (call->status != RPC_REVERT) return (struct abi_revert){.text = call->message};
    return abi_decode_revert(frame->arena, frame->evaluator->errors, call->revert);
}

/* Goes on past a pending operand, so that one round trip serves them all. */
static enum eval eval_operands(struct frame *frame, struct value *out, const struct expr *expr,
                               struct error *err) {
    enum eval outcome = EVAL_DONE;
    for (size_t i = 0; i < expr->count && !eval_has_failed(outcome); i++)
        outcome = eval_join(outcome, expr_eval(frame, &out[i], expr->operands[i], err));
    return outcome;
}

static enum eval encode_call(struct frame *frame, struct evm_call *out, struct value *operands,
                             const struct expr *call, struct error *err) {
    enum eval outcome = eval_operands(frame, operands, call, err);
    if (outcome != EVAL_DONE) return outcome;
    struct abi_value arguments;
    if (!value_to_abi(frame->arena, &arguments, &operands[CALL_ARGUMENTS], call->function->inputs,
                      err))
        return eval_failure(err, "%s: %s", call->text, err->message);
    *out = (struct evm_call){operands[CALL_ADDRESS].address,
                             .data = abi_encode_call(frame->arena, call->function, &arguments)};
    return EVAL_DONE;
}

enum eval expr_encode_call(struct frame *frame, struct evm_call *out, const struct expr *call,
                           struct error *err) {
    struct value operands[CALL_SENDER + 1];
    return encode_call(frame, out, operands, call, err);
}

bool expr_decode_result(struct arena *arena, struct value *out, const struct expr *call,
                        struct bytes data, struct error *err) {
    const struct abi_type *outputs = call->function->outputs;
    struct abi_value results;
    if (outputs->size && !data.size)
        return failure(err, ERROR_FAULT,
                       "returned nothing, as if no such contract were on this chain");
    if (!abi_decode(arena, &results, outputs, data, err))
        return failure(err, ERROR_FAULT, "did not return %s as the profile's abi says: %s",
                       outputs->canonical, err->message);
    *out = value_of_abi(arena, results.count == 1 ? results.items : &results);
    return true;
}

/* A long list that every job looks into is decoded once. */
struct large_result {
    const struct rpc_call *answer;
    const struct abi_item *function;
    struct value value;
};

static enum eval read_result(struct frame *frame, struct value *out, const struct expr *call,
                             const struct rpc_call *answer, struct error *err) {
    struct evaluator *evaluator = frame->evaluator;
    for (size_t i = 0; i < evaluator->large_result_count; i++) {
        const struct large_result *known = &evaluator->large_results[i];
        if (known->answer != answer || known->function != call->function) continue;
        *out = known->value;
        return EVAL_DONE;
    }
    struct bytes data;
    if (!read_bytes(frame->arena, &data, answer, err)) return EVAL_UNANSWERED;
    bool is_kept =
        data.size >= LARGE_RESULT_BYTES && evaluator->large_result_count < LARGE_RESULTS_MAX;
    if (is_kept) data.data = arena_copy(evaluator->arena, data.data, data.size);
    if (!expr_decode_result(is_kept ? evaluator->arena : frame->arena, out, call, data, err))
        return EVAL_FAILED;
    if (is_kept)
        *ARENA_PUSH(evaluator->arena, evaluator->large_results, evaluator->large_result_count) =
            (struct large_result){answer, call->function, *out};
    return EVAL_DONE;
}

static enum eval eval_call(struct frame *frame, struct value *out, const struct expr *expr,
                           struct error *err) {
    struct awaited_view *awaited = frame->awaited;
    int64_t version = reader_version(frame->evaluator->reader);
    if (awaited && awaited->call == expr && awaited->reader_version == version &&
        awaited->answer->status == RPC_OK &&
        read_result(frame, out, expr, awaited->answer, err) == EVAL_DONE)
        return EVAL_DONE;

    struct value operands[CALL_SENDER + 1];
    struct evm_call call;
    enum eval outcome = encode_call(frame, &call, operands, expr, err);
    if (outcome != EVAL_DONE) return outcome;
    const struct address *from = expr->count > CALL_SENDER ? &operands[CALL_SENDER].address : NULL;
    enum abi_mutability mutability = expr->function->mutability;
    const struct rpc_call *answer =
        reader_call(frame->evaluator->reader, from, &call, frame->view_gas,
                    mutability == ABI_VIEW || mutability == ABI_PURE);
    outcome = eval_answer(answer, err);
    if (awaited && outcome == EVAL_PENDING && !expr->needs_api)
        *awaited = (struct awaited_view){expr, answer, version};
    if (answer->status == RPC_TIMED_OUT)
        error_set(err, err->kind, "%s: %s", expr->text, err->message);
    if (outcome != EVAL_DONE) return outcome;
    if (answer->status == RPC_OK) {
        outcome = read_result(frame, out, expr, answer, err);
        if (outcome != EVAL_FAILED) return outcome;
    } else if (answer->status == RPC_REVERT && !answer->revert.size) {
        error_set(err, ERROR_FAULT, "reverted without a reason, as if the contract had no %s",
                  expr->function->canonical);
    } else {
        error_set(err, ERROR_FAULT, "reverted: %s", eval_revert(frame, answer).text);
    }
    return eval_failure(err, "%s.%s() at %s %s", expr->contract->name, expr->function->name,
                        address_text(frame->arena, &call.to), err->message);
}

static enum eval eval_balance(struct frame *frame, struct value *out, const struct expr *expr,
                              struct error *err) {
    enum eval outcome = expr_eval(frame, out, expr->operands[0], err);
    if (outcome != EVAL_DONE) return outcome;
    const struct rpc_call *answer =
        reader_account(frame->evaluator->reader, "eth_getBalance", &out->address);
    wei balance;
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    if (!read_wei(&balance, answer, err)) return EVAL_UNANSWERED;
    uint8_t word[WORD_BYTES];
    wei_to_big_endian(word, sizeof word, balance);
    *out = value_of_number(number_of_word(frame->arena, word, false));
    return EVAL_DONE;
}

static enum eval eval_encode(struct frame *frame, struct value *out, const struct expr *expr,
                             struct error *err) {
    struct abi_value arguments;
    enum eval outcome = expr_eval(frame, out, expr->operands[0], err);
    if (outcome != EVAL_DONE) return outcome;
    if (!value_to_abi(frame->arena, &arguments, out, expr->function->inputs, err))
        return eval_failure(err, "%s: %s", expr->text, err->message);
    struct bytes data = abi_encode_call(frame->arena, expr->function, &arguments);
    if (data.size > ENCODED_BYTES_MAX)
        return eval_failure(err, "%s gives more than %d bytes", expr->text, ENCODED_BYTES_MAX);
    *out = value_of_bytes((struct bytes){data.data + expr->index, data.size - expr->index});
    return EVAL_DONE;
}

static enum eval header_of_log(struct frame *frame, struct header *out, struct error *err) {
    const struct rpc_call *answer =
        reader_header(frame->evaluator->reader, frame->log->block_number);
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    return read_header(out, answer, err) ? EVAL_DONE : EVAL_UNANSWERED;
}

static enum eval block_timestamp(struct frame *frame, int64_t *out, struct error *err) {
    *out =
        frame->log ? frame->log->block_timestamp : reader_next(frame->evaluator->reader)->timestamp;
    if (*out || !frame->log) return EVAL_DONE;
    struct header header = {0};
    enum eval outcome = header_of_log(frame, &header, err);
    *out = header.timestamp;
    return outcome;
}

static int64_t block_height(const struct frame *frame) {
    return frame->log ? frame->log->block_number : reader_next(frame->evaluator->reader)->number;
}

static enum eval block_number(struct frame *frame, int64_t *out, struct error *err) {
    struct header header = *reader_block(frame->evaluator->reader);
    *out = block_height(frame);
    if (!header.l1_number || !frame->evaluator->counts_l1_blocks) return EVAL_DONE;
    enum eval outcome = frame->log ? header_of_log(frame, &header, err) : EVAL_DONE;
    *out = header.l1_number;
    return outcome;
}

static enum eval eval_input(struct frame *frame, struct value *out, enum input input,
                            struct error *err) {
    const struct evaluator *evaluator = frame->evaluator;
    const struct evm_log *log = frame->log;
    enum eval outcome = EVAL_DONE;
    int64_t integer;
    switch (input) {
    case INPUT_WALLET:
        if (!evaluator->wallet)
            return eval_failure(err, "wallet is known only in the keeper's reads and actions");
        *out = value_of_address(evaluator->wallet);
        return outcome;
    case INPUT_TX_HASH: *out = value_of_bytes(BYTES_OF(log->tx_hash.bytes)); return outcome;
    case INPUT_LOG_ADDRESS: *out = value_of_address(&log->address); return outcome;
    case INPUT_LOG_INDEX: integer = log->log_index; break;
    case INPUT_BLOCK_NUMBER: outcome = block_number(frame, &integer, err); break;
    case INPUT_BLOCK_HEIGHT: integer = block_height(frame); break;
    case INPUT_BLOCK_TIMESTAMP: outcome = block_timestamp(frame, &integer, err); break;
    default:
        if (!frame->inputs[input]) return EVAL_PENDING; /* The result of a simulation under way. */
        *out = *frame->inputs[input];
        return outcome;
    }
    *out = value_of_number(number_of_integer(frame->arena, integer));
    return outcome;
}

static enum eval eval_global(struct frame *frame, struct value *out, const struct expr *expr,
                             struct error *err) {
    struct evaluator *evaluator = frame->evaluator;
    /* Answers differ from job to job, as a pending call keeps its own. */
    if (expr->needs_api) return expr_eval(frame, out, expr->operands[0], err);
    const struct value **slot = &evaluator->globals[expr->index];
    if (*slot) {
        *out = **slot;
        return EVAL_DONE;
    }
    struct frame shared = {evaluator, .arena = evaluator->arena};
    enum eval outcome = expr_eval(&shared, out, expr->operands[0], err);
    if (outcome == EVAL_DONE) *slot = arena_copy(evaluator->arena, out, sizeof *out);
    return outcome;
}

struct local {
    size_t index;
    struct value value;
    const struct local *next;
};

void frame_set_local(struct frame *frame, size_t index, const struct value *value) {
    struct local local = {index, *value, frame->locals};
    frame->locals = arena_copy(frame->arena, &local, sizeof local);
}

static enum eval eval_local(struct frame *frame, struct value *out, const struct expr *expr,
                            struct error *err) {
    for (const struct local *local = frame->locals; local; local = local->next) {
        if (local->index != expr->index) continue;
        *out = local->value;
        return EVAL_DONE;
    }
    enum eval outcome = expr_eval(frame, out, expr->operands[0], err);
    if (outcome == EVAL_DONE) frame_set_local(frame, expr->index, out);
    return outcome;
}

static enum eval eval_logic(struct frame *frame, struct value *out, const struct expr *expr,
                            struct error *err) {
    enum eval outcome = expr_eval(frame, out, expr->operands[0], err);
    bool decisive = expr->kind == EXPR_OR, asks_apis = frame->asks_apis;
    if (outcome == EVAL_DONE)
        return out->truth == decisive ? outcome : expr_eval(frame, out, expr->operands[1], err);
    bool lacks_answer =
        outcome == EVAL_AWAITED || (outcome == EVAL_FAILED && expr->operands[0]->needs_api);
    if (outcome != EVAL_PENDING && !lacks_answer) return outcome;

    /* Asks the node ahead. The right side may not matter, or may spare an API's answer. */
    struct error unneeded;
    frame->asks_apis = false;
    enum eval right = expr_eval(frame, out, expr->operands[1], &unneeded);
    frame->asks_apis = asks_apis;
    bool decides = right == EVAL_PENDING || (right == EVAL_DONE && out->truth == decisive);
    return lacks_answer && decides ? right : outcome;
}

static enum eval eval_api(struct frame *frame, struct value *out, const struct expr *expr,
                          struct error *err) {
    struct value arguments;
    enum eval outcome = expr_eval(frame, &arguments, expr->operands[0], err);
    return outcome == EVAL_DONE ? answers_eval(frame, out, expr, &arguments, err) : outcome;
}

static enum eval eval_apply(struct frame *frame, struct value *out, const struct expr *expr,
                            struct error *err) {
    struct value operands[OPERANDS_MAX];
    enum eval outcome = eval_operands(frame, operands, expr, err);
    if (outcome != EVAL_DONE) return outcome;
    struct application application = {frame->arena, expr->operation, operands, expr->count, err};
    *out = (struct value){0};
    return expr->operation->apply(&application, out)
               ? EVAL_DONE
               : eval_failure(err, "%s: %s", expr->text, err->message);
}

enum eval expr_eval(struct frame *frame, struct value *out, const struct expr *expr,
                    struct error *err) {
    enum eval outcome = EVAL_DONE;
    switch (expr->kind) {
    case EXPR_CONSTANT: *out = expr->value; break;
    case EXPR_INPUT: return eval_input(frame, out, (enum input)expr->index, err);
    case EXPR_GLOBAL: return eval_global(frame, out, expr, err);
    case EXPR_LOCAL: return eval_local(frame, out, expr, err);
    case EXPR_CALL: return eval_call(frame, out, expr, err);
    case EXPR_API: return eval_api(frame, out, expr, err);
    case EXPR_BALANCE: return eval_balance(frame, out, expr, err);
    case EXPR_ENCODE: return eval_encode(frame, out, expr, err);
    case EXPR_APPLY: return eval_apply(frame, out, expr, err);
    case EXPR_AND:
    case EXPR_OR: return eval_logic(frame, out, expr, err);
    case EXPR_TEMPLATE:
    case EXPR_LIST: {
        struct value *items = arena_alloc(frame->arena, expr->count * sizeof *items);
        *out = (struct value){expr->type->kind, .items = items, .count = expr->count};
        return eval_operands(frame, items, expr, err);
    }
    case EXPR_FIELD:
        outcome = expr_eval(frame, out, expr->operands[0], err);
        if (outcome != EVAL_DONE) break;
        *out = out->items[expr->index];
        if (out->kind == VALUE_ANY && expr->type->kind != VALUE_ANY)
            return eval_failure(err, "no log has given this item its %s%s",
                                expr->operands[0]->type->fields[expr->index].name,
                                expr->type->kind == VALUE_LIST ? ", or too many have for `collect`"
                                                               : "; add | default(...)");
        break;
    case EXPR_IF:
        outcome = expr_eval(frame, out, expr->operands[0], err);
        if (outcome != EVAL_DONE) break;
        return expr_eval(frame, out, expr->operands[out->truth ? 1 : 2], err);
    case EXPR_DEFAULT:
        outcome = expr_eval(frame, out, expr->operands[0], err);
        if (outcome == EVAL_FAILED) return expr_eval(frame, out, expr->operands[1], err);
    }
    return outcome;
}

enum eval expr_holds(struct frame *frame, bool *out, const struct expr *condition,
                     struct error *err) {
    struct value value = value_of_bool(true);
    enum eval outcome = condition ? expr_eval(frame, &value, condition, err) : EVAL_DONE;
    *out = outcome == EVAL_DONE && value.truth;
    return outcome;
}

const char *expr_explain(struct frame *frame, const struct expr *condition) {
    struct error err;
    struct value sides[OPERANDS_MAX];
    bool left_holds;
    if (condition->kind == EXPR_AND) {
        bool is_open = expr_holds(frame, &left_holds, condition->operands[0], &err) != EVAL_DONE;
        return expr_explain(frame, condition->operands[left_holds || is_open]);
    }
    if (condition->kind != EXPR_APPLY || condition->count != 2 ||
        condition->operation->result != VALUE_BOOL ||
        eval_operands(frame, sides, condition, &err) != EVAL_DONE)
        return arena_printf(frame->arena, "%s is false", condition->text);
    return arena_printf(frame->arena, "%s is false (%s %s %s)", condition->text,
                        value_text(frame->arena, &sides[0], PRINT_FULL), condition->operation->name,
                        value_text(frame->arena, &sides[1], PRINT_FULL));
}

enum eval template_render(struct frame *frame, struct rendering *out, const struct expr *template,
                          enum print_style style, struct error *err) {
    struct value parts;
    enum eval outcome = expr_eval(frame, &parts, template, err);
    if (outcome != EVAL_DONE) return outcome;
    struct buffer text = {.arena = frame->arena};
    out->is_long = false;
    for (size_t i = 0; i < parts.count; i++)
        out->is_long |= value_append(&text, &parts.items[i], style);
    out->text = buffer_text(&text);
    return EVAL_DONE;
}
