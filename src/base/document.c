#include "base/document.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <yaml.h>

#include "base/json.h"
#include "base/map.h"

enum { PAIR_BYTES = sizeof "\\ud83d\\ude80" - 1 };

struct anchor {
    const char *name;
    struct document node;
    size_t node_count;
    size_t height;
};

struct parser {
    struct arena *arena;
    const char *file;
    const char *text;
    yaml_parser_t yaml;
    yaml_event_t event;
    struct anchor *anchors;
    size_t anchor_count;
    size_t node_count;
    size_t deepest;
    struct bytes rest; /* Of the text, after `passed` characters. */
    size_t passed;
};

void document_error(const struct document *node, struct error *err, const char *format, ...) {
    char message[2 * ERROR_MESSAGE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(err, ERROR_USAGE, "%s:%zu: %s", node->file, node->line, message);
}

/* The cause may lie on the line before the one where the parser gives up. */
static const char *advice_for(const struct parser *parser, size_t line_number) {
    static const char *const ADVICE[][2] = {
        {"\t", "indent with spaces, not tabs"},
        {"//", "JSON has no comments, and YAML's start with #"},
        {"/*", "JSON has no comments, and YAML's start with #"},
        {"cron: *", "put the five fields in quotes"},
        {"cron: @", "put the calendar in quotes"},
        {"```", "remove the ``` lines"},
    };
    char *rest = arena_strdup(parser->arena, parser->text);
    for (size_t number = 1; rest && number <= line_number; number++) {
        const char *line = strsep(&rest, "\n");
        if (number + 1 < line_number) continue;
        if (strstr(line, NO_BREAK_SPACE)) return "replace the no-break space with a plain one";
        line += strspn(line, " {");
        for (size_t i = 0; i < COUNT_OF(ADVICE); i++)
            if (strstr(line, ADVICE[i][0]) == line) return ADVICE[i][1];
    }
    return "check the indentation, commas and brackets, and put quotes around a value that holds "
           "\": \" or starts with a sign such as {";
}

static bool syntax_failure(const struct parser *parser, struct error *err) {
    const yaml_parser_t *yaml = &parser->yaml;
    struct document place = {.file = parser->file, .line = yaml->problem_mark.line + 1};
    if (yaml->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < yaml->problem_offset; i++) place.line += parser->text[i] == '\n';
        return document_failure(&place, err, "%s; save the file as UTF-8", yaml->problem);
    }
    const char *advice = advice_for(parser, place.line);
    if (!yaml->context || yaml->context_mark.line + 1 == place.line)
        return document_failure(&place, err, "%s; %s", yaml->problem, advice);
    return document_failure(&place, err, "%s %s from line %zu; %s", yaml->problem, yaml->context,
                            yaml->context_mark.line + 1, advice);
}

static bool advance(struct parser *parser, struct error *err) {
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) || syntax_failure(parser, err);
}

static struct document key_place(const struct document *entry) {
    return (struct document){.file = entry->file, .line = entry->key_line};
}

static bool check_unique_keys(const struct document *map, struct error *err) {
    struct arena scratch = {0};
    struct map seen = {.arena = &scratch};
    bool ok = true;
    for (size_t i = 0; ok && i < map->count; i++) {
        struct document *entry = &map->items[i];
        void **slot = map_slot(&seen, entry->key);
        const struct document *earlier = *slot, place = key_place(entry);
        *slot = entry;
        ok =
            !earlier || document_failure(&place, err, "the key %s is already on line %zu; keep one",
                                         entry->key, earlier->key_line);
    }
    arena_free(&scratch);
    return ok;
}

static bool read_node(struct parser *parser, struct document *out, size_t depth, struct error *err);

static bool has_open_bracket(const struct document *node) {
    int depth = 0;
    for (const char *at = node->text; at && !node->quoted && *at; at++)
        depth += (*at == '(') - (*at == ')');
    return depth > 0;
}

