#include "base/dotenv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

enum { ENTRIES_MAX = 2000, VALUE_BYTES_MAX = 16 << 10 };

static const char BLANKS[] = " \t";
static const char NAME_CHARACTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";

struct parser {
    struct arena *arena;
    struct dotenv *file;
    const char *next;
    int line;
};

struct dotenv_entry *dotenv_find(const struct dotenv *file, const char *name) {
    for (size_t i = file->count; i > 0; i--)
        if (strcasecmp(file->entries[i - 1].name, name) == 0) return &file->entries[i - 1];
    return NULL;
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

static void append_variable(struct parser *parser, struct buffer *value, struct dotenv_entry *entry,
                            const char *name) {
    const struct dotenv_entry *earlier = dotenv_find(parser->file, name);
    const char *text = getenv(name);
    if (!text && earlier && !earlier->problem) text = earlier->value;
    if (text)
        buffer_puts(value, text);
    else
        entry->problem = "uses a ${NAME} that is not set; put a literal $ in single quotes";
}

static void decode_value(struct parser *parser, struct dotenv_entry *entry, const char *text,
                         const char *end, char quote) {
    struct buffer value = {.arena = parser->arena};
    buffer_reserve(&value, (size_t)(end - text)); /* Growing would leave a secret's copy behind. */
    while (text < end && value.size <= VALUE_BYTES_MAX) {
        bool may_be_variable = quote != '\'' && text[0] == '$' && text[1] == '{';
        size_t name_size = may_be_variable ? strspn(text + 2, NAME_CHARACTERS) : 0;
        if (name_size && text[2 + name_size] == '}') {
            append_variable(parser, &value, entry, arena_copy(parser->arena, text + 2, name_size));
            text += name_size + strlen("${}");
        } else if (quote == '"' && text[0] == '\\' && strchr("n\"\\$", text[1])) {
            buffer_append(&value, text[1] == 'n' ? "\n" : text + 1, 1);
            text += 2;
        } else {
            buffer_char(&value, *text++);
        }
    }
    if (value.size > VALUE_BYTES_MAX) entry->problem = "is over the limit of 16 KiB";
    entry->value = buffer_text(&value);
}

static bool parse_quoted(struct parser *parser, struct dotenv_entry *entry, struct error *err) {
    char quote = *parser->next;
    const char *start = parser->next + 1, *end = start;
    for (; *end && *end != quote; end++) end += quote == '"' && end[0] == '\\' && end[1];
    if (!*end) return failure(err, ERROR_USAGE, "%d: the quote is never closed", entry->line);
    decode_value(parser, entry, start, end, quote);
    advance_to(parser, end + 1);
    skip(parser, BLANKS);
    if (!strchr("#\r\n", *parser->next))
        return failure(err, ERROR_USAGE, "%d: text follows the closing quote", entry->line);
    return true;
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
    if (strncmp(parser->next, "export", 6) == 0 && strspn(parser->next + 6, BLANKS)) {
        parser->next += 6;
        skip(parser, BLANKS);
    }
    size_t name_size = strspn(parser->next, NAME_CHARACTERS);
    entry.name = arena_copy(parser->arena, parser->next, name_size);
    parser->next += name_size;
    skip(parser, BLANKS);
    bool assigns =
        *parser->next == '=' || (*parser->next == ':' && strspn(parser->next + 1, BLANKS));
    if (name_size == 0 || !assigns)
        return failure(err, ERROR_USAGE, "%d: expected NAME=value or a # comment", entry.line);
    if (parser->file->count == ENTRIES_MAX)
        return failure(err, ERROR_USAGE, "%d: over %d settings", entry.line, ENTRIES_MAX);
    parser->next++;
    skip(parser, BLANKS);
    if (!strspn(parser->next, "\"'`"))
        parse_bare(parser, &entry);
    else if (!parse_quoted(parser, &entry, err))
        return false;
    *ARENA_PUSH(parser->arena, parser->file->entries, parser->file->count) = entry;
    return true;
}

bool dotenv_parse(struct arena *arena, struct dotenv *out, const char *text, struct error *err) {
    *out = (struct dotenv){0};
    struct parser parser = {arena, out, text, 1};
    for (;; skip_rest_of_line(&parser)) {
        skip(&parser, " \t\r\n");
        if (!*parser.next) return true;
        if (*parser.next != '#' && !parse_entry(&parser, err)) return false;
    }
}
