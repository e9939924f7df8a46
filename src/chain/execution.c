#include "chain/execution.h"

#include <string.h>

#include "evm/bulk.h"

const struct address NOBODY;

struct viewpoint viewpoint_of(struct arena *arena, const struct header *block) {
    struct viewpoint viewpoint = {
        .block = *block,
        .by_hash = arena_printf(arena, BLOCK_BY_HASH "\"%s\",\"requireCanonical\":true}",
                                hash_text(arena, &block->hash)),
        .by_number = arena_printf(arena, "\"%s\"", wei_quantity(arena, block->number)),
        .takes_overrides = true,
    };
    viewpoint_look_back(&viewpoint);
    return viewpoint;
}

void viewpoint_look_back(struct viewpoint *viewpoint) {
    const struct header *head = &viewpoint->block;
    viewpoint->outlook = OUTLOOK_HEAD;
    viewpoint->next =
        (struct next_block){head->number, head->timestamp, .base_fee = head->base_fee};
}

static const char *end_params(struct buffer *params, const char *block, const char *after) {
    buffer_char(params, ',');
    buffer_puts(params, block);
    buffer_puts(params, after);
    buffer_char(params, ']');
    return buffer_text(params);
}

struct rpc_call viewpoint_call(const struct viewpoint *viewpoint, const char *method,
                               struct buffer *params, const char *after) {
    return (struct rpc_call){method, end_params(params, viewpoint->by_hash, after),
                             .block_by_number = viewpoint->by_number};
}

const struct address *execution_sender(const struct execution *execution) {
    return execution->from ? execution->from : &NOBODY;
}

static bool borrows(const struct execution *execution) {
    return (execution->price || execution->call.value) && !execution->pays_itself;
}

bool execution_needs_override(const struct execution *execution) {
    return execution->code.size || borrows(execution);
}

void execution_put_transaction(struct buffer *out, const char *key,
                               const struct execution *execution) {
    struct arena *arena = out->arena;
    json_open(out, key, '{');
    if (execution->from) json_put_hex(out, "from", BYTES_OF(execution->from->bytes));
    json_put_hex(out, "to", BYTES_OF(execution->call.to.bytes));
    json_put_hex(out, "data", execution->call.data);
    if (execution->call.value)
        json_put_text(out, "value", wei_quantity(arena, execution->call.value));
    if (execution->gas) json_put_text(out, "gas", wei_quantity(arena, execution->gas));
    if (execution->price) json_put_text(out, "gasPrice", wei_quantity(arena, execution->price));
    json_close(out, '}');
}

static void put_account(struct buffer *out, const struct address *address, bool is_funded,
                        struct bytes code) {
    json_open(out, hex_text(out->arena, BYTES_OF(address->bytes)), '{');
    if (is_funded) json_put_text(out, "balance", wei_quantity(out->arena, WEI_MAX));
    if (code.size) json_put_hex(out, "code", code);
    json_close(out, '}');
}

void execution_put_funding(struct buffer *out, const char *key, const struct execution *execution) {
    json_open(out, key, '{');
    put_account(out, execution_sender(execution), true, execution->code);
    json_close(out, '}');
}

/* The state overrides, if any, and the block overrides, as the parameters after the block. */
static const char *overrides_of(struct arena *arena, const struct viewpoint *viewpoint,
                                struct buffer *state, wei price) {
    bool looks_ahead = viewpoint->outlook == OUTLOOK_OVERRIDES;
    if (!looks_ahead && !state->size) return "";
    struct buffer out = {.arena = arena};
    buffer_char(&out, ',');
    buffer_puts(&out, state->size ? buffer_text(state) : "{}");
    if (!looks_ahead) return buffer_text(&out);
    const struct next_block *next = &viewpoint->next;
    json_open(&out, NULL, '{');
    /* On Arbitrum's chains a contract reads the parent chain's number, which must stay. */
    if (!viewpoint->block.l1_number)
        json_put_text(&out, "number", wei_quantity(arena, next->number));
    json_put_text(&out, "time", wei_quantity(arena, next->timestamp));
    if (price && next->base_fee != viewpoint->block.base_fee)
        json_put_text(&out, "baseFeePerGas", wei_quantity(arena, wei_min(next->base_fee, price)));
    json_close(&out, '}');
    return buffer_text(&out);
}

/* With room for the rest, so that large data is never copied. */
static struct buffer begin_params(struct arena *arena, const struct execution *execution,
                                  const char *after) {
    enum { FIELDS_BYTES = 384 };
    struct buffer params = {.arena = arena};
    buffer_reserve(&params, 2 * execution->call.data.size + FIELDS_BYTES + strlen(after));
    buffer_char(&params, '[');
    execution_put_transaction(&params, NULL, execution);
    return params;
}

static struct rpc_call call_with(const struct execution *execution, struct arena *arena,
                                 const struct viewpoint *viewpoint, struct buffer *state) {
    const char *after = overrides_of(arena, viewpoint, state, execution->price);
    struct buffer params = begin_params(arena, execution, after);
    if (viewpoint->outlook != OUTLOOK_PENDING)
        return viewpoint_call(viewpoint, "eth_call", &params, after);
    return (struct rpc_call){"eth_call", .params = end_params(&params, "\"pending\"", after)};
}

struct rpc_call execution_call(const struct execution *execution, struct arena *arena,
                               const struct viewpoint *viewpoint) {
    struct execution sent = *execution;
    struct buffer state = {.arena = arena};
    /* Left out, the sender differs between clients, and from that of a bulk call. */
    sent.from = execution_sender(execution);
    if (execution_needs_override(execution) && viewpoint->takes_overrides) {
        execution_put_funding(&state, NULL, &sent);
    } else if (!execution->pays_itself) {
        sent.price = 0;
    }
    return call_with(&sent, arena, viewpoint, &state);
}

struct rpc_call execution_bulk_call(const struct execution *execution, struct arena *arena,
                                    const struct viewpoint *viewpoint, struct bytes input) {
    const struct address *sender = execution_sender(execution);
    struct execution sent = {sender, {*sender, .data = input}, .price = execution->price};
    struct buffer state = {.arena = arena};
    json_open(&state, NULL, '{');
    put_account(&state, sender, sent.price, bulk_code(execution->is_static));
    if (!execution->is_static) put_account(&state, &BULK_RUNNER, false, bulk_runner_code());
    json_close(&state, '}');
    return call_with(&sent, arena, viewpoint, &state);
}

/* By number, because Besu takes no hash here; older nodes take no block at all. */
struct rpc_call execution_estimate(const struct execution *execution, struct arena *arena,
                                   const struct viewpoint *viewpoint, enum estimate_form form) {
    struct buffer no_state = {.arena = arena};
    const char *block = viewpoint->by_number, *after = "";
    if (form == ESTIMATE_AHEAD) {
        if (viewpoint->outlook == OUTLOOK_PENDING) block = "\"pending\"";
        after = overrides_of(arena, viewpoint, &no_state, 0);
    }
    struct buffer params = begin_params(arena, execution, after);
    return (struct rpc_call){"eth_estimateGas",
                             .params = form == ESTIMATE_BARE
                                           ? arena_printf(arena, "%s]", buffer_text(&params))
                                           : end_params(&params, block, after)};
}
