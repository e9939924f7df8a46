/* Reaching a PostgreSQL server: DATABASE_URL, which may hold a password; connecting; and finding a
 * pooler that lends one session to several clients, as pgbouncer does in transaction mode. */
#pragma once

#include <libpq-fe.h>

#include "store/driver.h"

/* Longer than a statement may take, so that a server says why first. */
enum { POSTGRES_SILENCE_MS_MAX = 10000 };

/* The first also registers the URL's credentials as secrets. No message of either quotes one. */
MUST_USE bool postgres_check_url(const char *url, struct error *err);
const char *postgres_name(struct arena *arena, const char *url);

/* Check the result's status. */
PGconn *postgres_connect(const char *url);

enum pooling { POOLING_OWN_SESSION, POOLING_SHARED_SESSION, POOLING_NO_ANSWER };
/* For a new connection, before anything is set in its session. */
enum pooling postgres_pooling(PGconn *client, const char *url);
void postgres_refuse_pooler(const struct store *store, struct error *err);