static bool read_items(struct parser *parser, struct document *out, size_t depth,
                       struct error *err) {
    bool is_map = parser->event.type == YAML_MAPPING_START_EVENT;
    bool is_flow = is_map ? parser->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
                          : parser->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    out->kind = is_map ? DOCUMENT_MAP : DOCUMENT_LIST;
    while (advance(parser, err)) {
        if (parser->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return !is_map || check_unique_keys(out, err);
        struct document key = {0}, item;
        if (is_map && !(read_node(parser, &key, depth + 1, err) && advance(parser, err)))
            return false;
        if (is_map && !key.text)
            return document_failure(&key, err, "expected a key; a text with { needs quotes");
        if (!read_node(parser, &item, depth + 1, err)) return false;
        if (is_flow && has_open_bracket(&item))
            return document_failure(
                &item, err,
                "within [ ] or { }, a comma ends \"%.60s\"; put quotes around the whole value",
                item.text);
        item.key = key.text;
        item.key_line = key.line;
        *ARENA_PUSH(parser->arena, out->items, out->count) = item;
    }
    return false;
}

static const char *text_after_event(struct parser *parser) {
    for (; parser->passed < parser->event.end_mark.index && parser->rest.size; parser->passed++)
        text_next(&parser->rest);
    return (const char *)parser->rest.data;
}

static bool read_scalar(struct parser *parser, struct document *out, struct error *err) {
    const yaml_event_t *event = &parser->event;
    const char *text =
        arena_copy(parser->arena, event->data.scalar.value, event->data.scalar.length);
    out->text = text;
    out->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    bool is_null = !out->quoted && (!*text || !strcmp(text, "~") || !strcasecmp(text, "null"));
    out->kind = is_null ? DOCUMENT_NULL : DOCUMENT_SCALAR;
    /* Read as a tag, the ! of `!job.paused()` would vanish. */
    if (event->data.scalar.tag && strncmp((const char *)event->data.scalar.tag, "tag:", 4) != 0)
        return document_failure(out, err, "a value cannot start with !; write not, or use quotes");
    if (!out->quoted && text_starts_with(text_after_event(parser), " #{"))
        return document_failure(out, err,
                                "YAML reads a # as a comment; put quotes around this text");
    return strlen(text) == event->data.scalar.length ||
           document_failure(out, err, "a text cannot hold a NUL");
}

static bool read_alias(struct parser *parser, struct document *out, size_t depth,
                       struct error *err) {
    const char *name = (const char *)parser->event.data.alias.anchor;
    for (size_t i = parser->anchor_count; i-- > 0;) {
        const struct anchor *anchor = &parser->anchors[i];
        if (strcmp(anchor->name, name) != 0) continue;
        parser->node_count += anchor->node_count;
        if (parser->deepest < depth + anchor->height) parser->deepest = depth + anchor->height;
        *out = anchor->node;
        return true;
    }
    return document_failure(out, err, "*%s has no &%s above it", name, name);
}

static const char *anchor_name(struct parser *parser) {
    const yaml_event_t *event = &parser->event;
    const yaml_char_t *name = event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                              : event->type == YAML_MAPPING_START_EVENT
                                  ? event->data.mapping_start.anchor
                                  : event->data.sequence_start.anchor;
    return arena_strdup_optional(parser->arena, (const char *)name);
}

static bool check_limits(const struct parser *parser, const struct document *node,
                         struct error *err) {
    if (parser->deepest > DOCUMENT_DEPTH_MAX)
        return document_failure(node, err, "nested more than %d deep", DOCUMENT_DEPTH_MAX);
    if (parser->anchor_count > DOCUMENT_ANCHORS_MAX)
        return document_failure(node, err, "more than %d anchors", DOCUMENT_ANCHORS_MAX);
    return parser->node_count <= DOCUMENT_NODES_MAX ||
           document_failure(node, err, "more than %d values", DOCUMENT_NODES_MAX);
}

static bool read_node(struct parser *parser, struct document *out, size_t depth,
                      struct error *err) {
    *out = (struct document){.file = parser->file, .line = parser->event.start_mark.line + 1};
    if (parser->event.type == YAML_ALIAS_EVENT)
        return read_alias(parser, out, depth, err) && check_limits(parser, out, err);
    const char *anchor = anchor_name(parser);
    size_t count_before = parser->node_count++, deepest_before = parser->deepest;
    parser->deepest = depth;
    if (!check_limits(parser, out, err) ||
        !(parser->event.type == YAML_SCALAR_EVENT ? read_scalar(parser, out, err)
                                                  : read_items(parser, out, depth, err)))
        return false;
    if (anchor)
        *ARENA_PUSH(parser->arena, parser->anchors, parser->anchor_count) = (struct anchor){
            anchor, *out, parser->node_count - count_before, parser->deepest - depth};
    if (parser->deepest < deepest_before) parser->deepest = deepest_before;
    return true;
}

/* The one document with content: a stray --- makes an empty one. */
static bool read_stream(struct parser *parser, struct document *out, struct error *err) {
    *out = (struct document){.file = parser->file, .line = 1};
    while (advance(parser, err)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return out->kind != DOCUMENT_NULL || document_failure(out, err, "the file is empty");
        if (parser->event.type != YAML_DOCUMENT_START_EVENT) continue;
        struct document root;
        if (!advance(parser, err) || !read_node(parser, &root, 1, err)) return false;
        if (root.kind == DOCUMENT_NULL) continue;
        if (out->kind != DOCUMENT_NULL)
            return document_failure(&root, err, "a second document starts here; keep one");
        *out = root;
    }
    return false;
}

/* JSON is YAML, but for tabs around it and characters that are escaped as two halves. */
static const char *json_as_yaml(struct arena *arena, const char *text) {
    struct buffer out = {.arena = arena};
    while (*text) {
        size_t size = *text == '\\' && text[1] ? 2 : 1;
        bool is_pair = !strncasecmp(text, "\\ud", 3) && strnlen(text, PAIR_BYTES) == PAIR_BYTES &&
                       strchr("89abAB", text[3]);
        const char *quoted = is_pair ? arena_printf(arena, "\"%.*s\"", PAIR_BYTES, text) : NULL;
        const cJSON *character = quoted ? json_parse(arena, quoted, strlen(quoted)) : NULL;
        if (character)
            buffer_puts(&out, character->valuestring);
        else
            buffer_append(&out, *text == '\t' ? " " : text, size);
        text += character ? PAIR_BYTES : size;
    }
    return buffer_text(&out);
}

bool document_parse(struct arena *arena, const struct document **out, const char *file,
                    const char *text, struct error *err) {
    if (strlen(text) > DOCUMENT_BYTES_MAX)
        return failure(err, ERROR_USAGE, "%s is larger than %d bytes", file, DOCUMENT_BYTES_MAX);
    if (text[strspn(text, " \t\r\n")] == '{') text = json_as_yaml(arena, text);
    struct parser parser = {
        .arena = arena, .file = file, .text = text, .rest = bytes_of_text(text)};
    struct document *root = ARENA_NEW(arena, struct document, 1);
    INVARIANT(yaml_parser_initialize(&parser.yaml));
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)text, strlen(text));
    bool ok = read_stream(&parser, root, err);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    *out = root;
    return ok;
}

