/* Values to and from bytes. */
#include <endian.h>
#include <string.h>

#include "evm/abi.h"

static const uint8_t ZEROS[WORD_BYTES];

static size_t padding_after(size_t size) {
    return -size % WORD_BYTES;
}

static void write_size(char word[WORD_BYTES], size_t size) {
    uint64_t low = htobe64(size);
    memset(word, 0, WORD_BYTES);
    memcpy(word + WORD_BYTES - sizeof low, &low, sizeof low);
}

static void append_size(struct buffer *out, size_t size) {
    write_size(buffer_reserve(out, WORD_BYTES), size);
    out->size += WORD_BYTES;
}

static void encode_members(struct buffer *out, const struct abi_value *value) {
    size_t start = out->size;
    for (size_t i = 0; i < value->count; i++) {
        if (value->items[i].type->dynamic)
            append_size(out, 0);
        else
            abi_encode(out, &value->items[i]);
    }
    for (size_t i = 0, head = start; i < value->count; head += value->items[i++].type->head_bytes) {
        if (!value->items[i].type->dynamic) continue;
        write_size(out->data + head, out->size - start);
        abi_encode(out, &value->items[i]);
    }
}

void abi_encode(struct buffer *out, const struct abi_value *value) {
    switch (value->type->kind) {
    case ABI_UINT:
    case ABI_INT:
    case ABI_ADDRESS:
    case ABI_BOOL:
    case ABI_FIXED_BYTES:
        INVARIANT(value->bytes.size == WORD_BYTES);
        buffer_append(out, value->bytes.data, WORD_BYTES);
        return;
    case ABI_BYTES:
    case ABI_STRING:
        append_size(out, value->bytes.size);
        buffer_append(out, value->bytes.data, value->bytes.size);
        buffer_append(out, ZEROS, padding_after(value->bytes.size));
        return;
    case ABI_ARRAY: append_size(out, value->count); break;
    case ABI_FIXED_ARRAY:
    case ABI_TUPLE: break;
    }
    encode_members(out, value);
}

struct bytes abi_encode_call(struct arena *arena, const struct abi_item *function,
                             const struct abi_value *arguments) {
    struct buffer out = {.arena = arena};
    buffer_append(&out, function->hash.bytes, SELECTOR_BYTES);
    if (function->inputs->size) abi_encode(&out, arguments);
    return bytes_of_buffer(&out);
}

struct decoder {
    struct arena *arena;
    struct bytes data;
    const struct hash *next_topic; /* Of a log. */
    bool is_unpadded; /* The last value was a log's bytes or string, so any gap may follow. */
    struct error *err;
};

static bool is_zero(const uint8_t *bytes, size_t size) {
    return memcmp(bytes, ZEROS, size) == 0;
}

static bool is_sign_extended(const uint8_t word[WORD_BYTES], size_t spare_bytes) {
    uint8_t fill = word[spare_bytes] & 0x80 ? 0xFF : 0;
    for (size_t i = 0; i < spare_bytes; i++)
        if (word[i] != fill) return false;
    return true;
}

static bool word_fits(const struct abi_type *type, const uint8_t word[WORD_BYTES]) {
    if (type->kind == ABI_UINT) return is_zero(word, WORD_BYTES - type->size / 8);
    if (type->kind == ABI_INT) return is_sign_extended(word, WORD_BYTES - type->size / 8);
    if (type->kind == ABI_ADDRESS) return is_zero(word, WORD_BYTES - ADDRESS_BYTES);
    if (type->kind == ABI_BOOL) return is_zero(word, WORD_BYTES - 1) && word[WORD_BYTES - 1] <= 1;
    return is_zero(word + type->size, WORD_BYTES - type->size);
}

static bool need(const struct decoder *decoder, size_t position, size_t size) {
    return size <= decoder->data.size - position ||
           failure(decoder->err, ERROR_FAULT, "expected at least %zu bytes, got %zu",
                   position + size, decoder->data.size);
}

/* A length or an offset; neither can exceed the size of the data. */
static bool read_size(const struct decoder *decoder, size_t *out, size_t *position) {
    if (!need(decoder, *position, WORD_BYTES)) return false;
    const uint8_t *word = decoder->data.data + *position;
    uint32_t low;
    memcpy(&low, word + WORD_BYTES - sizeof low, sizeof low);
    *out = be32toh(low);
    if (!is_zero(word, WORD_BYTES - sizeof low) || *out > decoder->data.size)
        return failure(decoder->err, ERROR_FAULT,
                       "the length or offset at byte %zu points past the data", *position);
    *position += WORD_BYTES;
    return true;
}

/* Reads the offset at *head, which counts from `start` and must lead to *position. */
static bool follow_offset(struct decoder *decoder, size_t *position, size_t *head, size_t start) {
    size_t offset, expected = *position - start;
    if (!read_size(decoder, &offset, head)) return false;
    if (decoder->is_unpadded && offset > expected) {
        if (!need(decoder, start, offset)) return false;
        *position = start + offset;
    } else if (offset != expected) {
        return failure(decoder->err, ERROR_FAULT, "the offset at byte %zu is %zu, not %zu",
                       *head - WORD_BYTES, offset, expected);
    }
    decoder->is_unpadded = false;
    return true;
}

/* Old compilers leave the padding out of logs. A log's topic names its types, so whatever stands in
 * the padding's place is no field that could be missed. */
static bool decode_bytes(struct decoder *decoder, struct abi_value *out, size_t *position) {
    size_t size;
    if (!read_size(decoder, &size, position)) return false;
    decoder->is_unpadded = decoder->next_topic;
    size_t padding = decoder->is_unpadded ? 0 : padding_after(size);
    if (!need(decoder, *position, size + padding)) return false;
    out->bytes = (struct bytes){decoder->data.data + *position, size};
    if (!is_zero(out->bytes.data + size, padding))
        return failure(decoder->err, ERROR_FAULT, "the padding at byte %zu is not zero",
                       *position + size);
    *position += size + padding;
    return true;
}

