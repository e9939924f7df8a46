#include <inttypes.h>

#include "profile/eval.h"
#include "profile/rules.h"
#include "profile/verifier.h"

enum { RECENT_BLOCKS = 2000, NARROWING = 5 };

static void add_source(struct arena *arena, struct event_sources *out, struct event_source source) {
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].event == source.event) return;
    if (source.event) *ARENA_PUSH(arena, out->items, out->count) = source;
}

static struct event_sources used_events(struct arena *arena, const struct profile *profile) {
    const struct profile_rules *rules = profile->rules;
    struct event_sources used = {0};
    for (size_t i = 0; i < rules->entry_count; i++)
        add_source(arena, &used, rules->entries[i].source);
    for (size_t i = 0; i < rules->origin_count; i++)
        add_source(arena, &used, rules->origins[i].source);
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action_rules *action = profile->actions[i].rules;
        for (size_t j = 0; j < action->effects.count; j++)
            add_source(arena, &used, action->effects.items[j]);
        for (size_t j = 0; j < action->bounty_event_count; j++)
            add_source(arena, &used, action->bounty_events[j].source);
    }
    return used;
}

/* Narrows *blocks until the node takes the range. */
static const struct rpc_call *fetch_recent(struct verifier *verifier, int64_t *blocks,
                                           struct event_source source) {
    struct arena *arena = verifier->arena;
    const struct module *module =
        &verifier->out->identity->modules[source.contract->address->index];
    int64_t head = verifier->out->block;
    for (;; *blocks = (*blocks + NARROWING - 1) / NARROWING) {
        const char *params = arena_printf(
            arena,
            "[{\"address\":\"%s\",\"topics\":[\"%s\"],\"fromBlock\":\"%s\",\"toBlock\":\"%s\"}]",
            hex_text(arena, BYTES_OF(module->address.bytes)), hash_text(arena, &source.event->hash),
            wei_quantity(arena, head + 1 - *blocks), wei_quantity(arena, head));
        const struct rpc_call *call = reader_ask(verifier->reader, "eth_getLogs", params);
        if (!reader_fetch(verifier->reader, verifier->err) && call->status != RPC_TOO_MUCH)
            return NULL;
        if (call->status == RPC_OK || *blocks == 1) return call;
    }
}

/* One stray log proves nothing against the ABI, so an event fails only if none decodes. */
static bool verify_event(struct verifier *verifier, int64_t *blocks, struct event_source source) {
    struct arena *arena = verifier->arena;
    struct error *err = verifier->err;
    const char *subject =
        arena_printf(arena, "event %s.%s", source.contract->name, source.event->name);
    if (!source.contract->address)
        return verifier_note(verifier, false, subject,
                             "its contracts are found only while running");
    const struct rpc_call *call = fetch_recent(verifier, blocks, source);
    if (!call) return false;
    if (!rpc_succeeded(call, err)) return verifier_note(verifier, false, subject, err->message);
    struct evm_log *logs;
    size_t count, decoded = 0;
    if (!read_logs(arena, &logs, &count, call->result, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct abi_value arguments;
        decoded += abi_decode_log(arena, &arguments, source.event, &logs[i], err);
    }
    if (count && !decoded) {
        error_set(err, ERROR_USAGE,
                  "no recent log of the %s decodes (are the right arguments indexed?): %s", subject,
                  err->message);
        return rules_mismatch(verifier->profile, err);
    }
    const char *found =
        count ? arena_printf(arena, "%zu of %zu logs decode", decoded, count) : "no log";
    return verifier_note(verifier, count, subject,
                         arena_printf(arena, "%s in the last %" PRId64 " blocks", found, *blocks));
}

bool verify_events(struct verifier *verifier) {
    struct event_sources used = used_events(verifier->arena, verifier->profile);
    int64_t blocks = verifier->out->block + 1 - verifier->profile->manifest->deploy_block;
    blocks = blocks < 1 ? 1 : blocks > RECENT_BLOCKS ? RECENT_BLOCKS : blocks;
    for (size_t i = 0; i < used.count; i++)
        if (!verify_event(verifier, &blocks, used.items[i])) return false;
    return true;
}
