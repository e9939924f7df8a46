/* views_ask <timeout in ms> <url>...
 * Puts views to a reader. Each line of input is a pass at the newest block, as JSON: `views`, each
 * with `to`, `data` and perhaps `from` and `gas`; perhaps a `price`; and perhaps `lead`, the
 * seconds to look ahead. For each it prints the time that the views were said to see, and their
 * answers. */
#include <stdio.h>
#include <stdlib.h>

#include "chain/reader.h"

static int64_t number_of(const cJSON *object, const char *key) {
    const cJSON *value = json_member(object, key);
    return value ? (int64_t)value->valuedouble : 0;
}

static const struct rpc_call *ask(struct reader *reader, struct arena *arena, const cJSON *view) {
    struct address from;
    struct evm_call call = {0};
    bool has_sender = hex_parse_exact(from.bytes, ADDRESS_BYTES, json_text(view, "from"));
    INVARIANT(hex_parse_exact(call.to.bytes, ADDRESS_BYTES, json_text(view, "to")) &&
              hex_parse(arena, &call.data, json_text(view, "data")));
    return reader_call(reader, has_sender ? &from : NULL, &call, number_of(view, "gas"),
                       cJSON_IsTrue(json_member(view, "isStatic")));
}

static void run_pass(struct rpc *rpc, struct arena *arena, const cJSON *pass) {
    struct header head;
    struct error err;
    INVARIANT(header_fetch(rpc, &head, "latest", &err));
    struct reader *reader = reader_create(arena, rpc, &head);
    reader_set_price(reader, number_of(pass, "price"));
    int64_t lead = number_of(pass, "lead");
    if (lead)
        reader_look_ahead(reader, &(struct next_block){head.number + 1, head.timestamp + lead,
                                                       number_of(pass, "baseFee"),
                                                       cJSON_IsTrue(json_member(pass, "pending"))});
    const struct rpc_call **calls = NULL;
    size_t count = 0;
    for (const cJSON *view = json_member(pass, "views")->child; view; view = view->next)
        *ARENA_PUSH(arena, calls, count) = ask(reader, arena, view);
    bool is_answered = reader_fetch(reader, &err);

    struct buffer line = {.arena = arena};
    json_open(&line, NULL, '{');
    json_put_text(&line, "problem", is_answered ? NULL : err.message);
    json_put_integer(&line, "time", reader_next(reader)->timestamp);
    json_put_bool(&line, "takesOverrides", reader_takes_overrides(reader));
    json_open(&line, "answers", '[');
    for (size_t i = 0; i < count; i++) {
        struct bytes data = calls[i]->revert;
        INVARIANT(calls[i]->status != RPC_OK || read_bytes(arena, &data, calls[i], &err));
        json_put_text(
            &line, NULL,
            arena_printf(arena, "%s %s", rpc_status_name(calls[i]->status), hex_text(arena, data)));
    }
    printf("%s]}\n", buffer_text(&line));
    fflush(stdout);
}

int main(int count, const char **arguments) {
    INVARIANT(count >= 3);
    struct rpc *rpc = rpc_create(&(struct rpc_options){.urls = {&arguments[2], (size_t)count - 2},
                                                       .timeout_ms = strtol(arguments[1], NULL, 10),
                                                       .clock = clock_system()});
    char *input = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&input, &capacity, stdin)) > 0;) {
        struct arena arena = {0};
        run_pass(rpc, &arena, json_parse(&arena, input, (size_t)size));
        arena_free(&arena);
    }
    free(input);
    rpc_destroy(rpc);
    return 0;
}
