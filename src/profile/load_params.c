/* Params: constants that a setting of the same name overrides. */
#include <string.h>

#include "base/setting_table.h"
#include "profile/loader.h"

struct amount {
    struct number number;
    const char *unit; /* "" for none. */
};

/* A number, and perhaps one word after it. */
static bool parse_amount(struct arena *arena, struct amount *out, const char *text) {
    struct text_list words = text_split(arena, text);
    if (words.count < 1 || words.count > 2 || strchr(text, ',')) return false;
    out->unit = words.count == 2 ? words.items[1] : "";
    return number_parse(arena, &out->number, words.items[0]);
}

static bool override_amount(struct loader *loader, struct amount *amount, const char *name,
                            const char *text) {
    struct amount given;
    const char *unit = amount->unit;
    if (!parse_amount(loader->arena, &given, text) ||
        (*given.unit && strcasecmp(given.unit, unit) != 0))
        return failure(loader->err, ERROR_USAGE,
                       "%s is \"%s\"; expected a plain number such as 0.5%s%s", name, text,
                       *unit ? ", in " : "", unit);
    if (*unit && given.number.size < 0 && amount->number.size >= 0)
        return failure(loader->err, ERROR_USAGE, "%s is %s; it cannot be negative", name, text);
    amount->number = given.number;
    return true;
}

static struct expr *load_amount(struct loader *loader, const struct document *entry,
                                struct amount amount, const char *setting) {
    struct arena *arena = loader->arena;
    if (setting && !override_amount(loader, &amount, entry->key, setting)) return NULL;
    if (!*amount.unit || unit_apply(arena, &amount.number, amount.unit))
        return expr_constant(&loader->context, value_of_number(amount.number));
    document_error(entry, loader->err, "unknown unit %s%s", amount.unit,
                   text_suggest(arena, amount.unit, unit_names(arena)));
    return NULL;
}

static struct expr *load_param(struct loader *loader, const struct document *entry) {
    struct arena *arena = loader->arena;
    const char *setting;
    if (!document_expect(entry, DOCUMENT_SCALAR, loader->err) ||
        !settings_text(loader->settings, &setting, entry->key, loader->err))
        return NULL;
    const struct type *type = type_of_document(arena, entry);
    struct amount amount;
    struct number probe = {0};
    bool is_hex = type->kind == VALUE_ADDRESS || type->kind == VALUE_BYTES;
    if (!is_hex && parse_amount(arena, &amount, entry->text) &&
        (!entry->quoted || !*amount.unit || unit_apply(arena, &probe, amount.unit)))
        return load_amount(loader, entry, amount, setting);
    struct expr *param = expr_of_document(&loader->context, entry);
    if (!setting) return param;
    struct document *given = arena_copy(arena, entry, sizeof *entry);
    given->text = setting;
    param->source = given;
    param->flaw = NULL;
    if (value_read(arena, &param->value, given, type, loader->err)) return param;
    error_set(loader->err, ERROR_USAGE, "%s is \"%s\"; expected %s%s", entry->key, setting,
              type_name(arena, type), type->kind == VALUE_ADDRESS ? " with a right checksum" : "");
    return NULL;
}

static bool is_built_in(struct arena *arena, const char *name) {
    const char *last = strrchr(name, '_');
    bool names_file = last && strcasecmp(last, "_FILE") == 0;
    return setting_find(name) ||
           (names_file && setting_find(arena_copy(arena, name, (size_t)(last - name))));
}

bool load_params(struct loader *loader) {
    struct document_list entries;
    if (!load_names(&loader->context, &entries, loader->root, "params")) return false;
    for (size_t i = 0; i < entries.count; i++) {
        const struct document *entry = &entries.items[i];
        if (is_built_in(loader->arena, entry->key))
            return document_failure(entry, loader->err,
                                    "%s is a built-in setting; give the param another name",
                                    entry->key);
        if (!load_check_name(&loader->context, entry)) return false;
        struct expr *param = load_param(loader, entry);
        if (!param) return false;
        param->param = entry->key;
        context_bind(&loader->context, entry->key, param);
        text_list_add(loader->arena, &loader->profile->param_names, entry->key);
    }
    return true;
}
