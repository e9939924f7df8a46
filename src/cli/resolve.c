/* `resolve halt` and `resolve post`. */
#include <string.h>

#include "cli/command.h"
#include "service/operator.h"

bool command_resolve_halt(const struct invocation *invocation, struct error *err) {
    struct printer *out = invocation->out;
    struct resolution resolution;
    if (!setup_store(invocation->setup, STORE_EXISTING, err)) return false;
    print_store(out, invocation->setup);
    if (!operator_resolve_halt(invocation->setup, &resolution, invocation->arguments.items[0],
                               invocation->from_block, err))
        return false;
    if (resolution.rewound) print_rewound(out, resolution.rewound);
    if (resolution.detail)
        print_result(out, "resolved", "Resolved", "{detail}",
                     FIELDS(INTEGER_FIELD("id", resolution.halt_id),
                            TEXT_FIELD("detail", resolution.detail)));
    return true;
}

static const struct {
    const char *word;
    const char *effect;
} ANSWERS[] = {
    [ANSWER_POSTED] = {"posted", "counts as posted"},
    [ANSWER_RETRY] = {"retry", "will be sent again"},
    [ANSWER_SKIP] = {"skip", "will not be sent"},
};

bool command_resolve_post(const struct invocation *invocation, struct error *err) {
    const char *const *arguments = invocation->arguments.items;
    const char *destination = arguments[0], *key = arguments[1], *word = arguments[2];
    enum post_answer answer = 0;
    while (answer < COUNT_OF(ANSWERS) && strcasecmp(word, ANSWERS[answer].word) != 0) answer++;
    if (answer == COUNT_OF(ANSWERS))
        return failure(err, ERROR_USAGE, "the answer is \"%s\"; expected posted, retry or skip",
                       word);
    if (!setup_store(invocation->setup, STORE_EXISTING, err)) return false;
    print_store(invocation->out, invocation->setup);
    if (!operator_resolve_post(invocation->setup, destination, key, answer, err)) return false;
    print_result(invocation->out, "resolved", "Resolved", "post {key} of {destination} {effect}",
                 FIELDS(TEXT_FIELD("destination", destination), TEXT_FIELD("key", key),
                        TEXT_FIELD("answer", ANSWERS[answer].word),
                        WORDS_FIELD("effect", ANSWERS[answer].effect)));
    return true;
}
