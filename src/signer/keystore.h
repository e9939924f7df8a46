/* Version 3 keystores, as geth, cast and ethers write them. */
#pragma once

#include "evm/types.h"

struct keystore_owner {
    bool stated; /* cast leaves the address out. */
    struct address address;
};

/* `password` is NULL if none was set. The file's MAC does not cover its IV, so the caller must
 * compare the key's address with `owner`. It also wipes the stack, and `key` even on failure. */
MUST_USE bool keystore_decrypt(struct arena *arena, uint8_t key[WORD_BYTES],
                               struct keystore_owner *owner, const char *text, const char *password,
                               struct error *err);
