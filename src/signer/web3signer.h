/* The JSON-RPC side of a Web3Signer-compatible service. Its answers are not yet verified. */
#pragma once

#include "evm/tx.h"
#include "net/http.h"

struct remote_signer {
    struct http *http;
    const char *url;
};

/* The account `wanted`, or without that the service's only one. */
MUST_USE bool remote_signer_account(const struct remote_signer *remote, struct arena *arena,
                                    struct address *out, const struct address *wanted,
                                    struct error *err);
MUST_USE bool remote_signer_sign(const struct remote_signer *remote, struct arena *arena,
                                 struct bytes *out, const struct address *from, const struct tx *tx,
                                 struct error *err);
