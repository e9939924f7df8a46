/* Hands one e-mail to an SMTP server, and waits for its answer. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct mail {
    const char *url; /* smtp:// or smtps://, with a user and password if the server wants them. */
    const char *ca_file; /* As for http_create. */
    const char *from;
    struct text_list to;
    const char *message; /* Headers and body, with CRLF line ends. */
    int64_t timeout_ms;
};

/* It insists on TLS, unless the server is this machine. */
MUST_USE bool smtp_send(struct arena *arena, const struct mail *mail, struct error *err);
