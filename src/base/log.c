#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

enum { LINE_BYTES_MAX = 8192 };

static const struct {
    const char *name;
    const char *colour;
} LEVELS[] = {
    [LOG_INFO] = {"info", "\033[36m"},
    [LOG_WARNING] = {"warning", "\033[33m"},
    [LOG_ERROR] = {"error", "\033[31m"},
};

static enum log_style current_style;
static bool colour;

void log_set_style(enum log_style style) {
    current_style = style;
}

void log_allow_colour(bool allowed) {
    colour = allowed && isatty(STDERR_FILENO);
}

static void format_line(struct buffer *line, enum log_level level, const char *message) {
    const char *time = clock_text(line->arena, clock_wall_ms());
    if (current_style == LOG_JSON) {
        json_open(line, NULL, '{');
        json_put_text(line, "time", time);
        json_put_text(line, "level", LEVELS[level].name);
        json_put_text(line, "message", message);
        json_close(line, '}');
        return;
    }
    if (current_style == LOG_STAMPED) buffer_printf(line, "%s ", time);
    if (current_style == LOG_STAMPED || level != LOG_INFO)
        buffer_printf(line, "%s%s:%s ", colour ? LEVELS[level].colour : "", LEVELS[level].name,
                      colour ? "\033[0m" : "");
    text_append_printable(line, bytes_of_text(message));
}

void log_write(enum log_level level, const char *format, ...) {
    if (current_style == LOG_SILENT) return;
    char message[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    secret_scrub(message);

    struct arena arena = {0};
    struct buffer line = {.arena = &arena};
    format_line(&line, level, message);
    buffer_char(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
    arena_free(&arena);
}
