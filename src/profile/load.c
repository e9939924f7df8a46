#include "profile/load.h"

#include <string.h>

#include "base/file.h"
#include "base/setting_table.h"
#include "profile/loader.h"

static const char PROFILE_KEYS[] =
    "name, core, hint, per_block, params, instead, contracts, children, sets, revision, ready, "
    "apis, checks, privileged, let, reads, actions, alerts, announce";
static const char CONTRACT_KEYS[] = "address, abi";
static const char CHILD_KEYS[] = "abi, enabled, found, facts";

enum { ABI_FILE_BYTES_MAX = 64 << 20, ALL_ABIS_BYTES_MAX = 512 << 20 };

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
    if (setting && !override_amount(loader, &amount, entry->key, setting)) return NULL;
    if (*amount.unit && !unit_apply(loader->arena, &amount.number, amount.unit, entry, loader->err))
        return NULL;
    return expr_constant(&loader->context, value_of_number(amount.number));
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
        (!entry->quoted || !*amount.unit ||
         unit_apply(arena, &probe, amount.unit, entry, loader->err)))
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

bool load_is_built_in(struct arena *arena, const char *name) {
    const char *last = strrchr(name, '_');
    bool names_file = last && strcasecmp(last, "_FILE") == 0;
    return setting_find(name) ||
           (names_file && setting_find(arena_copy(arena, name, (size_t)(last - name))));
}

/* Params are constants that a setting of the same name overrides. */
static bool load_params(struct loader *loader) {
    struct document_list entries;
    if (!load_names(&loader->context, &entries, loader->root, "params")) return false;
    for (size_t i = 0; i < entries.count; i++) {
        const struct document *entry = &entries.items[i];
        if (load_is_built_in(loader->arena, entry->key))
            return document_failure(entry, loader->err,
                                    "%s is a built-in setting; give the param another name",
                                    entry->key);
        if (!load_check_name(&loader->context, entry)) return false;
        struct expr *param = load_param(loader, entry);
        if (!param) return false;
        param->param = entry->key;
        context_bind(&loader->context, entry->key, param);
        text_list_add(loader->arena, &loader->profile->param_names, entry->key);
        text_list_add(loader->arena, &loader->profile->setting_names, entry->key);
    }
    return true;
}

static bool add_abi_file(struct loader *loader, struct abi *abi, const struct document *node) {
    struct arena scratch = {0};
    const char *path = node->text, *slash = strrchr(node->file, '/');
    if (*path != '/' && slash)
        path = arena_printf(&scratch, "%.*s/%s", (int)(slash - node->file), node->file, path);
    char *text;
    bool ok = file_read_text(&scratch, &text, path, ABI_FILE_BYTES_MAX, loader->err) &&
              (abi_add_json_text(loader->arena, abi, text, loader->err) ||
               failure_in(loader->err, "%s", path));
    arena_free(&scratch);
    return ok;
}

/* A path can have brackets too, as in "Job (1).json". */
static bool is_signature(const char *text) {
    const char *extension = strrchr(text, '.');
    return strcspn(text, "({") < strcspn(text, "/") &&
           !(extension && strcasecmp(extension, ".json") == 0);
}

static bool add_lines(struct loader *loader, struct abi *abi, struct document_list lines) {
    for (size_t i = 0; i < lines.count; i++) {
        const struct document *line = &lines.items[i];
        if (line->kind != DOCUMENT_SCALAR)
            return document_failure(line, loader->err,
                                    "abi: expected a signature such as \"function work()\", or the "
                                    "path of a JSON file");
        if (!(is_signature(line->text)
                  ? abi_add_signature(loader->arena, abi, line->text, loader->err)
                  : add_abi_file(loader, abi, line)))
            return document_failure(line, loader->err, "%s", loader->err->message);
    }
    struct abi *errors = &loader->rules->errors;
    for (size_t i = 0; i < abi->count; i++)
        if (abi->items[i].kind == ABI_ERROR)
            *ARENA_PUSH(loader->arena, errors->items, errors->count) = abi->items[i];
    return true;
}

static struct document_list lines_of(const struct document *contract) {
    return document_items(document_get(contract, "abi"));
}

static bool same_lines(struct document_list loaded, struct document_list lines) {
    if (loaded.count != lines.count) return false;
    for (size_t i = 0; i < lines.count; i++)
        if (!lines.items[i].text || strcmp(loaded.items[i].text, lines.items[i].text) != 0)
            return false;
    return true;
}

