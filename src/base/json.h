/* JSON: read by cJSON into an arena, written straight into a buffer. */
#pragma once

#include <cjson/cJSON.h>

#include "base/wei.h"

/* A tree takes some 100 bytes for each value, however short its text. */
enum { JSON_VALUES_MAX = 4000000 };

/* NULL unless the text is one JSON value, with at most JSON_VALUES_MAX in it. The tree lives in the
 * arena: never cJSON_Delete it. Its numbers are doubles, so read no amount through one. */
cJSON *json_parse(struct arena *arena, const char *text, size_t size);
char *json_print(struct arena *arena, const cJSON *value);

/* These two follow only quotes, brackets and commas, and allocate nothing. */

/* How many values the text holds, where an empty list or object counts as two. */
size_t json_count_values(struct bytes text);
/* The text of a member of the outermost object. False if there is none, or the text is cut off. */
MUST_USE bool json_find_member(struct bytes *out, struct bytes text, const char *key);

/* NULL if `object` is NULL or no object, or the member is missing or (json_text) no string. */
const cJSON *json_member(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key);

/* Each writer adds the comma that is due. `key` is NULL in arrays and at the top level. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);
/* NULL writes null. Bad UTF-8 becomes U+FFFD. */
void json_put_text(struct buffer *out, const char *key, const char *text);
void json_put_bytes_as_text(struct buffer *out, const char *key, struct bytes text);
void json_put_hex(struct buffer *out, const char *key, struct bytes bytes);
void json_put_integer(struct buffer *out, const char *key, int64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);
/* A decimal string. */
void json_put_wei(struct buffer *out, const char *key, wei amount);
/* `json` is already JSON. */
void json_put_raw(struct buffer *out, const char *key, const char *json);
