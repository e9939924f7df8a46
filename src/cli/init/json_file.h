/* What the readers of build tools' and explorers' files share. */
#pragma once

#include "base/json.h"
#include "evm/types.h"

MUST_USE bool init_json_text(struct arena *arena, char **out, const char *path, struct error *err);
MUST_USE bool init_json_read(struct arena *arena, const cJSON **out, const char *path,
                             struct error *err);
/* A number, or one in decimal or hex text, as tools and their versions differ. */
int64_t init_json_number(const cJSON *json, int64_t otherwise);
MUST_USE bool init_json_address(struct address *out, const cJSON *object, const char *key);
/* The member's address with its checksum, or NULL. */
const char *init_json_address_text(struct arena *arena, const cJSON *object, const char *key);
/* The path up to and with its last slash. */
const char *init_folder_of(struct arena *arena, const char *path);
