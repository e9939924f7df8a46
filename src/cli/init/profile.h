/* A starting profile for any contract. */
#pragma once

#include "evm/abi.h"

/* What the profile and the manifest call a contract, such as "vault" for Vault. */
const char *init_profile_key(struct arena *arena, const char *contract);
char *init_profile_text(struct arena *arena, const char *contract, const struct abi *abi);
