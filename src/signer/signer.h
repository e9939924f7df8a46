/* The only code that sees a key. */
#pragma once

#include "base/settings.h"
#include "evm/tx.h"

struct signer;

/* From KEEPER_PRIVATE_KEY, KEEPER_KEYSTORE with KEEPER_PASSWORD, KEEPER_SIGNER_URL or
 * KEEPER_KMS_KEY; *out is NULL if none is set. More than one, or a KEEPER_ADDRESS that is not the
 * key's, is a usage error. It wipes the key and the password from the settings, so it works once.
 */
MUST_USE bool signer_open(struct signer **out, struct settings *settings, struct error *err);
void signer_close(struct signer *signer);

/* The settings that it was opened with, besides a key's own text. Like the next, it takes NULL. */
const char *signer_settings(const struct signer *signer);
/* Between passes, so that no race waits for it: renews credentials that will soon expire. */
MUST_USE bool signer_tidy(struct signer *signer, struct error *err);
/* Whether the settings now hold another wallet's raw key. One that is gone does not count. */
bool signer_key_differs(const struct address *wallet, struct settings *settings);

const struct address *signer_address(const struct signer *signer);
/* The bytes to send, for all or none. A remote signer's answer is proven to be that transaction,
 * from this address. */
MUST_USE bool signer_sign(struct signer *signer, struct arena *arena, struct bytes *out,
                          const struct tx *txs, size_t count, struct error *err);
