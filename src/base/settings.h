/* Settings: the environment, then the .env files, then the default in setting_table.c. The first
 * two are read once, so a struct settings is a snapshot that a new one can replace whole. An empty
 * value counts as unset. A value that does not parse is a usage error that names the setting. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/wei.h"

struct settings;

/* Takes in the environment. All that is read lives in the arena. */
struct settings *settings_create(struct arena *arena);
/* Reads a file, whose settings override those of the earlier ones. */
MUST_USE bool settings_add_file(struct settings *settings, const char *path, struct error *err);
/* The same for each path. Without any, it reads ./.env if there is one. */
MUST_USE bool settings_add_files(struct settings *settings, struct text_list paths,
                                 struct error *err);
/* A new snapshot of the same environment and files. What came through a pipe stays as it was. The
 * first snapshot must outlive all later ones. */
MUST_USE bool settings_reread(struct arena *arena, struct settings **out,
                              const struct settings *old, struct error *err);
struct text_list settings_paths(const struct settings *settings);
/* What one of those files says of `params` and of the built-in settings that are no secrets. */
char *settings_plain_text(struct arena *arena, const struct settings *settings, const char *path,
                          struct text_list params);
/* Puts the value in place of whatever the environment and the files say. */
void settings_override(struct settings *settings, const char *name, const char *value);
/* Refuses a name in the file that is a near miss of a built-in setting or of one of `params`. */
MUST_USE bool settings_check_names(struct settings *settings, struct text_list params,
                                   struct error *err);

/* A variable such as HOME, which no file can set. NULL if it is unset. */
const char *settings_environment(const struct settings *settings, const char *name);
/* For a program that we start: the environment without the built-in secrets. Ends with NULL. */
char **settings_child_environment(struct arena *arena);
/* *out is NULL if the setting is unset and has no default. */
MUST_USE bool settings_text(struct settings *settings, const char **out, const char *name,
                            struct error *err);
/* The same for a secret that is not built in. */
MUST_USE bool settings_secret(struct settings *settings, const char **out, const char *name,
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
