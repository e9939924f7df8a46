/* How functions fail: they return false and explain in a caller's struct error. */
#pragma once

#include "base/invariant.h"

/* The values are the program's exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_FAULT = 1,    /* May pass: a node, service or disk failed. */
    ERROR_USAGE = 2,    /* Wrong command, settings, profile, network or deployment. */
    ERROR_OPERATOR = 3, /* An operator must decide. */
    ERROR_LOCKED = 4,   /* Another instance holds the state. */
};

enum { ERROR_MESSAGE_BYTES_MAX = 1024 };

struct error {
    enum error_kind kind;
    char message[ERROR_MESSAGE_BYTES_MAX]; /* Never holds a registered secret. */
};

/* The arguments may include err->message. */
void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);

/* `return failure(err, kind, "...")`. A macro, so that the analyzer sees the false. */
#define failure(...) (error_set(__VA_ARGS__), false)

/* Fails again with "<context>: <message>", keeping the kind. */
#define failure_in(err, format, ...)                                                               \
    failure(err, (err)->kind, format ": %s", __VA_ARGS__, (err)->message)