const struct document *document_get(const struct document *map, const char *key) {
    for (size_t i = 0; map && map->kind == DOCUMENT_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0 && map->items[i].kind != DOCUMENT_NULL)
            return &map->items[i];
    return NULL;
}

struct text_list document_keys(struct arena *arena, const struct document *map) {
    struct text_list keys = {0};
    for (size_t i = 0; map->kind == DOCUMENT_MAP && i < map->count; i++)
        if (map->items[i].kind != DOCUMENT_NULL) text_list_add(arena, &keys, map->items[i].key);
    return keys;
}

bool document_expect(const struct document *node, enum document_kind kind, struct error *err) {
    static const char *const NAMES[] = {"nothing", "one value", "a list", "keys and values"};
    if (node->kind == kind) return true;
    bool needs_quotes = kind == DOCUMENT_SCALAR && node->kind != DOCUMENT_NULL;
    return document_failure(node, err, "%s%sexpected %s, found %s%s", node->key ? node->key : "",
                            node->key ? ": " : "", NAMES[kind], NAMES[node->kind],
                            needs_quotes ? "; put quotes around a text with {, [ or \": \"" : "");
}

bool document_expect_keys(struct arena *arena, const struct document *map, const char *keys,
                          struct error *err) {
    if (!document_expect(map, DOCUMENT_MAP, err)) return false;
    struct text_list known = text_split(arena, keys);
    for (size_t position = 0; position < map->count; position++) {
        const struct document *entry = &map->items[position];
        struct document place = key_place(entry);
        if (!text_list_has(known, entry->key))
            return document_failure(&place, err, "unknown key %s%s", entry->key,
                                    text_suggest(arena, entry->key, known));
    }
    return true;
}

bool document_require(const struct document *map, const struct document **out, const char *key,
                      struct error *err) {
    *out = document_get(map, key);
    return *out || document_failure(map, err, "the key %s is missing or empty here", key);
}

struct document_list document_items(const struct document *node) {
    if (node && node->kind == DOCUMENT_LIST)
        return (struct document_list){node->items, node->count};
    return (struct document_list){node, node != NULL};
}

bool document_same_key(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "_-");
        b += strspn(b, "_-");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
        if (!*a) return true;
    }
}

const struct document *document_find(const struct document *map, const char *key) {
    const struct document *found = document_get(map, key);
    for (size_t i = 0; !found && map->kind == DOCUMENT_MAP && i < map->count; i++)
        if (document_same_key(map->items[i].key, key)) found = document_get(map, map->items[i].key);
    return found;
}
