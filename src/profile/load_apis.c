/* The profile's `apis`, and the settings that they name. */
#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "expr/api.h"
#include "profile/loader.h"

static const char API_KEYS[] =
    "function, url, get, post, body, headers, pick, decimals, timeout, max_age, rate";
static const char SETTING_LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

enum {
    APIS_MAX = 32,
    TIMEOUT_S = 5,
    TIMEOUT_S_MAX = 60,
    AGE_S = 10,
    AGE_S_MAX = 86400,
    RATE = 10,
    RATE_MAX = 1000,
    DECIMALS_MAX = 77,
};

struct api_loader {
    struct loader *loader;
    struct api *api;
    const struct document *node;
    struct buffer binding;
};

static void put_bound(struct api_loader *self, const char *text) {
    buffer_printf(&self->binding, "%zu:%s", strlen(text), text);
}

static bool load_function(struct api_loader *self) {
    struct loader *loader = self->loader;
    const struct document *node;
    struct abi abi = {0};
    if (!document_require(self->node, &node, "function", loader->err) ||
        !document_expect(node, DOCUMENT_SCALAR, loader->err))
        return false;
    if (!abi_add_signature(loader->arena, &abi, node->text, loader->err))
        return document_failure(node, loader->err, "%s", loader->err->message);
    if (abi.count != 1 || abi.items->kind != ABI_FUNCTION || !abi.items->outputs->size)
        return document_failure(
            node, loader->err,
            "function: expected such as quote(uint256 id) returns (uint256 price)");
    const char *name = abi.items->name;
    if (context_api(&loader->context, name) || context_contract(&loader->context, name) ||
        expr_is_function(name))
        return document_failure(node, loader->err, "the name %s already has a meaning here", name);
    self->api->function = abi.items;
    put_bound(self, abi_signature_text(loader->arena, abi.items));
    return true;
}

static bool is_setting_name(const char *text) {
    return isupper((unsigned char)*text) && !text[strspn(text, SETTING_LETTERS)];
}

/* An unset one is only a flaw of the API, since the relay loads the profile too. */
static bool load_secret(struct api_loader *self, const char **out, const struct document *node,
                        const char *name) {
    struct loader *loader = self->loader;
    if (!is_setting_name(name))
        return document_failure(node, loader->err,
                                "%s: expected the name of a setting, such as PRICES_%s, whose "
                                "value then stays out of the profile",
                                node->key, strcmp(node->key, "url") ? "KEY" : "URL");
    if (load_is_built_in(loader->arena, name) || text_list_has(loader->profile->param_names, name))
        return document_failure(
            node, loader->err,
            "%s is a built-in setting or a param; give the API a setting of its own", name);
    struct text_list *known = &loader->profile->setting_names;
    text_list_add(loader->arena, known, name);
    text_list_add(loader->arena, known, arena_printf(loader->arena, "%s_FILE", name));
    if (!settings_secret(loader->settings, out, name, loader->err)) return false;
    if (!*out && !self->api->flaw)
        self->api->flaw = arena_printf(loader->arena, "%s is not set", name);
    if (!*out) *out = "";
    return true;
}

static bool is_plain_url(const char *text) {
    for (; *text; text++)
        if (!isgraph((unsigned char)*text) || *text == '#') return false;
    return true;
}

static bool load_url(struct api_loader *self) {
    struct api *api = self->api;
    struct error *err = self->loader->err;
    const struct document *node;
    if (!document_require(self->node, &node, "url", err) ||
        !document_expect(node, DOCUMENT_SCALAR, err) ||
        !load_secret(self, &api->base_url, node, node->text))
        return false;
    put_bound(self, node->text);
    /* Without a host, the path would give one. */
    bool is_whole = text_is_link(api->base_url) && is_plain_url(api->base_url) &&
                    strcspn(strstr(api->base_url, "://") + strlen("://"), "/?") > 0;
    return api->flaw || is_whole ||
           failure(err, ERROR_USAGE, "%s must be a whole URL that starts with http:// or https://",
                   node->text);
}

static bool check_placeholders(struct api_loader *self, const struct document *node, bool is_url) {
    const struct abi_type *inputs = self->api->function->inputs;
    struct error *err = self->loader->err;
    for (const char *at = node->text; *at; at++) {
        int size = (int)api_placeholder_size(at);
        if (!size && is_url && strchr("{}", *at))
            return document_failure(node, err, "only an argument's name can stand in braces");
        if (!size) continue;
        size_t index = api_argument_index(self->api, at);
        if (index == inputs->size)
            return document_failure(node, err, "%.*s is no argument of %s", size, at,
                                    self->api->function->name);
        const struct abi_type *type = inputs->fields[index].type;
        bool is_alone = !is_url && at == node->text && !at[size];
        if (!is_alone && (type->depth || (!is_url && type->kind == ABI_STRING)))
            return document_failure(node, err,
                                    "%.*s is a %s, so it must be a whole value of the body", size,
                                    at, type->canonical);
        at += size - 1;
    }
    return true;
}

