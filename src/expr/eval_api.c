/* An API's answers in expressions. Evaluating never waits for a service: without an answer, the
 * result is EVAL_AWAITED, and a later pass finds it in the fetcher. What a call has used is
 * journaled as JSON, and stands in for the service while that call is pending. */
#include <string.h>

#include "expr/eval.h"

enum { QUESTION_BYTES_MAX = 200 };

/* Such as quote(1). */
static const char *question_of(struct arena *arena, const struct api *api,
                               const struct value *arguments) {
    struct buffer text = {.arena = arena};
    for (size_t i = 0; i < arguments->count; i++) {
        const struct value *argument = &arguments->items[i];
        if (i) buffer_puts(&text, ", ");
        value_append(&text, argument, PRINT_EXACT);
    }
    struct hash hash = keccak256(bytes_of_buffer(&text));
    return arena_printf(arena, "%s(%s)", api->function->name,
                        text.size > QUESTION_BYTES_MAX ? hash_text(arena, &hash)
                                                       : buffer_text(&text));
}

static enum eval await_answer(struct frame *frame, const struct api *api, const char *question,
                              const struct value *arguments, struct error *err) {
    struct fetcher *fetcher = frame->evaluator->fetcher;
    const char *url, *body;
    if (fetcher && frame->asks_apis) {
        if (api->flaw) return eval_failure(err, "%s", api->flaw);
        if (!api_request(frame->arena, &url, &body, api, arguments, err)) return EVAL_FAILED;
        fetcher_ask(fetcher, &api->terms, question, url, body);
    }
    error_set(err, ERROR_FAULT,
              fetcher ? "it awaits the answer to %s" : "it needs %s, and no API is asked here",
              question);
    return EVAL_AWAITED;
}

static enum eval find_result(struct frame *frame, struct value *out, const struct expr *expr,
                             const char *question, const struct value *arguments,
                             struct error *err) {
    struct evaluator *evaluator = frame->evaluator;
    const struct fetcher_reply *fetched =
        evaluator->fetcher ? fetcher_find(evaluator->fetcher, question) : NULL;
    if (!fetched) return await_answer(frame, expr->api, question, arguments, err);
    if (fetched->problem) return eval_failure(err, "%s", fetched->problem);
    const cJSON *reply = map_get(&evaluator->replies, question);
    if (!reply) {
        reply = api_parse(evaluator->arena, fetched->body);
        if (!reply) reply = ARENA_NEW(evaluator->arena, cJSON, 1);
        evaluator->replies.arena = evaluator->arena;
        *map_slot(&evaluator->replies, arena_strdup(evaluator->arena, question)) = (void *)reply;
    }
    if (cJSON_IsInvalid(reply))
        return eval_failure(err, "its answer is not JSON, or has over 100,000 values");
    return api_result(frame->arena, out, expr->api, expr->index, reply, err) ? EVAL_DONE
                                                                             : EVAL_FAILED;
}

/* A failure is noted as null, since `default` may have put another value into the call. */
static void note_use(struct used_answers *used, const char *name, const struct value *value,
                     const struct abi_type *type) {
    struct abi_value encoded;
    if (!used || map_get(&used->names, name)) return;
    *map_slot(&used->names, name) = used;
    if (value && value_to_abi(used->json.arena, &encoded, value, type, &(struct error){0}))
        abi_put_json(&used->json, name, &encoded);
    else
        json_put_text(&used->json, name, NULL);
}

enum eval answers_eval(struct frame *frame, struct value *out, const struct expr *expr,
                       const struct value *arguments, struct error *err) {
    struct arena *arena = frame->arena;
    const struct abi_field *result = &expr->function->outputs->fields[expr->index];
    const char *question = question_of(arena, expr->api, arguments);
    const char *name = *result->name ? arena_printf(arena, "%s.%s", question, result->name)
                                     : arena_printf(arena, "%s[%zu]", question, expr->index);
    const cJSON *pinned = json_member(frame->pinned, name);
    enum eval outcome = EVAL_DONE;
    if (cJSON_IsNull(pinned))
        outcome = eval_failure(err, "it failed when the pending call was signed");
    else if (!pinned || !api_read(arena, out, result->type, pinned, -1, err))
        outcome = find_result(frame, out, expr, question, arguments, err);
    if (outcome == EVAL_AWAITED) return outcome;
    note_use(frame->used, name, outcome == EVAL_DONE ? out : NULL, result->type);
    if (outcome == EVAL_FAILED) return eval_failure(err, "the API %s: %s", question, err->message);
    return outcome;
}

void answers_forget(struct fetcher *fetcher, struct arena *arena, const char *inputs) {
    const cJSON *used = fetcher && inputs ? json_parse(arena, inputs, strlen(inputs)) : NULL,
                *answer;
    cJSON_ArrayForEach(answer, used) {
        const char *end = answer->string ? strrchr(answer->string, ')') : NULL;
        if (end)
            fetcher_forget(fetcher,
                           arena_copy(arena, answer->string, (size_t)(end + 1 - answer->string)));
    }
}
