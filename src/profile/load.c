#include "profile/load.h"

#include <string.h>

#include "profile/loader.h"

static const char PROFILE_KEYS[] =
    "name, core, hint, params, contracts, children, revision, ready, "
    "checks, privileged, let, reads, actions, announce";
static const char CONTRACT_KEYS[] = "address, abi";
static const char CHILD_KEYS[] = "abi, enabled, found, facts";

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
    if (!load_value(loader, &core, node, type_of_kind(VALUE_ADDRESS))) return false;
    loader->profile->core = core.address;
    return !address_is_zero(&core.address) ||
           document_failure(node, loader->err,
                            "the core's address is zero; set it in the manifest %s",
                            loader->profile->manifest->name);
}

static const struct expr *bind_global(struct loader *loader, const struct document *entry,
                                      const char *more_keys) {
    struct context *context = &loader->context;
    if (!load_check_name(context, entry)) return NULL;
    const struct expr *expr = expr_named(context, EXPR_GLOBAL, loader->rules->global_count++,
                                         load_read(context, entry, more_keys));
    if (expr) context_bind(context, entry->key, expr);
    return expr;
}

static bool load_read_entry(struct loader *loader, const struct document *entry) {
    struct read *read = ARENA_PUSH(loader->arena, loader->rules->reads, loader->rules->read_count);
    read->name = entry->key;
    read->value = expr_convert(&loader->context, bind_global(loader, entry, "check"),
                               type_of_kind(VALUE_ANY));
    return read->value && load_expr(&loader->context, &read->check, entry, "check", VALUE_BOOL);
}

/* `let` and `reads` in the file's order, since each name sees those above it. */
static bool load_globals(struct loader *loader) {
    for (size_t i = 0; i < loader->root->count; i++) {
        const char *key = loader->root->items[i].key;
        bool are_reads = strcmp(key, "reads") == 0;
        struct document_list entries;
        if (!are_reads && strcmp(key, "let") != 0) continue;
        if (!load_names(&loader->context, &entries, loader->root, key)) return false;
        for (size_t j = 0; j < entries.count; j++)
            if (are_reads ? !load_read_entry(loader, &entries.items[j])
                          : !bind_global(loader, &entries.items[j], ""))
                return false;
    }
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
        !load_contracts(loader) || !load_core(loader))
        return false;
    static const struct input_field BLOCK[] = {{"number", INPUT_BLOCK_NUMBER, VALUE_NUMBER},
                                               {"timestamp", INPUT_BLOCK_TIMESTAMP, VALUE_NUMBER},
                                               {"height", INPUT_BLOCK_HEIGHT, VALUE_NUMBER}};
    bind_inputs(context, "block", BLOCK, COUNT_OF(BLOCK));
    if (!load_expr(context, &rules->revision, root, "revision", VALUE_ANY)) return false;
    bind_wallet(context);
    if (!load_globals(loader) || !load_expr(context, &rules->ready, root, "ready", VALUE_BOOL) ||
        !load_list(loader, &rules->privileged, "privileged", VALUE_ADDRESS) ||
        !load_actions(loader))
        return false;
    context->has_wallet = false; /* The relay evaluates the rest too. */
    return load_list(loader, &rules->checks, "checks", VALUE_BOOL) && load_children(loader) &&
           load_announce(loader);
}

bool profile_compile(struct arena *arena, const struct profile **out, const struct document *root,
                     const struct manifest *manifest, struct settings *settings,
                     struct error *err) {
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
    *loader.profile = (struct profile){.manifest = manifest, .rules = loader.rules};
    if (!load_rules(&loader)) return *lacks_key && profile_mismatch(loader.profile, err);
    loader.profile->digest = digest_profile(arena, loader.profile);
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
