#include "base/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/dotenv.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/setting_table.h"

enum { ENV_FILE_BYTES_MAX = 1 << 20, SECRET_FILE_BYTES_MAX = 16 << 10, LONG_NAME_BYTES = 10 };

static const char DEFAULT_PATH[] = ".env";

struct settings {
    struct arena *arena;
    struct map environment; /* Its values are the process's own, so wiping one leaves no copy. */
    struct text_list paths;
    struct dotenv file;
    struct map values; /* All that has been read, but for keys. */
    struct map piped;  /* The secrets that came through pipes, by path. */
    bool is_reread;
    char **key_copies;
    size_t key_copy_count;
};

static void wipe(char *text) {
    if (text) explicit_bzero(text, strlen(text));
}

struct settings *settings_create(struct arena *arena) {
    struct settings *settings = ARENA_NEW(arena, struct settings, 1);
    *settings = (struct settings){arena, .environment.arena = arena, .values.arena = arena,
                                  .piped.arena = arena};
    for (char **entry = environ; entry && *entry; entry++) {
        size_t size = strcspn(*entry, "=");
        void **value = map_slot(&settings->environment, arena_copy(arena, *entry, size));
        if (!*value && (*entry)[size]) *value = *entry + size + 1;
    }
    return settings;
}

static void add_entry(struct settings *settings, struct dotenv_entry entry) {
    *ARENA_PUSH(settings->arena, settings->file.entries, settings->file.count) = entry;
    settings->values = (struct map){.arena = settings->arena};
}

bool settings_add_file(struct settings *settings, const char *path, struct error *err) {
    char *text;
    struct dotenv added;
    if (!file_read_text(settings->arena, &text, path, ENV_FILE_BYTES_MAX, err)) return false;
    bool parsed = dotenv_parse(settings->arena, &added, text, &settings->environment, err);
    wipe(text);
    if (!parsed) return failure(err, ERROR_USAGE, "%s:%s", path, err->message);
    text_list_add(settings->arena, &settings->paths, path);
    for (size_t i = 0; i < added.count; i++) {
        added.entries[i].path = path;
        add_entry(settings, added.entries[i]);
    }
    return true;
}

bool settings_add_files(struct settings *settings, struct text_list paths, struct error *err) {
    for (size_t i = 0; i < paths.count; i++)
        if (!settings_add_file(settings, paths.items[i], err)) return false;
    return paths.count || access(DEFAULT_PATH, F_OK) != 0 ||
           settings_add_file(settings, DEFAULT_PATH, err);
}

static void keep_entries(struct settings *settings, const struct settings *old, const char *path) {
    text_list_add(settings->arena, &settings->paths, path);
    for (size_t i = 0; i < old->file.count; i++) {
        struct dotenv_entry entry = old->file.entries[i];
        if (entry.path != path) continue;
        entry.name = arena_strdup(settings->arena, entry.name);
        entry.value = arena_strdup_optional(settings->arena, entry.value);
        entry.problem = arena_strdup_optional(settings->arena, entry.problem);
        add_entry(settings, entry);
    }
}

bool settings_reread(struct arena *arena, struct settings **out, const struct settings *old,
                     struct error *err) {
    struct settings *settings = *out = ARENA_NEW(arena, struct settings, 1);
    *settings = (struct settings){arena, old->environment, .values.arena = arena,
                                  .piped = old->piped, .is_reread = true};
    for (size_t i = 0; i < old->paths.count; i++) {
        const char *path = old->paths.items[i];
        if (file_is_stream(path))
            keep_entries(settings, old, path);
        else if (!settings_add_file(settings, path, err))
            return false;
    }
    return old->paths.count || settings_add_files(settings, old->paths, err);
}

struct text_list settings_paths(const struct settings *settings) {
    return settings->paths;
}

char *settings_plain_text(struct arena *arena, const struct settings *settings, const char *path,
                          struct text_list params) {
    struct buffer text = {.arena = arena};
    for (size_t i = 0, found; i < settings->file.count; i++) {
        const struct dotenv_entry *entry = &settings->file.entries[i];
        const struct setting *setting = setting_find(entry->name);
        if (entry->path == path && entry->value &&
            (setting ? setting->kind == SETTING_PLAIN
                     : text_list_find(&found, params, entry->name)))
            buffer_printf(&text, "%s=%s\n", entry->name, entry->value);
    }
    return buffer_text(&text);
}

void settings_override(struct settings *settings, const char *name, const char *value) {
    settings->values = (struct map){.arena = settings->arena};
    *map_slot(&settings->environment, name) = arena_strdup(settings->arena, value);
    *map_slot(&settings->environment, arena_printf(settings->arena, "%s_FILE", name)) = NULL;
}

static char *variable(const struct settings *settings, const char *name) {
    return map_get(&settings->environment, name);
}

const char *settings_environment(const struct settings *settings, const char *name) {
    const char *value = variable(settings, name);
    return value && *value ? value : NULL;
}