/* Gives the newest contract the ABI of entries.items[index]. Those before it are loaded. */
static bool load_abi(struct loader *loader, struct document_list entries, size_t index) {
    struct profile_rules *rules = loader->rules;
    struct contract *contracts = &rules->contracts[rules->contract_count - 1 - index];
    struct document_list lines = lines_of(&entries.items[index]);
    /* Contracts of one kind, such as many vaults, share what was read for the first. */
    size_t first = 0;
    while (first < index && !same_lines(lines_of(&entries.items[first]), lines)) first++;
    struct abi *abi = &contracts[index].abi;
    if (first < index) { /* With items of its own, which are told apart by their address. */
        *abi = contracts[first].abi;
        abi->items = arena_copy(loader->arena, abi->items, abi->count * sizeof *abi->items);
    } else if (!add_lines(loader, abi, lines)) {
        return false;
    }

    /* A shared ABI counts each time, since the profile's digest spells it out each time. */
    size_t total_bytes = 0;
    for (size_t i = 0; i < rules->contract_count; i++)
        total_bytes += rules->contracts[i].abi.memory_bytes;
    return total_bytes <= ALL_ABIS_BYTES_MAX ||
           document_failure(&entries.items[index], loader->err,
                            "the ABIs of all contracts take over %d MiB of memory; list only the "
                            "signatures that the profile uses",
                            ALL_ABIS_BYTES_MAX >> 20);
}

static bool declare_contracts(struct loader *loader, struct document_list entries,
                              const char *keys) {
    struct profile_rules *rules = loader->rules;
    for (size_t i = 0; i < entries.count; i++) {
        const struct document *entry = &entries.items[i];
        if (!load_check_name(&loader->context, entry) ||
            !document_expect_keys(loader->arena, entry, keys, loader->err))
            return false;
        if (context_contract(&loader->context, entry->key))
            return document_failure(entry, loader->err, "%s is a contract already", entry->key);
        struct contract *contract = &rules->contracts[rules->contract_count++];
        loader->context.contract_count = rules->contract_count;
        contract->name = entry->key;
        if (!load_abi(loader, entries, i)) return false;
    }
    return true;
}

static bool load_contracts(struct loader *loader) {
    struct context *context = &loader->context;
    struct profile_rules *rules = loader->rules;
    struct document_list contracts, children;
    if (!load_names(context, &contracts, loader->root, "contracts") ||
        !load_names(context, &children, loader->root, "children"))
        return false;
    rules->contracts = ARENA_NEW(loader->arena, struct contract, contracts.count + children.count);
    context->contracts = rules->contracts;
    if (!declare_contracts(loader, contracts, CONTRACT_KEYS) ||
        !declare_contracts(loader, children, CHILD_KEYS))
        return false;
    for (size_t i = 0; i < contracts.count; i++) {
        const struct expr *address = NULL;
        if (!load_expr(context, &address, &contracts.items[i], "address", VALUE_ADDRESS))
            return false;
        if (!address) continue;
        struct expr slot = {EXPR_GLOBAL, address->type, .index = rules->global_count++,
                            .text = contracts.items[i].key};
        rules->contracts[i].address = expr_make(context, slot, &address, 1);
        if (!rules->contracts[i].address) return false;
    }
    return true;
}

static bool load_core(struct loader *loader) {
    struct value core;
    const struct document *node = document_get(loader->root, "core");
    if (!load_value(loader, &core, node, VALUE_ADDRESS)) return false;
    loader->profile->core = core.address;
    return !address_is_zero(&core.address) ||
           document_failure(node, loader->err,
                            "the core's address is zero; set it in the manifest %s",
                            loader->profile->manifest->name);
}

static bool load_global(struct loader *loader, const struct document *entry, bool is_read) {
    struct context *context = &loader->context;
    struct profile_rules *rules = loader->rules;
    const struct expr *value =
        load_named(context, entry, EXPR_GLOBAL, rules->global_count++, is_read ? "check" : "");
    if (!is_read) return value;
    struct read *read = ARENA_PUSH(loader->arena, rules->reads, rules->read_count);
    read->name = entry->key;
    read->value = expr_convert(context, value, type_of_kind(VALUE_ANY));
    return read->value && load_expr(context, &read->check, entry, "check", VALUE_BOOL);
}

/* `let` and `reads` in the file's order, since each name sees those above it. */
static bool load_globals(struct loader *loader) {
    for (size_t i = 0; i < loader->root->count; i++) {
        const char *key = loader->root->items[i].key;
        bool are_reads = strcmp(key, "reads") == 0;
        struct document_list entries;
        if (!are_reads && strcmp(key, "let") != 0) continue;
        if (!load_names(&loader->context, &entries, loader->root, key)) return false;
        loader->context.may_ask_apis = !are_reads;
        for (size_t j = 0; j < entries.count; j++)
            if (!load_global(loader, &entries.items[j], are_reads)) return false;
    }
    loader->context.may_ask_apis = false;
    return true;
}

static bool load_list(struct loader *loader, struct expr_list *out, const char *key,
                      enum value_kind kind) {
    struct document_list items = document_items(document_get(loader->root, key));
    for (size_t i = 0; i < items.count; i++) {
        const struct expr *expr = expr_parse(&loader->context, &items.items[i]);
        if (expr && kind == VALUE_ADDRESS && expr->flaw && !expr->source) continue;
        const struct type *type = type_of_kind(kind);
        if (expr && kind == VALUE_ADDRESS && expr->type->kind == VALUE_LIST)
            type = type_list_of(loader->arena, type);
        expr = expr_convert(&loader->context, expr, type);
        if (!expr) return false;
        *ARENA_PUSH(loader->arena, out->items, out->count) = expr;
    }
    return true;
}

