/* AWS's config files, and what a credential_process prints. A value is one line of the text. */
#include <string.h>

#include "fuzz.h"
#include "signer/aws_formats.h"

static void fuzz(struct arena *arena, struct bytes input) {
    const char *text = (const char *)input.data;
    for (enum aws_file file = 0; file <= AWS_CONFIG_FILE; file++) {
        const char *value = aws_profile_value(arena, text, file, "gas", "region");
        INVARIANT(!value || (*value && !strpbrk(value, "\r\n") && strstr(text, value)));
    }
    struct aws_credentials credentials;
    struct error err;
    if (aws_parse_credentials(arena, &credentials, input, &err))
        INVARIANT(*credentials.key_id && *credentials.secret && credentials.expires_ms >= 0);
}
