/* Secrets that a node or service could echo back. Errors and log lines are scrubbed of them; scrub
 * any other outside text before it is stored or shown. Keys and their passwords are never
 * registered: they go to no one, and are wiped instead. */
#pragma once

#include "base/bytes.h"

/* Registers a token, or each part of a URL that can bear a credential. */
void secret_register(const char *secret);
/* Registers only the user and password before the host of a URL. */
void secret_register_user(const char *url);
/* Registers a token that is renewed while the program runs, in place of the one before. */
void secret_register_session(const char *token);
/* Whether the data holds a secret: as it is or in another case, in hex, or as the bytes that its
 * own hex digits stand for. A short name or number counts only if it is a part of `sent`. */
bool secret_is_in(struct bytes data, const char *sent);
/* Overwrites every registered secret with stars. */
void secret_scrub(char *text);