char **settings_child_environment(struct arena *arena) {
    char **entries = NULL;
    size_t count = 0;
    for (char **entry = environ; entry && *entry; entry++) {
        const struct setting *setting =
            setting_find(arena_copy(arena, *entry, strcspn(*entry, "=")));
        if (!setting || setting->kind == SETTING_PLAIN) *ARENA_PUSH(arena, entries, count) = *entry;
    }
    *ARENA_PUSH(arena, entries, count) = NULL;
    return entries;
}

static bool is_set(const struct settings *settings, const char *name) {
    return variable(settings, name) || dotenv_find(&settings->file, name);
}

static size_t size_without_unit(const char *name) {
    static const char *const UNITS[] = {"_ETH", "_ETHER", "_GWEI", "_WEI", "_MS", "_S", "_SECONDS"};
    const char *last = strrchr(name, '_');
    for (size_t i = 0; last && i < COUNT_OF(UNITS); i++)
        if (strcasecmp(last, UNITS[i]) == 0) return (size_t)(last - name);
    return strlen(name);
}

/* Such as MAX_FEE or MAX_FEE_WEI for MAX_FEE_GWEI: a limit that would silently not apply. */
static bool differs_in_unit(const char *name, const char *meant) {
    size_t size = size_without_unit(meant);
    return meant[size] && size == size_without_unit(name) && strncasecmp(name, meant, size) == 0;
}

/* Strict, as the file may hold other programs' settings: API_KEY is no slip for X_API_KEY. */
static bool is_near_miss(const char *name, const char *meant) {
    size_t distance = text_distance(name, meant);
    bool same_start = toupper((unsigned char)name[0]) == meant[0];
    return distance == 1 || (distance == 2 && same_start && strlen(meant) >= LONG_NAME_BYTES);
}

/* NULL if the name is known, or is like none that is. */
static const char *intended_name(const char *name, struct text_list known) {
    const char *nearest = text_nearest(name, known);
    if (nearest && strcasecmp(name, nearest) == 0) return NULL;
    if (nearest && is_near_miss(name, nearest)) return nearest;
    for (size_t i = 0; i < known.count; i++)
        if (differs_in_unit(name, known.items[i])) return known.items[i];
    return NULL;
}

static struct text_list known_names(struct arena *arena, struct text_list params) {
    struct text_list names = {0};
    for (size_t i = 0; i < params.count; i++) text_list_add(arena, &names, params.items[i]);
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        text_list_add(arena, &names, setting->name);
        if (setting->kind != SETTING_PLAIN)
            text_list_add(arena, &names, arena_printf(arena, "%s_FILE", setting->name));
    }
    return names;
}

bool settings_check_names(struct settings *settings, struct text_list params, struct error *err) {
    struct text_list names = known_names(settings->arena, params);
    for (size_t i = 0; i < settings->file.count; i++) {
        const struct dotenv_entry *entry = &settings->file.entries[i];
        const char *meant = intended_name(entry->name, names);
        if (meant && !is_set(settings, meant))
            return failure(err, ERROR_USAGE, "%s:%d: unknown setting %s; did you mean %s?",
                           entry->path, entry->line, entry->name, meant);
    }
    return true;
}

static bool find_value(const struct settings *settings, const char **out, const char *name,
                       bool use_file, struct error *err) {
    const struct dotenv_entry *entry = use_file ? dotenv_find(&settings->file, name) : NULL;
    if (entry && entry->problem)
        return failure(err, ERROR_USAGE, "%s:%d: %s %s", entry->path, entry->line, name,
                       entry->problem);
    const char *value = entry ? entry->value : variable(settings, name);
    *out = value && *value ? value : NULL;
    return true;
}

/* NULL if it cannot be read. */
static char *read_secret_file(struct settings *settings, const char *path) {
    bool is_piped = file_is_stream(path);
    char *text = map_get(&settings->piped, path);
    if (text || (is_piped && settings->is_reread)) return text;
    if (!file_read_text(settings->arena, &text, path, SECRET_FILE_BYTES_MAX, &(struct error){0}))
        return NULL;
    for (size_t size = strlen(text); size && strchr("\r\n", text[size - 1]);) text[--size] = '\0';
    if (is_piped) *map_slot(&settings->piped, path) = text;
    return text;
}

static bool read_secret(struct settings *settings, const char **out, const struct setting *setting,
                        struct error *err) {
    const char *name = setting->name, *path;
    const char *file_name = arena_printf(settings->arena, "%s_FILE", name);
    bool use_file = !variable(settings, name) && !variable(settings, file_name);
    if (!find_value(settings, out, name, use_file, err) ||
        !find_value(settings, &path, file_name, use_file, err))
        return false;
    if (!path) return true;
    if (*out) return failure(err, ERROR_USAGE, "set %s or %s, not both", name, file_name);
    char *text = read_secret_file(settings, path);
    if (!text) {
        /* The "path" may be the secret itself, set under the wrong name. */
        return failure(err, ERROR_USAGE, "%s does not name a readable UTF-8 file of up to 16 KiB",
                       file_name);
    }
    if (setting->kind == SETTING_KEY)
        *ARENA_PUSH(settings->arena, settings->key_copies, settings->key_copy_count) = text;
    *out = *text ? text : NULL;
    return true;
}

