/* AWS credentials: from the settings, or else from a profile in AWS's own files, which holds them
 * or names a credential_process. A profile's are fetched again before they expire, and after AWS
 * has refused them. Nothing here asks a metadata service, or any other server. */
#pragma once

#include "base/backoff.h"
#include "base/settings.h"
#include "signer/aws_formats.h"

struct aws_login {
    const char *profile;
    const char *paths[AWS_CONFIG_FILE + 1]; /* NULL without a HOME. */
    bool is_from_settings;
    struct aws_credentials credentials; /* Zeroed until there are some. */
    struct arena arena;                 /* Holds a profile's. */
    int64_t renew_ms;                   /* By the wall clock; 0 to fetch at the next use. */
    struct backoff pause;               /* Between fetches, until AWS takes their result. */
    int64_t not_before_ms;              /* Steady. */
    struct error problem;               /* Of the last fetch. */
};

/* What lasts is copied into the arena. */
MUST_USE bool aws_login_open(struct aws_login *out, struct arena *arena, struct settings *settings,
                             struct error *err);
void aws_login_close(struct aws_login *login);
/* *out is NULL if the profile has none. */
MUST_USE bool aws_login_region(const struct aws_login *login, struct arena *arena, const char **out,
                               struct error *err);

/* Makes `credentials` ready for use. A renewal that fails leaves the old ones while they last. */
MUST_USE bool aws_login_renew(struct aws_login *login, struct error *err);
/* What AWS made of them. */
void aws_login_taken(struct aws_login *login);
void aws_login_refused(struct aws_login *login);
