#pragma once

#include "store/store.h"

/* A consistent copy of a SQLite store in one new private file, which appears whole or not at all.
 * Services may be running, and are not delayed. */
MUST_USE bool store_back_up(struct store *store, const char *path, struct error *err);
