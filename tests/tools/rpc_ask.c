/* rpc_ask <url>
 * Reads a method and its params from each line of input, sends the calls as one batch, and prints
 * each one's class, message and revert as a JSON line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chain/rpc.h"

enum { TIMEOUT_MS = 30000 };

int main(int count, const char **arguments) {
    INVARIANT(count == 2);
    struct arena arena = {0};
    struct rpc *rpc = rpc_create(&(struct rpc_options){
        .urls = {&arguments[1], 1}, .timeout_ms = TIMEOUT_MS, .clock = clock_system()});
    struct rpc_call **calls = NULL;
    size_t call_count = 0;
    char *input = NULL;
    for (size_t capacity = 0; getline(&input, &capacity, stdin) > 0;) {
        char *params = arena_strdup(&arena, input);
        const char *method = strsep(&params, " ");
        struct rpc_call *call = ARENA_NEW(&arena, struct rpc_call, 1);
        *call = (struct rpc_call){method, .params = params};
        *ARENA_PUSH(&arena, calls, call_count) = call;
    }
    free(input);
    struct error err;
    bool answered = rpc_batch(rpc, &arena, calls, call_count, &err);
    for (size_t i = 0; i < call_count; i++) {
        struct buffer line = {.arena = &arena};
        json_open(&line, NULL, '{');
        json_put_text(&line, "status", rpc_status_name(calls[i]->status));
        json_put_text(&line, "message", answered ? calls[i]->message : err.message);
        json_put_hex(&line, "revert", calls[i]->revert);
        json_close(&line, '}');
        puts(buffer_text(&line));
    }
    rpc_destroy(rpc);
    arena_free(&arena);
    return 0;
}
