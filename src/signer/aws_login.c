#include "signer/aws_login.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/secret.h"
#include "signer/process.h"

enum {
    FILE_BYTES_MAX = 1 << 20,
    OUTPUT_BYTES_MAX = 64 << 10,
    PROCESS_MS_MAX = 10 * MS_PER_SECOND,
    RENEW_AHEAD_MS = 5 * MS_PER_MINUTE,
};

static bool read_path(struct arena *arena, const char **out, struct settings *settings,
                      const char *setting, const char *name, struct error *err) {
    const char *home = settings_environment(settings, "HOME"), *path;
    if (!settings_text(settings, &path, setting, err)) return false;
    *out = path   ? arena_strdup(arena, path)
           : home ? arena_printf(arena, "%s/.aws/%s", home, name)
                  : NULL;
    return true;
}

bool aws_login_open(struct aws_login *out, struct arena *arena, struct settings *settings,
                    struct error *err) {
    *out = (struct aws_login){.pause = {.min_ms = MS_PER_SECOND, .max_ms = MS_PER_MINUTE}};
    const char *key_id, *secret, *token, *profile;
    if (!settings_text(settings, &key_id, "AWS_ACCESS_KEY_ID", err) ||
        !settings_text(settings, &secret, "AWS_SECRET_ACCESS_KEY", err) ||
        !settings_text(settings, &token, "AWS_SESSION_TOKEN", err) ||
        !settings_text(settings, &profile, "AWS_PROFILE", err) ||
        !read_path(arena, &out->paths[AWS_CONFIG_FILE], settings, "AWS_CONFIG_FILE", "config",
                   err) ||
        !read_path(arena, &out->paths[AWS_CREDENTIALS_FILE], settings,
                   "AWS_SHARED_CREDENTIALS_FILE", "credentials", err))
        return false;
    if (!key_id != !secret)
        return failure(err, ERROR_USAGE,
                       "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
    out->profile = arena_strdup(arena, profile ? profile : "default");
    out->is_from_settings = key_id;
    if (key_id)
        out->credentials =
            (struct aws_credentials){arena_strdup(arena, key_id), arena_strdup(arena, secret),
                                     .token = arena_strdup_optional(arena, token)};
    return true;
}

void aws_login_close(struct aws_login *login) {
    arena_free(&login->arena);
}

struct profile_files {
    struct arena *arena;
    const char *profile;
    char *texts[AWS_CONFIG_FILE + 1]; /* NULL for one that is not there. */
};

static bool read_files(const struct aws_login *login, struct arena *arena,
                       struct profile_files *out, struct error *err) {
    *out = (struct profile_files){arena, .profile = login->profile};
    for (size_t i = 0; i < COUNT_OF(out->texts); i++)
        if (login->paths[i] && access(login->paths[i], F_OK) == 0 &&
            !file_read_text(arena, &out->texts[i], login->paths[i], FILE_BYTES_MAX, err))
            return false;
    return true;
}

static const char *value_in(const struct profile_files *files, enum aws_file file,
                            const char *key) {
    const char *text = files->texts[file];
    return text ? aws_profile_value(files->arena, text, file, files->profile, key) : NULL;
}

static const char *value_of(const struct profile_files *files, const char *key) {
    const char *value = value_in(files, AWS_CREDENTIALS_FILE, key);
    return value ? value : value_in(files, AWS_CONFIG_FILE, key);
}

bool aws_login_region(const struct aws_login *login, struct arena *arena, const char **out,
                      struct error *err) {
    struct profile_files files;
    if (!read_files(login, arena, &files, err)) return false;
    *out = value_of(&files, "region");
    return true;
}

static bool find_keys(const struct profile_files *files, struct aws_credentials *out,
                      enum aws_file file) {
    *out = (struct aws_credentials){value_in(files, file, "aws_access_key_id"),
                                    value_in(files, file, "aws_secret_access_key"),
                                    .token = value_in(files, file, "aws_session_token")};
    return out->key_id && out->secret;
}

static bool run_process(struct arena *arena, struct aws_credentials *out, const char *command,
                        struct error *err) {
    struct bytes output;
    return process_output(arena, &output, command, PROCESS_MS_MAX, OUTPUT_BYTES_MAX, err) &&
           aws_parse_credentials(arena, out, output, err) &&
           (!out->expires_ms || out->expires_ms > clock_wall_ms() ||
            failure(err, ERROR_FAULT, "its credentials expired at %s",
                    clock_text(arena, out->expires_ms)));
}

/* In the order of AWS's own tools. */
static bool fetch(const struct aws_login *login, struct arena *arena, struct aws_credentials *out,
                  struct error *err) {
    struct profile_files files;
    if (!read_files(login, arena, &files, err)) return false;
    if (value_of(&files, "role_arn"))
        return failure(err, ERROR_USAGE,
                       "the AWS profile %s has a role_arn, and keepwatch assumes no role itself; "
                       "use a profile with a credential_process that does",
                       login->profile);
    if (find_keys(&files, out, AWS_CREDENTIALS_FILE)) return true;
    const char *command = value_of(&files, "credential_process");
    if (command)
        return run_process(arena, out, command, err) ||
               failure_in(err, "the credential_process of the AWS profile %s", login->profile);
    const char *config = login->paths[AWS_CONFIG_FILE];
    return find_keys(&files, out, AWS_CONFIG_FILE) ||
           failure(err, ERROR_USAGE,
                   "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give "
                   "the profile %s a credential_process in %s. An instance's role is not looked up",
                   login->profile, config ? config : "AWS_CONFIG_FILE");
}

static void fetch_again(struct aws_login *login) {
    struct arena arena = {0};
    struct aws_credentials fresh;
    bool ok = fetch(login, &arena, &fresh, &login->problem);
    login->not_before_ms = clock_steady_ms() + backoff_next_ms(&login->pause);
    if (!ok) {
        arena_free(&arena);
        return;
    }
    arena_free(&login->arena);
    login->arena = arena;
    login->credentials = fresh;
    login->problem.kind = ERROR_NONE;
    if (fresh.token) secret_register_session(fresh.token);
    int64_t half_ms = (fresh.expires_ms - clock_wall_ms()) / 2;
    login->renew_ms = !fresh.expires_ms          ? INT64_MAX
                      : half_ms < RENEW_AHEAD_MS ? fresh.expires_ms - half_ms
                                                 : fresh.expires_ms - RENEW_AHEAD_MS;
}

bool aws_login_renew(struct aws_login *login, struct error *err) {
    if (login->is_from_settings) return true;
    bool fetches = clock_wall_ms() >= login->renew_ms && clock_steady_ms() >= login->not_before_ms;
    if (fetches) fetch_again(login);
    if (!login->problem.kind) return true;
    const struct aws_credentials *old = &login->credentials;
    bool lasts = old->key_id && (!old->expires_ms || old->expires_ms > clock_wall_ms());
    if (lasts && fetches)
        log_warning("the old AWS credentials stay in use: %s", login->problem.message);
    if (!lasts) *err = login->problem;
    return lasts;
}

void aws_login_taken(struct aws_login *login) {
    if (!login->problem.kind) backoff_reset(&login->pause);
}

void aws_login_refused(struct aws_login *login) {
    login->renew_ms = 0;
}