static bool load_body(struct api_loader *self, const struct document *node) {
    put_bound(self, node->key ? node->key : "");
    put_bound(self, node->kind == DOCUMENT_SCALAR ? node->text : "");
    buffer_printf(&self->binding, "%s%zu",
                  node->kind == DOCUMENT_MAP    ? "{"
                  : node->kind == DOCUMENT_LIST ? "["
                  : node->quoted                ? "'"
                                                : "",
                  node->count);
    if (node->kind == DOCUMENT_MAP && node->count == 1 && node->items->kind == DOCUMENT_NULL) {
        const char *braced = arena_printf(self->loader->arena, "{%s}", node->items->key);
        if (api_placeholder_size(braced) &&
            api_argument_index(self->api, braced) < self->api->function->inputs->size)
            return document_failure(node, self->loader->err, "put %s in quotes", braced);
    }
    for (size_t i = 0; i < node->count; i++)
        if (!load_body(self, &node->items[i])) return false;
    return node->kind != DOCUMENT_SCALAR || check_placeholders(self, node, false);
}

static bool load_request(struct api_loader *self) {
    struct api *api = self->api;
    struct error *err = self->loader->err;
    const struct document *get = document_get(self->node, "get"),
                          *post = document_get(self->node, "post");
    const struct document *path = get ? get : post;
    api->body = document_get(self->node, "body");
    if (!path || (get && post) || !post != !api->body)
        return document_failure(self->node, err, "an API has either get, or post and body");
    if (!document_expect(path, DOCUMENT_SCALAR, err)) return false;
    api->path = path->text;
    if (!strchr("/?", *api->path) || !is_plain_url(api->path))
        return document_failure(
            path, err, "%s: expected a path such as \"/latest?id={id}\", with no space or #",
            path->key);
    if (api->body && api->body->kind == DOCUMENT_SCALAR)
        return document_failure(api->body, err, "body: expected keys and values, or a list");
    put_bound(self, api->path);
    return check_placeholders(self, path, true) && (!api->body || load_body(self, api->body));
}

static bool load_header(struct api_loader *self, const struct document *entry) {
    struct arena *arena = self->loader->arena;
    struct error *err = self->loader->err;
    if (!document_expect(entry, DOCUMENT_SCALAR, err)) return false;
    struct buffer line = {.arena = arena};
    bool is_valid = *entry->key;
    for (const char *at = entry->key; *at; at++)
        is_valid &= isalnum((unsigned char)*at) || strchr("-_", *at);
    buffer_printf(&line, "%s: ", entry->key);
    const char *at = entry->text, *secret;
    if (is_setting_name(at) && strchr(at, '_')) at = arena_printf(arena, "{%s}", at);
    for (size_t size; *at; at += size ? size : 1) {
        size = api_placeholder_size(at);
        if (size && !load_secret(self, &secret, entry, arena_copy(arena, at + 1, size - 2)))
            return false;
        buffer_append(&line, size ? secret : at, size ? strlen(secret) : 1);
    }
    for (size_t i = 0; i < line.size; i++) is_valid &= isprint((unsigned char)line.data[i]) != 0;
    text_list_add(arena, &self->api->terms.headers, buffer_text(&line));
    put_bound(self, entry->key);
    put_bound(self, entry->text);
    return is_valid || document_failure(
                           entry, err, "a header is one line of ASCII, with one word for its name");
}

static bool load_headers(struct api_loader *self) {
    static const char *const USUAL[] = {"Accept", "Content-Type"};
    struct loader *loader = self->loader;
    struct document_list entries;
    if (!load_names(&loader->context, &entries, self->node, "headers")) return false;
    for (size_t i = 0; i < entries.count; i++)
        if (!load_header(self, &entries.items[i])) return false;
    for (size_t i = 0; i < (self->api->body ? 2U : 1U); i++)
        if (!entries.count || !document_find(document_get(self->node, "headers"), USUAL[i]))
            text_list_add(loader->arena, &self->api->terms.headers,
                          arena_printf(loader->arena, "%s: application/json", USUAL[i]));
    return true;
}

static bool is_pointer(const char *text) {
    for (const char *at = text; (at = strchr(at, '~')); at++)
        if (at[1] != '0' && at[1] != '1') return false;
    return !*text || *text == '/';
}

