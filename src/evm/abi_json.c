/* JSON ABIs. Each entry is written out as a signature, so that one parser checks both forms. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "evm/abi.h"

/* Whether the text stays one token of a signature. */
static bool is_token(const char *text, const char *marks) {
    if (!text || !*text) return false;
    while (isalnum((unsigned char)*text) || (*text && strchr(marks, *text))) text++;
    return !*text;
}

static bool append_fields(struct buffer *out, const cJSON *fields, struct error *err);

static bool append_field(struct buffer *out, const cJSON *field, struct error *err) {
    const char *type = json_text(field, "type"), *name = json_text(field, "name");
    if (!is_token(type, "[]")) return failure(err, ERROR_USAGE, "an argument has no ABI type");
    if (text_starts_with(type, "tuple")) {
        if (!append_fields(out, json_member(field, "components"), err)) return false;
        type += strlen("tuple");
    }
    buffer_puts(out, type);
    if (cJSON_IsTrue(json_member(field, "indexed"))) buffer_puts(out, " indexed");
    /* Vyper allows names that Solidity reserves. */
    if (is_token(name, "_$"))
        buffer_printf(out, " %s%s", name, abi_is_field_keyword(name) ? "_" : "");
    return true;
}

static bool append_fields(struct buffer *out, const cJSON *fields, struct error *err) {
    if (fields && !cJSON_IsArray(fields))
        return failure(err, ERROR_USAGE, "expected a list of arguments");
    buffer_char(out, '(');
    const cJSON *field;
    cJSON_ArrayForEach(field, fields) {
        if (!append_field(out, field, err)) return false;
        if (field->next) buffer_char(out, ',');
    }
    buffer_char(out, ')');
    return true;
}

static const char *mutability_of(const cJSON *function) {
    const char *stated = json_text(function, "stateMutability");
    if (is_token(stated, "")) return stated;
    if (cJSON_IsTrue(json_member(function, "constant"))) return "view";
    return cJSON_IsTrue(json_member(function, "payable")) ? "payable" : "";
}

static bool add_entry(struct arena *arena, struct abi *abi, const cJSON *entry, struct error *err) {
    if (cJSON_IsString(entry)) return abi_add_signature(arena, abi, entry->valuestring, err);
    const char *kind = json_text(entry, "type"), *name = json_text(entry, "name");
    if (!kind) kind = "function";
    if (!strcmp(kind, "constructor") || !strcmp(kind, "fallback") || !strcmp(kind, "receive"))
        return true;
    if (!is_token(kind, "") || !is_token(name, "_$"))
        return failure(err, ERROR_USAGE, "expected a function, event or error with a name");
    struct arena scratch = {0};
    struct buffer text = {.arena = &scratch};
    buffer_printf(&text, "%s %s", kind, name);
    bool ok = append_fields(&text, json_member(entry, "inputs"), err);
    if (cJSON_IsTrue(json_member(entry, "anonymous")) && strcmp(kind, "event") == 0)
        buffer_puts(&text, " anonymous");
    if (ok && strcmp(kind, "function") == 0) {
        buffer_printf(&text, " %s returns ", mutability_of(entry));
        ok = append_fields(&text, json_member(entry, "outputs"), err);
    }
    ok = ok && abi_add_signature(arena, abi, buffer_text(&text), err);
    arena_free(&scratch);
    return ok || failure_in(err, "%s %s", kind, name);
}

static bool is_same_item(const struct abi_item *a, const struct abi_item *b) {
    if (a->kind != b->kind || !hash_equal(&a->hash, &b->hash)) return false;
    for (size_t i = 0; i < a->inputs->size; i++)
        if (a->inputs->fields[i].indexed != b->inputs->fields[i].indexed) return false;
    return a->anonymous == b->anonymous;
}

/* solc lists an error or event once for each library or base contract that declares it. */
static bool last_is_repeat(const struct abi *abi) {
    for (size_t i = 0; i + 1 < abi->count; i++)
        if (is_same_item(&abi->items[i], &abi->items[abi->count - 1])) return true;
    return false;
}

bool abi_add_json(struct arena *arena, struct abi *abi, const cJSON *json, struct error *err) {
    const cJSON *entries = cJSON_IsObject(json) ? json_member(json, "abi") : json;
    if (!cJSON_IsArray(entries))
        return failure(err, ERROR_USAGE,
                       "expected an ABI (a JSON list), or an artifact with one under \"abi\"");
    size_t position = 0;
    const cJSON *entry;
    cJSON_ArrayForEach(entry, entries) {
        position++;
        if (!add_entry(arena, abi, entry, err)) return failure_in(err, "ABI entry %zu", position);
        if (last_is_repeat(abi)) abi->count--;
    }
    return true;
}

bool abi_add_json_text(struct arena *arena, struct abi *abi, const char *text, struct error *err) {
    struct bytes part;
    if (!json_find_member(&part, bytes_of_text(text), "abi")) part = bytes_of_text(text);
    if (json_count_values(part) > ABI_JSON_VALUES_MAX)
        return failure(err, ERROR_USAGE, "an ABI has at most %d JSON values", ABI_JSON_VALUES_MAX);
    struct arena scratch = {0};
    const cJSON *json = json_parse(&scratch, (const char *)part.data, part.size);
    bool ok =
        json ? abi_add_json(arena, abi, json, err) : failure(err, ERROR_USAGE, "it is not JSON");
    arena_free(&scratch);
    return ok;
}
