/* A signature, a line break, then data. Whatever decodes must encode to the same bytes and print as
 * valid JSON. */
#include <string.h>

#include "evm/abi.h"
#include "fuzz.h"

/* Random bytes almost never make a valid offset, so a digit or lower-case letter stands for a whole
 * word: 0 to 9 for themselves, a for 32, b for 64 and so on. */
static struct bytes expand_words(struct arena *arena, struct bytes input) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < input.size; i++) {
        int byte = input.data[i];
        bool digit = byte >= '0' && byte <= '9', letter = byte >= 'a' && byte <= 'z';
        int value = digit ? byte - '0' : (byte - 'a' + 1) * WORD_BYTES;
        uint8_t word[WORD_BYTES] = {[WORD_BYTES - 2] = (uint8_t)(value >> 8), (uint8_t)value};
        if (digit || letter)
            buffer_append(&out, word, sizeof word);
        else
            buffer_char(&out, (char)byte);
    }
    return (struct bytes){arena_copy(arena, out.data, out.size), out.size};
}

static void check_json(struct arena *arena, const struct abi_value *value) {
    struct buffer json = {.arena = arena};
    abi_put_json(&json, NULL, value);
    INVARIANT(json_parse(arena, json.data, json.size));
}

static void fuzz_log(struct arena *arena, const struct abi_item *event, struct bytes data) {
    struct evm_log log = {.topics = {event->hash}, .topic_count = !event->anonymous};
    while (log.topic_count < abi_topic_count(event) && data.size >= WORD_BYTES) {
        memcpy(log.topics[log.topic_count++].bytes, data.data, WORD_BYTES);
        data = (struct bytes){data.data + WORD_BYTES, data.size - WORD_BYTES};
    }
    log.data = data;
    struct abi_value value;
    struct error err;
    if (abi_decode_log(arena, &value, event, &log, &err)) check_json(arena, &value);
}

static void fuzz_call(struct arena *arena, const struct abi *abi, struct bytes data) {
    const struct abi_item *item = &abi->items[0];
    struct abi_value value;
    struct error err;
    INVARIANT(abi_decode_revert(arena, abi, data).text);
    if (!abi_decode(arena, &value, item->inputs, data, &err)) return;
    check_json(arena, &value);
    struct bytes call = abi_encode_call(arena, item, &value);
    INVARIANT(
        bytes_equal(data, (struct bytes){call.data + SELECTOR_BYTES, call.size - SELECTOR_BYTES}));
    INVARIANT(!strchr(abi_decode_revert(arena, abi, call).text, '\n'));
}

static void fuzz(struct arena *arena, struct bytes input) {
    size_t line = strcspn((const char *)input.data, "\n");
    struct abi abi = {0};
    struct error err;
    if (!abi_add_signature(arena, &abi, arena_copy(arena, input.data, line), &err) || !abi.count)
        return;
    line += line < input.size;
    struct bytes data = expand_words(arena, (struct bytes){input.data + line, input.size - line});
    if (abi.items[0].kind == ABI_EVENT)
        fuzz_log(arena, &abi.items[0], data);
    else
        fuzz_call(arena, &abi, data);
}
