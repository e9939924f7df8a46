/* A service's answer. What is read from it fits its type, and comes back the same from the journal.
 */
#include <string.h>

#include "expr/api.h"
#include "fuzz.h"

static const char SIGNATURE[] = "function f() returns (int64 a, uint256 b, bytes c, string d, "
                                "(address who, bool ok, bytes2[2] tags)[] e)";
static const struct api_pick PICKS[] = {
    {"/a", -1}, {"/b/0/~1~0", 18}, {"/c", -1}, {"/d", -1}, {"/e", -1}};

static const char *journaled(struct arena *arena, const struct value *value,
                             const struct abi_type *type) {
    struct abi_value encoded;
    struct buffer out = {.arena = arena};
    INVARIANT(value_to_abi(arena, &encoded, value, type, &(struct error){0}));
    abi_put_json(&out, NULL, &encoded);
    return buffer_text(&out);
}

static void fuzz(struct arena *arena, struct bytes input) {
    struct abi abi = {0};
    struct error err;
    INVARIANT(abi_add_signature(arena, &abi, SIGNATURE, &err));
    struct api api = {abi.items, .picks = PICKS, .base_url = ""};
    const cJSON *reply = api_parse(arena, input);
    for (size_t i = 0; reply && i < COUNT_OF(PICKS); i++) {
        const struct abi_type *type = api.function->outputs->fields[i].type;
        struct value value;
        if (!api_result(arena, &value, &api, i, reply, &err)) continue;
        const char *text = journaled(arena, &value, type);
        INVARIANT(api_read(arena, &value, type, json_parse(arena, text, strlen(text)), -1, &err));
        INVARIANT(strcmp(journaled(arena, &value, type), text) == 0);
    }
}
