#include "sender/wallet.h"

static const struct rpc_call *ask_nonce(struct reader *reader, struct arena *arena,
                                        const struct address *wallet, const char *tag) {
    const char *address = hex_text(arena, BYTES_OF(wallet->bytes));
    return reader_ask(reader, "eth_getTransactionCount",
                      arena_printf(arena, "[\"%s\",\"%s\"]", address, tag));
}

const struct rpc_call *wallet_ask_receipt(struct reader *reader, struct arena *arena,
                                          const struct hash *hash) {
    return reader_ask(reader, "eth_getTransactionReceipt",
                      arena_printf(arena, "[\"%s\"]", hash_text(arena, hash)));
}

struct wallet_calls wallet_ask(struct reader *reader, struct arena *arena,
                               const struct address *wallet) {
    struct wallet_calls calls;
    calls.confirmed = reader_account(reader, "eth_getTransactionCount", wallet);
    calls.pending = ask_nonce(reader, arena, wallet, "pending");
    calls.balance = reader_account(reader, "eth_getBalance", wallet);
    return calls;
}

bool wallet_fetch(struct reader *reader, struct arena *arena, struct wallet_facts *out,
                  const struct address *wallet, struct error *err) {
    struct wallet_calls calls = wallet_ask(reader, arena, wallet);
    /* Others' questions must not cost a round trip on the way to a send. */
    bool waits = calls.confirmed->status == RPC_PENDING || calls.pending->status == RPC_PENDING ||
                 calls.balance->status == RPC_PENDING;
    if ((waits && !reader_fetch(reader, err)) ||
        !read_quantity(&out->confirmed, calls.confirmed, err) ||
        !read_wei(&out->balance, calls.balance, err))
        return false;
    struct error no_pool; /* Some nodes have none. */
    if (!read_quantity(&out->pending, calls.pending, &no_pool)) out->pending = out->confirmed;
    return true;
}

bool wallet_fetch_latest(struct rpc *rpc, struct arena *arena, struct reader **reader,
                         struct wallet_facts *out, const struct address *wallet,
                         struct error *err) {
    struct header head;
    if (!header_fetch(rpc, &head, "latest", err)) return false;
    *reader = reader_create(arena, rpc, &head);
    return wallet_fetch(*reader, arena, out, wallet, err);
}

bool wallet_nonce_at(struct reader *reader, struct arena *arena, int64_t *out,
                     const struct address *wallet, int64_t block) {
    const struct rpc_call *call = ask_nonce(reader, arena, wallet, wei_quantity(arena, block));
    struct error ignored;
    return reader_fetch(reader, &ignored) && read_quantity(out, call, &ignored);
}

/* Steps back in doubling strides, since the block is usually recent and old state may be pruned,
 * and then halves. */
static bool find_block(struct reader *reader, struct arena *arena, int64_t *out,
                       const struct address *wallet, int64_t nonce) {
    int64_t unused = -1, used = reader_block(reader)->number;
    for (int64_t stride = 1; unused + 1 < used;) {
        int64_t half = unused + (used - unused) / 2;
        int64_t probe = used - stride > half ? used - stride : half, count;
        if (!wallet_nonce_at(reader, arena, &count, wallet, probe)) return false;
        stride = 2 * (used - probe);
        if (count > nonce)
            used = probe;
        else
            unused = probe;
    }
    *out = used;
    return true;
}

bool wallet_find_use(struct reader *reader, struct arena *arena, struct nonce_use *out,
                     const struct address *wallet, int64_t nonce) {
    if (!find_block(reader, arena, &out->block, wallet, nonce)) return false;
    const struct rpc_call *block =
        reader_ask(reader, "eth_getBlockByNumber",
                   arena_printf(arena, "[\"%s\",true]", wei_quantity(arena, out->block)));
    struct error ignored;
    if (!reader_fetch(reader, &ignored) || block->status != RPC_OK) return false;
    const cJSON *transactions = json_member(block->result, "transactions"), *tx;
    cJSON_ArrayForEach(tx, transactions) {
        struct address sender;
        int64_t its_nonce;
        if (hex_parse_exact(sender.bytes, ADDRESS_BYTES, json_text(tx, "from")) &&
            hex_parse_quantity(&its_nonce, json_text(tx, "nonce")) &&
            address_equal(&sender, wallet) && its_nonce == nonce)
            return hash_parse(&out->hash, json_text(tx, "hash"));
    }
    return false;
}
