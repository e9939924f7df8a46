#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/secret.h"

void error_set(struct error *err, enum error_kind kind, const char *format, ...) {
    /* Scrubbed before it is cut, so that the cut cannot leave half a secret. */
    char whole[8 * ERROR_MESSAGE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(whole, sizeof whole, format, arguments);
    va_end(arguments);
    secret_scrub(whole);
    err->kind = kind;
    snprintf(err->message, sizeof err->message, "%.*s", ERROR_MESSAGE_BYTES_MAX - 1, whole);
}
