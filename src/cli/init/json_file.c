#include "cli/init/json_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { FILE_BYTES_MAX = 64 << 20 }; /* An artifact can hold its syntax tree. */

bool init_json_text(struct arena *arena, char **out, const char *path, struct error *err) {
    return file_read_text(arena, out, path, FILE_BYTES_MAX, err);
}

bool init_json_read(struct arena *arena, const cJSON **out, const char *path, struct error *err) {
    char *text;
    if (!init_json_text(arena, &text, path, err)) return false;
    *out = json_parse(arena, text, strlen(text));
    if (*out) return true;
    if (!text[strspn(text, " \t\r\n")]) return failure(err, ERROR_USAGE, "%s is empty", path);
    if (json_count_values(bytes_of_text(text)) > JSON_VALUES_MAX)
        return failure(err, ERROR_USAGE, "%s has more than %d JSON values", path, JSON_VALUES_MAX);
    return failure(err, ERROR_USAGE,
                   "%s is not JSON, which has no comments, single quotes or trailing commas; give "
                   "an ABI, an artifact or the record of a deployment, as its tool wrote it",
                   path);
}

int64_t init_json_number(const cJSON *json, int64_t otherwise) {
    double value = cJSON_GetNumberValue(json);
    const char *text = cJSON_GetStringValue(json);
    if (text) {
        char *end;
        value = strtod(text, &end);
        if (end == text || *end) return otherwise;
    }
    return value >= 0 && value < 0x1p53 ? (int64_t)value : otherwise;
}

bool init_json_address(struct address *out, const cJSON *object, const char *key) {
    return hex_parse_exact(out->bytes, ADDRESS_BYTES, json_text(object, key));
}

const char *init_json_address_text(struct arena *arena, const cJSON *object, const char *key) {
    struct address address;
    return init_json_address(&address, object, key) ? address_text(arena, &address) : NULL;
}

const char *init_folder_of(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return arena_copy(arena, path, slash ? (size_t)(slash + 1 - path) : 0);
}
