#include "deployment/identity.h"

#include <inttypes.h>
#include <string.h>

#include "profile/rules.h"

struct resolving {
    struct scope *scope;
    struct identity *identity;
    struct module *modules;
    size_t check_count;
};

static enum eval eval_revision(struct scope *scope, const char **out, struct error *err) {
    const struct expr *revision = scope->profile->rules->revision;
    *out = "";
    if (!revision) return EVAL_DONE;
    struct value value;
    struct frame frame = scope_frame(scope);
    enum eval outcome = expr_eval(&frame, &value, revision, err);
    if (outcome == EVAL_DONE) *out = value_text(frame.arena, &value, PRINT_EXACT);
    return outcome;
}

static enum eval eval_check(struct frame *frame, const struct expr *check, struct error *err) {
    bool holds;
    enum eval outcome = expr_holds(frame, &holds, check, err);
    if (outcome != EVAL_DONE || holds) return outcome;
    error_set(err, ERROR_USAGE, "%s", expr_explain(frame, check));
    return EVAL_FAILED;
}

static enum eval resolve_step(void *context, struct error *err) {
    struct resolving *resolving = context;
    struct frame frame = scope_frame(resolving->scope);
    const struct profile_rules *rules = resolving->scope->profile->rules;
    enum eval outcome = EVAL_DONE;
    size_t count = 0;
    for (size_t i = 0; i < rules->contract_count && !eval_has_failed(outcome); i++) {
        const struct contract *contract = &rules->contracts[i];
        struct value value = {0};
        if (!contract->address) continue;
        outcome = eval_join(outcome, expr_eval(&frame, &value, contract->address, err));
        resolving->modules[count++] = (struct module){contract->name, value.address};
    }
    resolving->identity->module_count = count;
    for (size_t i = 0; i < resolving->check_count && !eval_has_failed(outcome); i++)
        outcome = eval_join(outcome, eval_check(&frame, rules->checks.items[i], err));
    if (eval_has_failed(outcome)) return outcome;
    return eval_join(outcome, eval_revision(resolving->scope, &resolving->identity->revision, err));
}

bool identity_resolve(struct arena *arena, const struct identity **out,
                      const struct profile *profile, struct reader *reader, enum links links,
                      struct error *err) {
    struct arena scratch = {0};
    struct resolving resolving = {
        scope_create(&scratch, profile, NULL, reader, NULL),
        ARENA_NEW(arena, struct identity, 1),
        ARENA_NEW(arena, struct module, profile->rules->contract_count),
        links == LINKS_CHECKED ? profile->rules->checks.count : 0,
    };
    enum eval outcome = reader_settle(reader, resolve_step, &resolving, err);
    if (outcome == EVAL_DONE) {
        resolving.identity->modules = resolving.modules;
        resolving.identity->revision = arena_strdup(arena, resolving.identity->revision);
        *out = resolving.identity;
    }
    arena_free(&scratch);
    if (outcome != EVAL_FAILED) return outcome == EVAL_DONE;
    int64_t head = reader_block(reader)->number, deployed = profile->manifest->deploy_block;
    if (head >= deployed) return profile_mismatch(profile, err);
    return failure(err, ERROR_USAGE,
                   "no such deployment at the node's block %" PRId64
                   ", which is before the manifest's deployBlock %" PRId64
                   "; let the node sync, or check RPC_URL and DEPLOYMENT",
                   head, deployed);
}

enum eval identity_confirm(void *context, struct error *err) {
    struct scope *scope = context;
    const struct profile_rules *rules = scope->profile->rules;
    struct frame frame = scope_frame(scope);
    const char *revision;
    enum eval outcome = eval_revision(scope, &revision, err);
    bool is_same = strcmp(revision, scope->identity->revision) == 0;
    for (size_t i = 0; !rules->revision && i < rules->contract_count && !eval_has_failed(outcome);
         i++) {
        const struct expr *slot = rules->contracts[i].address;
        if (!slot || !slot->needs_node) continue;
        struct value now = {0};
        outcome = eval_join(outcome, expr_eval(&frame, &now, slot->operands[0], err));
        is_same &= address_equal(&now.address, &scope->identity->modules[slot->index].address);
    }
    if (outcome != EVAL_DONE || is_same) return outcome;
    return eval_failure(err, "the contracts have moved");
}

char *identity_modules_text(struct arena *arena, const struct identity *identity) {
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < identity->module_count; i++) {
        buffer_printf(&out, "%s%s=", i ? " " : "", identity->modules[i].name);
        address_append(&out, &identity->modules[i].address);
    }
    return buffer_text(&out);
}

struct identity identity_parse(struct arena *arena, const char *revision,
                               const char *modules_text) {
    struct text_list entries = text_split(arena, modules_text);
    struct module *modules = ARENA_NEW(arena, struct module, entries.count);
    size_t count = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *sign = strchr(entry, '=');
        if (sign && hex_parse_exact(modules[count].address.bytes, ADDRESS_BYTES, sign + 1))
            modules[count++].name = arena_copy(arena, entry, (size_t)(sign - entry));
    }
    return (struct identity){revision, modules, count};
}

const struct address *identity_address(const struct identity *identity, const char *name) {
    for (size_t i = 0; i < identity->module_count; i++)
        if (strcmp(identity->modules[i].name, name) == 0) return &identity->modules[i].address;
    return NULL;
}

bool identity_equal(const struct identity *a, const struct identity *b) {
    if (strcmp(a->revision, b->revision) != 0 || a->module_count != b->module_count) return false;
    for (size_t i = 0; i < a->module_count; i++)
        if (!address_equal(&a->modules[i].address, &b->modules[i].address)) return false;
    return true;
}

static enum eval wallet_step(void *context, struct error *err) {
    struct scope *scope = context;
    struct frame frame = scope_frame(scope);
    const struct expr_list *roles = &scope->profile->rules->privileged;
    const struct address *wallet = scope->evaluator.wallet;
    enum eval outcome = EVAL_DONE;
    for (size_t i = 0; i < roles->count && !eval_has_failed(outcome); i++) {
        struct value role;
        enum eval found = expr_eval(&frame, &role, roles->items[i], err);
        outcome = eval_join(outcome, found);
        if (found != EVAL_DONE) continue;
        struct value holders = value_as_list(&role);
        for (size_t j = 0; j < holders.count; j++) {
            if (!address_equal(&holders.items[j].address, wallet)) continue;
            error_set(err, ERROR_USAGE,
                      "the wallet %s is privileged (%s); give the keeper a key of its own that "
                      "holds only gas money",
                      address_text(frame.arena, wallet), roles->items[i]->text);
            return EVAL_FAILED;
        }
    }
    return outcome;
}

bool identity_check_wallet(const struct profile *profile, const struct identity *identity,
                           struct reader *reader, const struct address *wallet, struct error *err) {
    struct arena scratch = {0};
    struct scope *scope = scope_create(&scratch, profile, identity, reader, wallet);
    enum eval outcome = reader_settle(reader, wallet_step, scope, err);
    arena_free(&scratch);
    if (outcome == EVAL_FAILED) err->kind = ERROR_USAGE;
    return outcome == EVAL_DONE;
}
