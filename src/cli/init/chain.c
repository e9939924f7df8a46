#include "cli/init/chain.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/setting_table.h"
#include "chain/objects.h"

enum { HEADROOM = 2, TWO_DIGITS_MAX = 99 };

static bool has_code(struct rpc *rpc, struct arena *arena, bool *out, const struct address *address,
                     int64_t block, struct error *err) {
    struct rpc_call call = {
        .method = "eth_getCode",
        .params = arena_printf(arena, "[\"%s\",\"%s\"]", hex_text(arena, BYTES_OF(address->bytes)),
                               wei_quantity(arena, block)),
    };
    struct bytes code;
    if (!rpc_one(rpc, arena, &call, err) || !read_bytes(arena, &code, &call, err)) return false;
    *out = code.size > 0;
    return true;
}

/* The first block with the contract's code, as far back as the node will tell. */
static int64_t search_deploy_block(struct rpc *rpc, struct arena *arena,
                                   const struct address *address, int64_t head) {
    int64_t without = -1, with = head;
    while (with - without > 1) {
        int64_t middle = without + (with - without) / 2;
        bool found;
        struct error cause;
        if (!has_code(rpc, arena, &found, address, middle, &cause)) {
            log_warning("cannot find the block of the deployment (%s). deployBlock is %" PRId64
                        ", so a dry run shows only events from there on; lower it in the manifest "
                        "to see older ones",
                        cause.message, with);
            break;
        }
        if (found)
            with = middle;
        else
            without = middle;
    }
    return with;
}

static bool complete(struct rpc *rpc, struct arena *arena, struct init_deployment *deployment,
                     struct error *err) {
    struct rpc_call chain = {.method = "eth_chainId", .params = "[]"};
    struct header head;
    bool exists;
    if (!rpc_one(rpc, arena, &chain, err) || !read_quantity(&deployment->chain_id, &chain, err) ||
        !header_fetch(rpc, &head, "latest", err) ||
        !has_code(rpc, arena, &exists, &deployment->address, head.number, err))
        return false;
    if (!exists)
        return failure(err, ERROR_USAGE,
                       "there is no contract at %s on chain %" PRId64
                       "; check the address and the RPC URL",
                       address_text(arena, &deployment->address), deployment->chain_id);
    if (deployment->deploy_block < 0)
        deployment->deploy_block =
            search_deploy_block(rpc, arena, &deployment->address, head.number);
    struct error cause;
    if (!fee_history_fetch(rpc, arena, &deployment->fees, &cause))
        log_warning("cannot tell whether the keeper's default limits fit this chain's fees (%s)",
                    cause.message);
    return true;
}

bool init_chain_complete(struct arena *arena, struct init_deployment *deployment,
                         struct settings *settings, struct error *err) {
    struct rpc_options options;
    if (!rpc_options_read(&options, settings, deployment->chain_id, err)) return false;
    options.urls.count = 1; /* With the chain still unknown, the others cannot be checked. */
    struct rpc *rpc = rpc_create(&options);
    bool ok = complete(rpc, arena, deployment, err);
    rpc_destroy(rpc);
    return ok;
}

struct draft {
    struct init_limits limits;
    struct buffer lines;
};

static wei default_of(const char *name, enum wei_unit unit) {
    wei amount;
    INVARIANT(wei_parse(&amount, setting_find(name)->fallback, unit));
    return amount;
}

/* To two significant digits. */
static wei round_up(wei amount) {
    wei step = 1;
    while (amount / step > TWO_DIGITS_MAX) step *= 10;
    return (amount + step - 1) / step * step;
}

/* A default is only ever raised. */
static void raise_to(struct draft *draft, const char *name, enum wei_unit unit, wei amount,
                     const char *comment) {
    if (amount <= default_of(name, unit)) return;
    struct arena *arena = draft->lines.arena;
    const char *setting = arena_printf(arena, "%s=%s", name, wei_text(arena, amount, unit));
    text_list_add(arena, &draft->limits.settings, setting);
    buffer_printf(&draft->lines, "# %s\n%s\n", comment, setting);
}

struct init_limits init_limits_fit(struct arena *arena, const struct fee_history *fees,
                                   const struct chain *chain) {
    wei tip = wei_max(fees->tip, chain->tip_min);
    wei usual = fees->base_median + tip, high = fees->base_high + tip;
    wei unpaid_max = round_up(wei_times(usual, HEADROOM));
    struct draft draft = {.limits.text = "", .lines.arena = arena};
    raise_to(&draft, "MAX_UNPAID_FEE_GWEI", UNIT_GWEI, unpaid_max,
             "A call that pays nothing waits while gas costs over twice the usual price.");
    if (!draft.limits.settings.count) return draft.limits;

    raise_to(&draft, "MAX_FEE_GWEI", UNIT_GWEI,
             round_up(wei_times(wei_max(unpaid_max, high), HEADROOM)),
             "No call pays more than this, which leaves room for a replacement or a cancel.");
    int64_t gas_max = (int64_t)default_of("MAX_GAS", UNIT_WEI);
    raise_to(
        &draft, "MAX_DAILY_SPEND_ETH", UNIT_ETHER, round_up(wei_times(unpaid_max, gas_max)),
        arena_printf(arena,
                     "In %s. It buys one call of MAX_GAS at twice the usual price; raise it if "
                     "your jobs need more in a day.",
                     chain->coin));
    draft.limits.text = arena_printf(
        arena,
        "\n# When this file was made, gas here usually cost %s gwei and at most %s, tip included.\n"
        "# The default limits would hold calls back.\n%s",
        wei_text(arena, round_up(usual), UNIT_GWEI), wei_text(arena, round_up(high), UNIT_GWEI),
        buffer_text(&draft.lines));
    return draft.limits;
}
