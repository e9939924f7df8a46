/* Settings: the environment, then the .env file, then the default in setting_table.c. An empty
 * value counts as unset. A value that does not parse is a usage error that names the setting. */
#pragma once

#include "base/text.h"
#include "base/wei.h"

struct settings;

/* Without a path, reads ./.env if there is one. All that is read lives in the arena. */
MUST_USE bool settings_load(struct arena *arena, struct settings **out, const char *path,
                            struct error *err);
/* Reads one more file, whose settings override those of the earlier ones. */
MUST_USE bool settings_add_file(struct settings *settings, const char *path, struct error *err);
/* Refuses a name in the file that is a near miss of a built-in setting or of one of `params`. */
MUST_USE bool settings_check_names(struct settings *settings, struct text_list params,
                                   struct error *err);

/* *out is NULL if the setting is unset and has no default. */
MUST_USE bool settings_text(struct settings *settings, const char **out, const char *name,
                            struct error *err);
/* The readers below fail if the setting is unset and has no default. */
MUST_USE bool settings_require(struct settings *settings, const char **out, const char *name,
                               struct error *err);
MUST_USE bool settings_bool(struct settings *settings, bool *out, const char *name,
                            struct error *err);
MUST_USE bool settings_integer(struct settings *settings, int64_t *out, const char *name,
                               int64_t min, int64_t max, struct error *err);
MUST_USE bool settings_amount(struct settings *settings, wei *out, const char *name,
                              enum wei_unit unit, wei min, struct error *err);
/* The index of the value among `choices`, which are separated by commas. */
MUST_USE bool settings_choice(struct settings *settings, size_t *out, const char *name,
                              const char *choices, struct error *err);
/* Empty if unset. */
MUST_USE bool settings_list(struct settings *settings, struct text_list *out, const char *name,
                            struct error *err);

/* Overwrites every copy of the key and its password, the environment's included. */
void settings_wipe_keys(struct settings *settings);