static bool load_picks(struct api_loader *self) {
    struct loader *loader = self->loader;
    const struct abi_type *outputs = self->api->function->outputs;
    const struct document *pointers = document_get(self->node, "pick"),
                          *decimals = document_get(self->node, "decimals");
    struct api_pick *picks = ARENA_NEW(loader->arena, struct api_pick, outputs->size);
    struct text_list names = {0};
    for (size_t i = 0; i < outputs->size; i++)
        text_list_add(loader->arena, &names, outputs->fields[i].name);
    const char *keys = text_join(loader->arena, names, ", ");
    if ((pointers && !document_expect_keys(loader->arena, pointers, keys, loader->err)) ||
        (decimals && !document_expect_keys(loader->arena, decimals, keys, loader->err)))
        return false;
    for (size_t i = 0; i < outputs->size; i++) {
        const char *name = names.items[i];
        const struct document *pointer = document_get(pointers, name);
        int64_t places = -1;
        if (!*name && outputs->size > 1)
            return document_failure(self->node, loader->err,
                                    "give each result of %s a name of its own",
                                    self->api->function->name);
        if (pointer && (pointer->kind != DOCUMENT_SCALAR || !is_pointer(pointer->text)))
            return document_failure(pointer, loader->err,
                                    "%s: expected a JSON Pointer, such as /data/0/price", name);
        if (!load_count(loader, &places, document_get(decimals, name), 0, DECIMALS_MAX))
            return false;
        picks[i] = (struct api_pick){pointer ? pointer->text
                                     : *name ? arena_printf(loader->arena, "/%s", name)
                                             : "",
                                     (int)places};
        put_bound(self, picks[i].pointer);
        buffer_printf(&self->binding, "%d;", picks[i].decimals);
    }
    self->api->picks = picks;
    return true;
}

static bool load_span(struct api_loader *self, int64_t *out_ms, const char *key, int usual_s,
                      int max_s) {
    const struct document *node = document_get(self->node, key);
    struct interval span = {.seconds = usual_s};
    if (node && (node->kind != DOCUMENT_SCALAR || !interval_parse(&span, node->text) ||
                 span.blocks || span.seconds > max_s))
        return document_failure(node, self->loader->err, "%s: expected 1s to %ds", key, max_s);
    *out_ms = span.seconds * MS_PER_SECOND;
    return true;
}

/* Free services often allow fewer than one request a second. */
static bool load_rate(struct loader *loader, int64_t *gap_ms, const struct document *node) {
    struct value rate = value_of_number(number_of_integer(loader->arena, RATE));
    int64_t thousandths;
    if (node && !load_value(loader, &rate, node, VALUE_NUMBER)) return false;
    struct number scaled = number_round(loader->arena, number_shift(rate.number, 3), 0, ROUND_DOWN);
    if (!number_to_integer(&thousandths, scaled, 1, RATE_MAX * INT64_C(1000)))
        return document_failure(node, loader->err, "rate: expected 0.001 to %d requests a second",
                                RATE_MAX);
    *gap_ms = (INT64_C(1000) * MS_PER_SECOND + thousandths - 1) / thousandths;
    return true;
}

static bool load_terms(struct api_loader *self) {
    struct fetch_terms *terms = &self->api->terms;
    if (!load_rate(self->loader, &terms->gap_ms, document_get(self->node, "rate"))) return false;
    terms->ca_file = http_ca_file(self->loader->settings);
    return load_span(self, &terms->timeout_ms, "timeout", TIMEOUT_S, TIMEOUT_S_MAX) &&
           load_span(self, &terms->max_age_ms, "max_age", AGE_S, AGE_S_MAX);
}

bool load_apis(struct loader *loader) {
    struct document_list items = document_items(document_get(loader->root, "apis"));
    if (items.count > APIS_MAX)
        return document_failure(items.items, loader->err, "more than %d apis", APIS_MAX);
    struct api *apis = ARENA_NEW(loader->arena, struct api, items.count);
    loader->rules->apis = loader->context.apis = apis;
    for (size_t i = 0; i < items.count; i++) {
        struct api_loader self = {loader, &apis[i], &items.items[i], {.arena = loader->arena}};
        if (!document_expect_keys(loader->arena, self.node, API_KEYS, loader->err) ||
            !load_function(&self) || !load_url(&self) || !load_request(&self) ||
            !load_headers(&self) || !load_picks(&self) || !load_terms(&self))
            return false;
        apis[i].binding = buffer_text(&self.binding);
        loader->rules->api_count = loader->context.api_count = i + 1;
    }
    return true;
}