static void register_secrets(struct settings *settings, const char *list) {
    struct text_list parts = text_split(settings->arena, list);
    for (size_t i = 0; i < parts.count; i++) secret_register(parts.items[i]);
}

bool settings_text(struct settings *settings, const char **out, const char *name,
                   struct error *err) {
    const char **known = map_get(&settings->values, name);
    if (known) {
        *out = *known;
        return true;
    }
    const struct setting *setting = setting_find(name);
    enum setting_kind kind = setting ? setting->kind : SETTING_PLAIN;
    if (kind == SETTING_PLAIN ? !find_value(settings, out, name, !variable(settings, name), err)
                              : !read_secret(settings, out, setting, err))
        return false;
    if (kind == SETTING_KEY) return true; /* A password's spaces count. */
    if (*out) *out = text_trim(settings->arena, *out, strlen(*out));
    if (!*out || !**out) *out = setting ? setting->fallback : NULL;
    if (*out && kind == SETTING_SECRET) register_secrets(settings, *out);
    *map_slot(&settings->values, arena_strdup(settings->arena, name)) =
        arena_copy(settings->arena, out, sizeof *out);
    return true;
}

bool settings_secret(struct settings *settings, const char **out, const char *name,
                     struct error *err) {
    if (!read_secret(settings, out, &(struct setting){name, .kind = SETTING_SECRET}, err))
        return false;
    if (*out) *out = text_trim(settings->arena, *out, strlen(*out));
    if (*out && !**out) *out = NULL;
    if (*out) register_secrets(settings, *out);
    return true;
}

bool settings_require(struct settings *settings, const char **out, const char *name,
                      struct error *err) {
    if (!settings_text(settings, out, name, err)) return false;
    if (*out) return true;
    if (!settings_check_names(settings, (struct text_list){0}, err)) return false;
    return failure(err, ERROR_USAGE, "%s is not set; set it in the environment or in %s", name,
                   settings->paths.count ? settings->paths.items[0] : DEFAULT_PATH);
}

bool settings_list(struct settings *settings, struct text_list *out, const char *name,
                   struct error *err) {
    const char *text;
    if (!settings_text(settings, &text, name, err)) return false;
    *out = text_split(settings->arena, text ? text : "");
    return true;
}

bool settings_choice(struct settings *settings, size_t *out, const char *name, const char *choices,
                     struct error *err) {
    const char *text;
    if (!settings_require(settings, &text, name, err)) return false;
    return text_list_find(out, text_split(settings->arena, choices), text) ||
           failure(err, ERROR_USAGE, "%s is \"%s\"; expected one of: %s", name, text, choices);
}

bool settings_bool(struct settings *settings, bool *out, const char *name, struct error *err) {
    size_t choice;
    if (!settings_choice(settings, &choice, name, "false, true", err)) return false;
    *out = choice == 1;
    return true;
}

bool settings_integer(struct settings *settings, int64_t *out, const char *name, int64_t min,
                      int64_t max, struct error *err) {
    const char *text;
    wei value;
    if (!settings_require(settings, &text, name, err)) return false;
    /* 500.000 may mean half a million. */
    if (strchr(text, '.') || !wei_parse(&value, text, UNIT_WEI) || value < min || value > max)
        return failure(err, ERROR_USAGE,
                       "%s is \"%s\"; expected a whole number from %" PRId64 " to %" PRId64
                       ", in digits only",
                       name, text, min, max);
    *out = (int64_t)value;
    return true;
}

bool settings_amount(struct settings *settings, wei *out, const char *name, enum wei_unit unit,
                     wei min, struct error *err) {
    const char *text;
    if (!settings_require(settings, &text, name, err)) return false;
    if (!wei_parse(out, text, unit))
        return failure(err, ERROR_USAGE,
                       "%s is \"%s\"; expected a plain decimal such as 0.05, with no unit and at "
                       "most %d places",
                       name, text, (int)unit);
    return *out >= min || failure(err, ERROR_USAGE, "%s is %s; it must be at least %s", name, text,
                                  wei_text(settings->arena, min, unit));
}

void settings_wipe_keys(struct settings *settings) {
    for (size_t i = 0; i < settings->key_copy_count; i++) wipe(settings->key_copies[i]);
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (setting->kind != SETTING_KEY) continue;
        wipe(variable(settings, setting->name));
        for (size_t i = 0; i < settings->file.count; i++)
            if (strcasecmp(settings->file.entries[i].name, setting->name) == 0)
                wipe(settings->file.entries[i].value);
    }
}
