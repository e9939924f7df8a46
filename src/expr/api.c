#include "expr/api.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/secret.h"
#include "expr/print.h"

enum { REQUEST_BYTES_MAX = 64 << 10, VALUES_MAX = 100000, DOUBLE_SAFE_BITS = 48 };

size_t api_placeholder_size(const char *text) {
    size_t size = 1;
    if (*text != '{') return 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_') size++;
    return size > 1 && text[size] == '}' ? size + 1 : 0;
}

size_t api_argument_index(const struct api *api, const char *text) {
    const struct abi_type *inputs = api->function->inputs;
    size_t size = api_placeholder_size(text) - strlen("{}"), index = 0;
    while (index < inputs->size && (strlen(inputs->fields[index].name) != size ||
                                    strncmp(inputs->fields[index].name, text + 1, size) != 0))
        index++;
    return index;
}

struct request {
    const struct api *api;
    const struct value *arguments;
    struct abi_value encoded;
};

static void put_escaped(struct buffer *out, struct bytes text) {
    for (const uint8_t *at = text.data; at < text.data + text.size; at++) {
        if (isalnum(*at) || (*at && strchr("-._~", *at)))
            buffer_char(out, (char)*at);
        else
            buffer_printf(out, "%%%02X", *at);
    }
}

/* The loader lets a string stand within a longer text only in the URL. */
static const char *fill(struct arena *arena, const struct request *request, const char *text) {
    struct buffer out = {.arena = arena};
    for (size_t size; *text; text += size ? size : 1) {
        size = api_placeholder_size(text);
        const struct value *value =
            size ? &request->arguments[api_argument_index(request->api, text)] : NULL;
        if (!value)
            buffer_char(&out, *text);
        else if (value->kind == VALUE_TEXT)
            put_escaped(&out, value->bytes);
        else if (value->kind == VALUE_NUMBER)
            number_append(&out, value->number);
        else
            value_append(&out, value, PRINT_EXACT);
    }
    return buffer_text(&out);
}

static bool is_bare_json(struct arena *arena, const char *text) {
    const cJSON *json = json_parse(arena, text, strlen(text));
    const char *digits = text + (*text == '-');
    bool has_leading_zero = *digits == '0' && isdigit((unsigned char)digits[1]);
    return cJSON_IsBool(json) || (cJSON_IsNumber(json) && !has_leading_zero);
}

static void put_scalar(struct buffer *out, const char *key, const struct request *request,
                       const struct document *node) {
    const char *text = node->text;
    size_t size = api_placeholder_size(text);
    if (size && !text[size]) {
        const struct abi_value *argument =
            &request->encoded.items[api_argument_index(request->api, text)];
        bool is_integer = argument->type->kind == ABI_UINT || argument->type->kind == ABI_INT;
        if (is_integer && argument->type->size <= DOUBLE_SAFE_BITS)
            json_put_raw(out, key, fill(out->arena, request, text));
        else
            abi_put_json(out, key, argument);
    } else if (!node->quoted && is_bare_json(out->arena, text)) {
        json_put_raw(out, key, text);
    } else {
        json_put_text(out, key, fill(out->arena, request, text));
    }
}

static void put_body(struct buffer *out, const char *key, const struct request *request,
                     const struct document *node) {
    bool is_map = node->kind == DOCUMENT_MAP;
    if (node->kind == DOCUMENT_NULL) {
        json_put_text(out, key, NULL);
    } else if (node->kind == DOCUMENT_SCALAR) {
        put_scalar(out, key, request, node);
    } else {
        json_open(out, key, is_map ? '{' : '[');
        for (size_t i = 0; i < node->count && out->size <= REQUEST_BYTES_MAX; i++)
            put_body(out, is_map ? node->items[i].key : NULL, request, &node->items[i]);
        json_close(out, is_map ? '}' : ']');
    }
}

/* Clients and servers both take . and .. for a move to another folder, however they are escaped. */
static bool has_dot_segment(const char *path) {
    for (const char *end = path + strcspn(path, "?"); (path = strchr(path, '/')) && path < end;) {
        size_t size = strcspn(++path, "/?");
        if (size && size <= 2 && strspn(path, ".") == size) return true;
    }
    return false;
}