static bool load_per_block(struct loader *loader) {
    const struct document *node;
    int64_t count = 1;
    if (!load_entry(&loader->context, &node, loader->root, "per_block") ||
        !load_count(loader, &count, node, 1, PER_BLOCK_MAX))
        return false;
    loader->profile->per_block = (size_t)count;
    return true;
}

static bool load_rules(struct loader *loader) {
    struct context *context = &loader->context;
    struct profile_rules *rules = loader->rules;
    const struct document *root = loader->root, *required;
    if (!document_expect_keys(loader->arena, root, PROFILE_KEYS, loader->err) ||
        !document_require(root, &required, "name", loader->err) ||
        !document_require(root, &required, "core", loader->err) ||
        !document_require(root, &required, "contracts", loader->err) ||
        !load_text(context, &loader->profile->name, root, "name") ||
        !load_text(context, &rules->hint, root, "hint") || !load_params(loader) ||
        !load_contracts(loader) || !load_core(loader) || !load_apis(loader))
        return false;
    static const struct input_field BLOCK[] = {{"number", INPUT_BLOCK_NUMBER, VALUE_NUMBER},
                                               {"timestamp", INPUT_BLOCK_TIMESTAMP, VALUE_NUMBER},
                                               {"height", INPUT_BLOCK_HEIGHT, VALUE_NUMBER}};
    bind_inputs(context, "block", BLOCK, COUNT_OF(BLOCK));
    if (!load_expr(context, &rules->revision, root, "revision", VALUE_ANY)) return false;
    bind_wallet(context);
    if (!load_globals(loader) || !load_expr(context, &rules->ready, root, "ready", VALUE_BOOL) ||
        !load_list(loader, &rules->privileged, "privileged", VALUE_ADDRESS))
        return false;
    context->has_wallet = false; /* The relay evaluates children, checks and announcements too. */
    if (!load_children(loader) || !load_sets(loader)) return false;
    context->has_wallet = true;
    if (!load_per_block(loader) || !load_actions(loader) || !load_alerts(loader)) return false;
    context->has_wallet = false;
    return load_list(loader, &rules->checks, "checks", VALUE_BOOL) && load_announce(loader);
}

/* A profile may hand over to a built-in one, where the manifest has a certain key. */
static bool find_stand_in(struct arena *arena, const struct document **root,
                          const struct manifest *manifest, struct error *err) {
    const struct document *map = document_get(*root, "instead");
    if (map && !document_expect(map, DOCUMENT_MAP, err)) return false;
    for (size_t i = 0; map && i < map->count; i++) {
        const struct document *entry = &map->items[i];
        if (!document_expect(entry, DOCUMENT_SCALAR, err)) return false;
        if (strpbrk(entry->text, "./"))
            return document_failure(entry, err, "instead: expected a built-in profile's name");
        if (document_find(manifest->document, entry->key))
            return source_load(arena, root, "instead", entry->text, "profiles/", ".yaml", err);
    }
    return true;
}

bool profile_compile(struct arena *arena, const struct profile **out, const struct document *root,
                     const struct manifest *manifest, struct settings *settings,
                     struct error *err) {
    if (!find_stand_in(arena, &root, manifest, err)) return false;
    bool *lacks_key = ARENA_NEW(arena, bool, 1);
    struct loader loader = {
        .arena = arena,
        .settings = settings,
        .profile = ARENA_NEW(arena, struct profile, 1),
        .rules = ARENA_NEW(arena, struct profile_rules, 1),
        .root = root,
        .context = {arena, manifest->document, .place = root, .lacks_key = lacks_key, .err = err},
        .err = err,
    };
    *loader.profile =
        (struct profile){.document = root, .manifest = manifest, .rules = loader.rules};
    if (!load_rules(&loader)) return *lacks_key && profile_mismatch(loader.profile, err);
    loader.profile->digest = digest_profile(arena, loader.profile, true);
    if (loader.rules->origin_count && loader.rules->feed_count)
        loader.profile->childless_digest = digest_profile(arena, loader.profile, false);
    *out = loader.profile;
    return true;
}

bool profile_load(struct arena *arena, const struct profile **out, struct settings *settings,
                  struct error *err) {
    const char *deployment, *name;
    const struct manifest *manifest;
    const struct document *root;
    return settings_require(settings, &deployment, "DEPLOYMENT", err) &&
           settings_require(settings, &name, "PROFILE", err) &&
           manifest_load(arena, &manifest, deployment, err) &&
           source_load(arena, &root, "PROFILE", name, "profiles/", ".yaml", err) &&
           profile_compile(arena, out, root, manifest, settings, err);
}
