#include "cli/init/chain.h"

#include <inttypes.h>

#include "base/log.h"
#include "chain/objects.h"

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
        *(found ? &with : &without) = middle;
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