/* The base may have a query of its own, such as a key. */
static const char *join_url(struct arena *arena, const char *base, const char *path) {
    size_t base_size = strcspn(base, "?"), path_size = strcspn(path, "?");
    const char *query = base + base_size, *more = path + path_size;
    if (path_size && base[base_size - 1] == '/') base_size--;
    bool has_both = *query && *more;
    return arena_printf(arena, "%.*s%.*s%s%s%s", (int)base_size, base, (int)path_size, path, query,
                        has_both ? "&" : "", more + has_both);
}

bool api_request(struct arena *arena, const char **url, const char **body, const struct api *api,
                 const struct value *arguments, struct error *err) {
    struct request request = {api, .arguments = arguments->items};
    if (!value_to_abi(arena, &request.encoded, arguments, api->function->inputs, err)) return false;
    const char *path = fill(arena, &request, api->path);
    struct buffer json = {.arena = arena};
    if (api->body) put_body(&json, NULL, &request, api->body);
    if (has_dot_segment(path))
        return failure(err, ERROR_FAULT, ". and .. cannot be part of a path");
    if (strlen(path) + json.size > REQUEST_BYTES_MAX)
        return failure(err, ERROR_FAULT, "the request would be over %d bytes", REQUEST_BYTES_MAX);
    *url = join_url(arena, api->base_url, path);
    *body = api->body ? buffer_text(&json) : NULL;
    return true;
}

/* Copies a string with its quotes. A NUL would cut it short unseen, so it becomes U+FFFD. */
static const char *copy_string(struct buffer *out, const char *at) {
    buffer_char(out, *at++);
    while (*at && *at != '"') {
        bool is_nul = text_starts_with(at, "\\u0000");
        size_t size = is_nul ? strlen("\\u0000") : *at == '\\' && at[1] ? 2 : 1;
        buffer_append(out, is_nul ? "\\uFFFD" : at, size);
        at += size;
    }
    if (*at) buffer_char(out, *at++);
    return at;
}

const cJSON *api_parse(struct arena *arena, struct bytes text) {
    struct buffer out = {.arena = arena};
    const char *at = arena_copy(arena, text.data, text.size);
    if (strlen(at) != text.size || json_count_values(text) > VALUES_MAX) return NULL;
    while (*at) {
        size_t size = *at == '-' || isdigit((unsigned char)*at) ? strspn(at, "0123456789+-.eE") : 0;
        if (size) buffer_printf(&out, "\"%.*s\"", (int)size, at);
        if (size)
            at += size;
        else if (*at == '"')
            at = copy_string(&out, at);
        else
            buffer_char(&out, *at++);
    }
    const char *quoted = buffer_text(&out);
    return json_parse(arena, quoted, out.size);
}

/* As RFC 6901 says. */
static const cJSON *follow(struct arena *arena, const cJSON *json, const char *pointer) {
    while (json && *pointer) {
        struct buffer token = {.arena = arena};
        for (pointer++; *pointer && *pointer != '/'; pointer++)
            buffer_char(&token, (char)(*pointer != '~' ? *pointer : *++pointer == '0' ? '~' : '/'));
        const char *name = buffer_text(&token);
        bool is_index = *name && !name[strspn(name, "0123456789")] && (*name != '0' || !name[1]);
        long index = is_index ? strtol(name, NULL, 10) : VALUES_MAX;
        json = cJSON_IsArray(json) && index < VALUES_MAX ? cJSON_GetArrayItem(json, (int)index)
                                                         : json_member(json, name);
    }
    return json;
}

/* Messages never quote the service, which might repeat a part of a secret. */
static bool read_scalar(struct arena *arena, struct value *out, const char *text, int decimals,
                        struct error *err) {
    switch (out->kind) {
    case VALUE_NUMBER:
        if (!number_parse(arena, &out->number, text)) return false;
        struct number scaled = decimals < 0 ? out->number : number_shift(out->number, decimals);
        out->number = number_round(arena, scaled, 0, ROUND_DOWN);
        return decimals >= 0 || number_compare(out->number, scaled) == 0 ||
               failure(err, ERROR_FAULT, "it is a fraction; give the result `decimals`");
    case VALUE_ADDRESS: return address_parse(&out->address, text, &(struct error){0});
    case VALUE_BYTES:
        return hex_parse(arena, &out->bytes, text) ||
               hex_parse(arena, &out->bytes, arena_printf(arena, "0x%s", text));
    case VALUE_TEXT:
        *out = value_of_text(bytes_of_text(text_valid(arena, text)), true);
        return true;
    default: return false;
    }
}

