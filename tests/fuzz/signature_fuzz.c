/* A JSON ABI, or one signature a line. Whatever loads must print to a text that loads the same. */
#include <string.h>

#include "evm/abi.h"
#include "fuzz.h"

static void check_reads_back(struct arena *arena, const struct abi_item *item) {
    const char *text = abi_signature_text(arena, item);
    struct abi again = {0};
    struct error err;
    INVARIANT(abi_add_signature(arena, &again, text, &err));
    INVARIANT(again.count == 1 && hash_equal(&again.items[0].hash, &item->hash));
    INVARIANT(strcmp(abi_signature_text(arena, &again.items[0]), text) == 0);
}

static void fuzz(struct arena *arena, struct bytes input) {
    char *text = arena_copy(arena, input.data, input.size);
    const cJSON *json = json_parse(arena, text, input.size);
    struct abi abi = {0};
    struct error err;
    struct abi from_text = {0};
    bool loads_as_text = abi_add_json_text(arena, &from_text, text, &err);
    if (json && !abi_add_json(arena, &abi, json, &err)) return;
    INVARIANT(!json || !loads_as_text || from_text.count == abi.count || strchr(text, '\\'));
    while (!json && text)
        if (!abi_add_signature(arena, &abi, strsep(&text, "\n"), &err)) break;
    for (size_t i = 0; i < abi.count; i++) check_reads_back(arena, &abi.items[i]);
}
