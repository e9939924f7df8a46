#include "chain/proof.h"

#include "evm/hash_probe.h"

/* No node would choose this time for its next block by itself. */
enum { TESTED_LEAD_S = 7 };

struct rpc_call proof_control(struct arena *arena, const struct viewpoint *viewpoint) {
    struct viewpoint head = *viewpoint;
    viewpoint_look_back(&head);
    return execution_call(&(struct execution){.call.to = BULK_RUNNER}, arena, &head);
}

bool proof_read(struct arena *arena, struct bulk_output *out, const struct rpc_call *call) {
    struct bytes output;
    return call->status == RPC_OK &&
           hex_parse(arena, &output, cJSON_GetStringValue(call->result)) && bulk_read(out, output);
}

bool proof_shows_block(const struct bulk_output *output, const struct viewpoint *viewpoint) {
    return (viewpoint->block.l1_number || output->number == viewpoint->next.number) &&
           output->timestamp == viewpoint->next.timestamp;
}

/* The program, with one call to an address that has no code. */
static struct rpc_call test_call(struct arena *arena, const struct viewpoint *viewpoint,
                                 wei price) {
    static const struct address EMPTY = {{1}};
    struct bulk_input input;
    bulk_begin(&input, arena, BULK_SHARE_GAS_MAX, price);
    bulk_add(&input, BYTES_OF(EMPTY.bytes));
    return execution_bulk_call(&(struct execution){.price = price}, arena, viewpoint,
                               bytes_of_buffer(&input.bytes));
}

static bool shows_no_hash(const struct rpc_call *call) {
    struct hash hash;
    return hash_parse(&hash, cJSON_GetStringValue(call->result)) &&
           hash_equal(&hash, &(struct hash){0});
}

static void note_finding(struct pool *pool, struct endpoint *endpoint, enum override override,
                         const struct rpc_call *test, bool has_passed) {
    if (test->status != RPC_LAGGING && test->status != RPC_TIMED_OUT)
        endpoint_note(pool, endpoint, override, has_passed ? SUPPORT_PROVEN : SUPPORT_LACKING);
}

struct endpoint *proof_seek(struct rpc *rpc, struct endpoint *endpoint, struct arena *arena,
                            const struct viewpoint *viewpoint, bool of_block) {
    struct viewpoint head = *viewpoint;
    viewpoint_look_back(&head);
    struct viewpoint ahead = head;
    ahead.outlook = OUTLOOK_OVERRIDES;
    ahead.takes_overrides = true;
    ahead.next.number++;
    ahead.next.timestamp += TESTED_LEAD_S;
    ahead.next.base_fee += head.block.has_base_fee;
    struct rpc_call control = proof_control(arena, &head), state = test_call(arena, &head, 0),
                    block = test_call(arena, &ahead, ahead.next.base_fee);
    struct rpc_call hash = execution_call(
        &(struct execution){&BULK_RUNNER, {.to = BULK_RUNNER}, .code = hash_probe_code()}, arena,
        &ahead);
    struct rpc_call *calls[] = {&control, &state, &block, &hash};
    struct error unanswered;
    bool is_answered = rpc_batch_at(rpc, endpoint, arena, calls, of_block ? 4 : 2, &unanswered);
    endpoint = rpc->answerer;
    if (!is_answered || control.status != RPC_OK) return endpoint;

    struct bulk_output output;
    bool runs = proof_read(arena, &output, &state) && bulk_next(&output).outcome == BULK_RETURNED;
    note_finding(rpc->pool, endpoint, OVERRIDE_STATE, &state, runs);
    if (!of_block) return endpoint;
    bool moves = runs && proof_read(arena, &output, &block) && proof_shows_block(&output, &ahead);
    note_finding(rpc->pool, endpoint, OVERRIDE_BLOCK, &block, moves);
    note_finding(rpc->pool, endpoint, OVERRIDE_BASE_FEE, &block,
                 moves && output.base_fee == ahead.next.base_fee);
    note_finding(rpc->pool, endpoint, OVERRIDE_HEAD_HASH, &hash, !moves || !shows_no_hash(&hash));
    return endpoint;
}
