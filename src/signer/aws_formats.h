/* The texts in which AWS's tools keep and hand over credentials. No I/O, and no error quotes them.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct aws_credentials {
    const char *key_id;
    const char *secret;
    const char *token;  /* NULL for none. */
    int64_t expires_ms; /* 0 for never. */
};

enum aws_file { AWS_CREDENTIALS_FILE, AWS_CONFIG_FILE };

/* NULL if the profile has no such key, or an empty one. Nested settings are passed over. */
const char *aws_profile_value(struct arena *arena, const char *text, enum aws_file file,
                              const char *profile, const char *key);
/* What a credential_process has printed. */
MUST_USE bool aws_parse_credentials(struct arena *arena, struct aws_credentials *out,
                                    struct bytes text, struct error *err);
