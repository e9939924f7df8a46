/* Diagnostics on stderr: one line an event, from any thread, scrubbed of secrets and controls. */
#pragma once

#include "base/error.h"

enum log_style {
    LOG_PLAIN,   /* For commands that run once. */
    LOG_STAMPED, /* With the time, for services. */
    LOG_JSON,
    LOG_SILENT,
};

enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR };

void log_set_style(enum log_style style);
/* Where it is allowed, a terminal gets colour. */
void log_allow_colour(bool allowed);
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERROR, __VA_ARGS__)
