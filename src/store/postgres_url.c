/* DATABASE_URL, which may hold a password. */
#include <string.h>

#include "base/secret.h"
#include "store/postgres.h"

static const char *option_value(const PQconninfoOption *options, const char *name) {
    for (; options && options->keyword; options++)
        if (strcmp(options->keyword, name) == 0 && options->val && *options->val)
            return options->val;
    return NULL;
}

/* libpq would take the rest of such a password for the host or database, and show it. */
static bool has_stray_at_sign(const char *url) {
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end) return false;
    const char *authority = scheme_end + strlen("://"), *last = strrchr(authority, '@');
    return last && last != authority + strcspn(authority, "@/");
}

bool postgres_check_url(const char *url, struct error *err) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *password = option_value(options, "password");
    if (password) secret_register(password);
    bool ok = options && !has_stray_at_sign(url);
    PQconninfoFree(options);
    return ok || failure(err, ERROR_USAGE,
                         "DATABASE_URL must look like postgres://user:password@host:5432/database, "
                         "with only libpq's parameters after it; in a password, write @ as %%40, "
                         "/ as %%2F and %% as %%25");
}

const char *postgres_name(struct arena *arena, const char *url) {
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    const char *database = option_value(options, "dbname"), *host = option_value(options, "host"),
               *port = option_value(options, "port");
    struct buffer name = {.arena = arena};
    buffer_puts(&name, "PostgreSQL");
    if (database) buffer_printf(&name, " database %s", database);
    if (host) buffer_printf(&name, " on %s", host);
    if (host && port) buffer_printf(&name, ":%s", port);
    PQconninfoFree(options);
    return buffer_text(&name);
}
