/* `keepwatch resolve post DESTINATION KEY posted|retry|skip`. */
#include <string.h>

#include "cli/output.h"
#include "cli/setup.h"
#include "outbox/operator.h"

static const struct {
    const char *word;
    const char *effect;
} ANSWERS[] = {
    [ANSWER_POSTED] = {"posted", "counts as posted"},
    [ANSWER_RETRY] = {"retry", "will be sent again"},
    [ANSWER_SKIP] = {"skip", "will not be sent"},
};

static bool parse_answer(enum post_answer *out, const char *word, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(ANSWERS); i++) {
        *out = (enum post_answer)i;
        if (strcasecmp(word, ANSWERS[i].word) == 0) return true;
    }
    return failure(err, ERROR_USAGE, "the answer is \"%s\"; expected posted, retry or skip", word);
}

static bool find_live_relay(const struct setup *setup, const struct state **out,
                            struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(setup->store, setup->invocation->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        *out = &states[i].state;
        if ((*out)->key.live && strcmp((*out)->key.service, "relay") == 0) return true;
    }
    return failure(err, ERROR_OPERATOR, "no relay has published from this store");
}

static void print_result(const struct invocation *invocation, const char *destination,
                         const char *key, enum post_answer answer) {
    struct buffer out = {.arena = invocation->arena};
    if (invocation->json) {
        output_open_line(&out, "resolved");
        json_put_text(&out, "destination", destination);
        json_put_text(&out, "key", key);
        json_put_text(&out, "answer", ANSWERS[answer].word);
        output_close_line(&out);
    } else {
        output_field(
            &out, "Resolved",
            arena_printf(out.arena, "post %s of %s %s", key, destination, ANSWERS[answer].effect));
    }
    output_flush(&out);
}

static bool resolve(struct setup *setup, struct error *err) {
    const char *const *arguments = setup->invocation->arguments.items;
    const char *destination = arguments[0], *key = arguments[1];
    enum post_answer answer;
    const struct state *state;
    if (!parse_answer(&answer, arguments[2], err) || !setup_store(setup, STORE_EXISTING, err))
        return false;
    setup_print_store(setup);
    if (!find_live_relay(setup, &state, err) ||
        !outbox_resolve(state, setup->invocation->arena, destination, key, answer, err))
        return false;
    print_result(setup->invocation, destination, key, answer);
    return true;
}

bool command_resolve_post(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    bool ok = setup_open(&setup, invocation, err) && resolve(&setup, err);
    setup_close(&setup);
    return ok;
}