/* Whether a log holds only the hash of this argument. */
static bool abi_field_is_hashed(const struct abi_field *field) {
    return field->indexed && (field->type->dynamic || field->type->depth > 0);
}

static bool decode_topic(struct decoder *decoder, struct abi_value *out,
                         const struct abi_field *field) {
    static const struct abi_type HASH = {.kind = ABI_FIXED_BYTES,
                                         .canonical = "bytes32",
                                         .size = WORD_BYTES,
                                         .head_bytes = WORD_BYTES};
    const struct hash *topic = decoder->next_topic++;
    *out = (struct abi_value){.type = abi_field_is_hashed(field) ? &HASH : field->type,
                              .bytes = BYTES_OF(topic->bytes)};
    return word_fits(out->type, topic->bytes) ||
           failure(decoder->err, ERROR_FAULT, "a topic is no valid %s", field->type->canonical);
}

static bool decode_value(struct decoder *decoder, struct abi_value *out,
                         const struct abi_type *type, size_t *position);

/* The field of a tuple that the log holds in a topic, else NULL. */
static const struct abi_field *field_in_topic(const struct decoder *decoder,
                                              const struct abi_type *type, size_t index) {
    bool in_topic = decoder->next_topic && !type->element && type->fields[index].indexed;
    return in_topic ? &type->fields[index] : NULL;
}

static size_t head_size(const struct decoder *decoder, const struct abi_type *type, size_t count) {
    if (type->element) return count * type->element->head_bytes;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        if (!field_in_topic(decoder, type, i)) size += type->fields[i].type->head_bytes;
    return size;
}

static bool decode_members(struct decoder *decoder, struct abi_value *out, size_t *position) {
    const struct abi_type *type = out->type;
    size_t start = *position, head = start, size = head_size(decoder, type, out->count);
    if (!need(decoder, start, size)) return false;
    *position += size;
    struct abi_value *items = arena_alloc(decoder->arena, out->count * sizeof *items);
    out->items = items;
    for (size_t i = 0; i < out->count; i++) {
        const struct abi_type *member = type->element ? type->element : type->fields[i].type;
        const struct abi_field *indexed = field_in_topic(decoder, type, i);
        bool ok;
        if (indexed)
            ok = decode_topic(decoder, &items[i], indexed);
        else if (member->dynamic)
            ok = follow_offset(decoder, position, &head, start) &&
                 decode_value(decoder, &items[i], member, position);
        else
            ok = decode_value(decoder, &items[i], member, &head);
        if (!ok) return false;
    }
    return true;
}

/* Moves *position past the value. A single word is within the head that the caller has checked. */
static bool decode_value(struct decoder *decoder, struct abi_value *out,
                         const struct abi_type *type, size_t *position) {
    *out = (struct abi_value){.type = type};
    switch (type->kind) {
    case ABI_BYTES:
    case ABI_STRING: return decode_bytes(decoder, out, position);
    case ABI_ARRAY:
        return read_size(decoder, &out->count, position) && decode_members(decoder, out, position);
    case ABI_FIXED_ARRAY:
    case ABI_TUPLE: out->count = type->size; return decode_members(decoder, out, position);
    case ABI_UINT:
    case ABI_INT:
    case ABI_ADDRESS:
    case ABI_BOOL:
    case ABI_FIXED_BYTES: break;
    }
    out->bytes = (struct bytes){decoder->data.data + *position, WORD_BYTES};
    if (!word_fits(type, out->bytes.data))
        return failure(decoder->err, ERROR_FAULT, "the word at byte %zu is no valid %s", *position,
                       type->canonical);
    *position += WORD_BYTES;
    return true;
}

static bool wrong_size(const struct decoder *decoder, size_t expected) {
    return failure(decoder->err, ERROR_FAULT, "expected %zu bytes, got %zu", expected,
                   decoder->data.size);
}

static bool decode_all(struct decoder *decoder, struct abi_value *out,
                       const struct abi_type *tuple) {
    size_t end = 0;
    return decode_value(decoder, out, tuple, &end) &&
           (end == decoder->data.size || decoder->is_unpadded || wrong_size(decoder, end));
}

bool abi_decode(struct arena *arena, struct abi_value *out, const struct abi_type *tuple,
                struct bytes data, struct error *err) {
    INVARIANT(tuple->kind == ABI_TUPLE);
    struct decoder decoder = {.arena = arena, .data = data, .err = err};
    if (!tuple->dynamic && data.size != tuple->head_bytes)
        return wrong_size(&decoder, tuple->head_bytes);
    return decode_all(&decoder, out, tuple);
}

size_t abi_topic_count(const struct abi_item *event) {
    size_t count = !event->anonymous;
    for (size_t i = 0; i < event->inputs->size; i++) count += event->inputs->fields[i].indexed;
    return count;
}

bool abi_decode_log(struct arena *arena, struct abi_value *out, const struct abi_item *event,
                    const struct evm_log *log, struct error *err) {
    if (log->topic_count != abi_topic_count(event))
        return failure(err, ERROR_FAULT, "expected %zu topics, got %zu", abi_topic_count(event),
                       log->topic_count);
    if (!event->anonymous && !hash_equal(&log->topics[0], &event->hash))
        return failure(err, ERROR_FAULT, "the log is of another event than %s", event->name);
    struct decoder decoder = {.arena = arena,
                              .data = log->data,
                              .next_topic = &log->topics[!event->anonymous],
                              .err = err};
    return decode_all(&decoder, out, event->inputs);
}
