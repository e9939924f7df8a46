#include "signer/aws_formats.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"

static const char BLANKS[] = " \t";

/* `line` starts with the bracket. The config file says [profile name], but for the default. */
static bool opens_profile(struct arena *arena, const char *line, enum aws_file file,
                          const char *profile) {
    const char *name = text_trim(arena, line + 1, strcspn(line + 1, "]"));
    if (file == AWS_CREDENTIALS_FILE) return strcmp(name, profile) == 0;
    if (strcmp(name, "default") == 0) return strcmp(name, profile) == 0;
    if (!text_starts_with(name, "profile")) return false;
    name += strlen("profile");
    size_t gap = strspn(name, BLANKS);
    return gap && (strcmp(name + gap, profile) == 0 ||
                   strcmp(name + gap, arena_printf(arena, "\"%s\"", profile)) == 0);
}

const char *aws_profile_value(struct arena *arena, const char *text, enum aws_file file,
                              const char *profile, const char *key) {
    const char *value = NULL;
    bool is_in_profile = false;
    size_t parent_indent = SIZE_MAX; /* Of a key without a value, under which others are nested. */
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\r\n");
        size_t indent = strspn(text, BLANKS);
        const char *line = text_trim(arena, text, size), *equals = strchr(line, '=');
        if (*line == '[') {
            is_in_profile = opens_profile(arena, line, file, profile);
            parent_indent = SIZE_MAX;
        } else if (is_in_profile && equals && !strchr("#;", *line) && indent <= parent_indent) {
            parent_indent = equals[1] ? SIZE_MAX : indent;
            if (strcasecmp(text_trim(arena, line, (size_t)(equals - line)), key) == 0)
                value = equals[1] ? equals + 1 + strspn(equals + 1, BLANKS) : NULL;
        }
    }
    /* No key or region holds a quote, while a command's quotes are the shell's. */
    size_t size = value ? strlen(value) : 0;
    bool is_quoted = size > 2 && strchr("\"'", *value) && value[size - 1] == *value;
    return is_quoted && strcmp(key, "credential_process") != 0
               ? arena_copy(arena, value + 1, size - 2)
               : value;
}

static const char *filled_text(const cJSON *object, const char *key) {
    const char *text = json_text(object, key);
    return text && *text ? text : NULL;
}

bool aws_parse_credentials(struct arena *arena, struct aws_credentials *out, struct bytes text,
                           struct error *err) {
    const cJSON *root = json_parse(arena, (const char *)text.data, text.size);
    const cJSON *version = json_member(root, "Version"), *end = json_member(root, "Expiration");
    *out = (struct aws_credentials){filled_text(root, "AccessKeyId"),
                                    filled_text(root, "SecretAccessKey"),
                                    .token = filled_text(root, "SessionToken")};
    if (!cJSON_IsNumber(version) || version->valueint != 1 || !out->key_id || !out->secret)
        return failure(err, ERROR_FAULT,
                       "it must print JSON with \"Version\": 1, AccessKeyId and SecretAccessKey");
    return !end || cJSON_IsNull(end) ||
           (cJSON_IsString(end) && clock_parse(&out->expires_ms, end->valuestring) &&
            out->expires_ms > 0) ||
           failure(err, ERROR_FAULT, "its Expiration is no time such as 2030-01-31T12:00:00Z");
}
