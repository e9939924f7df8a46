#include "base/dotenv.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

enum { ENTRIES_MAX = 2000, VALUE_BYTES_MAX = 16 << 10 };

static const char BLANKS[] = " \t";
#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
static const char NAME_CHARACTERS[] = VARIABLE_CHARACTERS ".-";

struct parser {
    struct arena *arena;
    struct dotenv *file;
    const struct map *environment;
    const char *next;
    int line;
};

struct dotenv_entry *dotenv_find(const struct dotenv *file, const char *name) {
    struct dotenv_entry *other_case = NULL;
    for (size_t i = file->count; i > 0; i--) {
        struct dotenv_entry *entry = &file->entries[i - 1];
        if (strcmp(entry->name, name) == 0) return entry;
        if (!other_case && strcasecmp(entry->name, name) == 0) other_case = entry;
    }
    return other_case;
}

static bool ends_line(const char *text) {
    return text[0] == '\n' || (text[0] == '\r' && text[1] != '\n');
}

static void advance_to(struct parser *parser, const char *position) {
    for (; parser->next < position; parser->next++) parser->line += ends_line(parser->next);
}

static void skip(struct parser *parser, const char *characters) {
    advance_to(parser, parser->next + strspn(parser->next, characters));
}

static void skip_rest_of_line(struct parser *parser) {
    parser->next += strcspn(parser->next, "\r\n");
}

/* The environment's value, else that of an earlier line; NULL if there is neither. */
static const char *variable(const struct parser *parser, const char *name, size_t size) {
    name = arena_copy(parser->arena, name, size);
    const struct dotenv_entry *earlier = dotenv_find(parser->file, name);
    const char *value = map_get(parser->environment, name);
    return !value && earlier && !earlier->problem ? earlier->value : value;
}

/* `text` starts with a $. Gives how many of its characters were used. */
static size_t expand(const struct parser *parser, struct buffer *value, struct dotenv_entry *entry,
                     const char *text) {
    bool braced = text[1] == '{';
    const char *name = text + 1 + braced;
    size_t size = strspn(name, VARIABLE_CHARACTERS);
    const char *expansion = variable(parser, name, size);
    if (braced && expansion && name[size] == '}') {
        buffer_puts(value, expansion);
        return size + strlen("${}");
    }
    if (braced)
        entry->problem = "has a ${...} that is not the plain name of something set; put a literal "
                         "$ in single quotes";
    else if (expansion) /* Shells expand it, and dotenv does not. */
        entry->problem = "holds a $NAME; write ${NAME} to expand it, or use single quotes";
    buffer_char(value, '$');
    return 1;
}

static void decode_value(struct parser *parser, struct dotenv_entry *entry, const char *text,
                         const char *end, char quote) {
    static const char ESCAPES[] = "nr\"\\$", MEANINGS[] = "\n\r\"\\$";
    struct buffer value = {.arena = parser->arena};
    buffer_reserve(&value, (size_t)(end - text)); /* Growing would leave a secret's copy behind. */
    if (!quote && strncmp(text, "~/", 2) == 0) {
        expand(parser, &value, entry, "${HOME}");
        text++;
    }
    while (text < end && value.size <= VALUE_BYTES_MAX) {
        const char *escape = quote == '"' && *text == '\\' ? strchr(ESCAPES, text[1]) : NULL;
        if (escape) {
            buffer_char(&value, MEANINGS[escape - ESCAPES]);
            text += 2;
        } else if (*text == '$' && (!quote || quote == '"')) {
            text += expand(parser, &value, entry, text);
        } else {
            text += strncmp(text, "\r\n", 2) == 0;
            buffer_char(&value, *text++);
        }
    }
    if (value.size > VALUE_BYTES_MAX) entry->problem = "is over the limit of 16 KiB";
    entry->value = buffer_text(&value);
}

/* A value whose quotes do not pair up spoils only its own line, as it does for dotenv. */
static void parse_quoted(struct parser *parser, struct dotenv_entry *entry) {
    char quote = *parser->next;
    const char *start = parser->next + 1, *end = start;
    for (; *end && *end != quote; end++) end += quote == '"' && end[0] == '\\' && end[1];
    if (!*end || !strchr("#\r\n", end[1 + strspn(end + 1, BLANKS)])) {
        entry->problem = "has a quote that is never closed, or text after the closing one";
        return;
    }
    decode_value(parser, entry, start, end, quote);
    advance_to(parser, end + 1);
}

static void parse_bare(struct parser *parser, struct dotenv_entry *entry) {
    const char *start = parser->next, *end = start + strcspn(start, "#\r\n");
    /* dotenv ends the value at such a #, and shells do not. */
    if (*end == '#' && !strchr(BLANKS, end[-1]))
        entry->problem = "holds a #; quote the value, or put a space before the comment";
    if (strncmp(start, "\xE2\x80", 2) == 0)
        entry->problem = "starts with a typographic quote or dash; use plain ones";
    while (end > start && isspace((unsigned char)end[-1])) end--;
    decode_value(parser, entry, start, end, '\0');
}

static bool parse_entry(struct parser *parser, struct error *err) {
    struct dotenv_entry entry = {.line = parser->line};
    bool exported = strncmp(parser->next, "export", 6) == 0 && strspn(parser->next + 6, BLANKS);
    if (exported) parser->next += 6 + strspn(parser->next + 6, BLANKS);
    size_t name_size = strspn(parser->next, NAME_CHARACTERS);
    entry.name = arena_copy(parser->arena, parser->next, name_size);
    parser->next += name_size;
    skip(parser, BLANKS);
    bool assigns =
        *parser->next == '=' || (*parser->next == ':' && strspn(parser->next + 1, BLANKS));
    if (exported && strchr("#\r\n", *parser->next)) return true;
    if (name_size == 0 || !assigns)
        return failure(err, ERROR_USAGE, "%d: expected NAME=value or a # comment", entry.line);
    if (parser->file->count == ENTRIES_MAX)
        return failure(err, ERROR_USAGE, "%d: over %d settings", entry.line, ENTRIES_MAX);
    parser->next++;
    skip(parser, BLANKS);
    if (strspn(parser->next, "\"'`"))
        parse_quoted(parser, &entry);
    else
        parse_bare(parser, &entry);
    *ARENA_PUSH(parser->arena, parser->file->entries, parser->file->count) = entry;
    return true;
}

bool dotenv_parse(struct arena *arena, struct dotenv *out, const char *text,
                  const struct map *environment, struct error *err) {
    *out = (struct dotenv){0};
    struct parser parser = {arena, out, environment, text, 1};
    for (;; skip_rest_of_line(&parser)) {
        skip(&parser, " \t\r\n");
        if (!*parser.next) return true;
        if (*parser.next != '#' && !parse_entry(&parser, err)) return false;
    }
}