static bool read_items(struct arena *arena, struct value *out, const struct abi_type *type,
                       const cJSON *json, int decimals, struct error *err) {
    bool by_name = type->kind == ABI_TUPLE && cJSON_IsObject(json);
    out->count = by_name ? type->size : (size_t)cJSON_GetArraySize(json);
    if (!by_name && (!cJSON_IsArray(json) || (type->kind != ABI_ARRAY && out->count != type->size)))
        return false;
    struct value *items = ARENA_NEW(arena, struct value, out->count);
    const cJSON *item = NULL;
    out->items = items;
    for (size_t i = 0; i < out->count; i++) {
        const char *name = by_name ? type->fields[i].name : NULL;
        item = name ? json_member(json, *name ? name : arena_printf(arena, "%zu", i))
               : i ? item->next
                    : json->child;
        if (!api_read(arena, &items[i], type->element ? type->element : type->fields[i].type, item,
                      decimals, err))
            return false;
    }
    return true;
}

bool api_read(struct arena *arena, struct value *out, const struct abi_type *type,
              const cJSON *json, int decimals, struct error *err) {
    if (!json || cJSON_IsNull(json))
        return failure(err, ERROR_FAULT, "the %s is missing", type->canonical);
    struct error cause = {0};
    struct abi_value checked;
    *out = (struct value){.kind = value_kind_of_abi(type)};
    bool fits = cJSON_IsBool(json);
    if (out->kind == VALUE_BOOL)
        out->truth = cJSON_IsTrue(json);
    else if (out->kind == VALUE_LIST || out->kind == VALUE_RECORD)
        fits = read_items(arena, out, type, json, decimals, &cause);
    else
        fits = cJSON_IsString(json) &&
               read_scalar(arena, out, json->valuestring, decimals, &cause) &&
               value_to_abi(arena, &checked, out, type, &(struct error){0});
    if (cause.kind) *err = cause;
    return fits || (!cause.kind && failure(err, ERROR_FAULT, "it is no %s", type->canonical));
}

/* A result's scalars one after the other, as a call would carry them and as the journal would. */
struct traces {
    struct buffer bytes;
    struct buffer decimals;
};

static void trace(struct traces *out, const struct value *value) {
    uint8_t word[WORD_BYTES];
    size_t start = 0;
    switch (value->kind) {
    case VALUE_NUMBER:
        number_append(&out->decimals, value->number);
        if (!number_to_word(word, value->number, sizeof word * CHAR_BIT, value->number.size < 0))
            break;
        while (start < sizeof word - 1 && !word[start]) start++;
        buffer_append(&out->bytes, word + start, sizeof word - start);
        break;
    case VALUE_ADDRESS: buffer_append(&out->bytes, value->address.bytes, ADDRESS_BYTES); break;
    case VALUE_BYTES:
    case VALUE_TEXT: buffer_append(&out->bytes, value->bytes.data, value->bytes.size); break;
    case VALUE_LIST:
    case VALUE_RECORD:
        for (size_t i = 0; i < value->count; i++) trace(out, &value->items[i]);
        break;
    default: break;
    }
}

static bool check_secrets(const struct api *api, const struct value *value, struct error *err) {
    struct arena arena = {0};
    struct traces traces = {{.arena = &arena}, {.arena = &arena}};
    trace(&traces, value);
    const char *sent =
        arena_printf(&arena, "%s %s", api->base_url, text_join(&arena, api->terms.headers, " "));
    bool repeats = secret_is_in(bytes_of_buffer(&traces.bytes), sent) ||
                   secret_is_in(bytes_of_buffer(&traces.decimals), sent);
    arena_free(&arena);
    return !repeats ||
           failure(err, ERROR_FAULT,
                   "it repeats a secret, such as a part of the base URL; move any part that is no "
                   "secret into `get` or `post`");
}

bool api_result(struct arena *arena, struct value *out, const struct api *api, size_t index,
                const cJSON *reply, struct error *err) {
    const struct api_pick *pick = &api->picks[index];
    return (api_read(arena, out, api->function->outputs->fields[index].type,
                     follow(arena, reply, pick->pointer), pick->decimals, err) &&
            check_secrets(api, out, err)) ||
           failure_in(err, "at \"%s\" in its answer", pick->pointer);
}
