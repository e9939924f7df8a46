#include "keeper/offer.h"

#include "keeper/market.h"
#include "keeper/wallet.h"

struct offer offer_none(const struct action *action, const char *job, enum standing standing,
                        const char *reason) {
    return (struct offer){
        .verdict = {.action = action, .job = job, .standing = standing, .reason = reason}};
}

/* A job's own failure is its verdict, so that other jobs go on. */
static enum eval conclude(struct keeper *keeper, struct offer *out, const struct job *job,
                          enum eval result, const struct error *err) {
    if (result != EVAL_FAILED) return result;
    *out = offer_none(job->action, job->key, STANDING_FAULTY,
                      arena_strdup(&keeper->arena, err->message));
    return EVAL_DONE;
}

enum eval offer_check_due(struct keeper *keeper, struct offer *out, const struct job *job,
                          struct error *err) {
    *out = offer_none(job->action, job->key, STANDING_NOT_DUE, NULL);
    return conclude(keeper, out, job, job_due(job, &out->verdict.reason, err), err);
}

static enum eval read_estimate(int64_t *out, const struct rpc_call *call, struct error *err) {
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    if (call->status == RPC_REVERT || call->status == RPC_EXECUTION_FAILED) {
        error_set(err, ERROR_FAULT,
                  "the call simulates, but its gas estimate fails (%s); if this "
                  "lasts, try another RPC_URL",
                  call->message);
        return EVAL_FAILED;
    }
    if (!read_quantity(out, call, err)) return EVAL_UNANSWERED;
    if (*out > 0) return EVAL_DONE;
    error_set(err, ERROR_FAULT, "the node estimates 0 gas; try another RPC_URL");
    return EVAL_UNANSWERED;
}

static enum eval read_balance(struct keeper *keeper, wei *out, struct error *err) {
    *out = WEI_MAX; /* A dry run shows what a funded wallet would do. */
    if (!keeper->options.signer) return EVAL_DONE;
    const struct rpc_call *call =
        wallet_ask(keeper->reader, &keeper->arena, &keeper->options.wallet).balance;
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    return read_wei(out, call, err) ? EVAL_DONE : EVAL_UNANSWERED;
}

static enum eval read_surcharge(struct keeper *keeper, struct surcharge *out,
                                const struct evm_call *call, struct error *err) {
    *out = (struct surcharge){0};
    if (!keeper->trust.op_stack) return EVAL_DONE;
    /* The real fields are not known yet, and none of them encodes longer than these. */
    const struct limits *limits = &keeper->options.limits;
    struct tx longest = {.chain_id = keeper->options.profile->manifest->chain_id,
                         .nonce = INT32_MAX,
                         .gas = limits->gas_max,
                         .fees = {limits->fee_max, limits->fee_max},
                         .call = *call};
    return market_surcharge(keeper->reader, &keeper->arena, out, &longest, err);
}

/* Asks for everything before it looks at anything, so that one round trip serves. */
static enum eval read_prospect(struct keeper *keeper, struct prospect *out,
                               const struct evm_call *call, struct error *err) {
    const struct limits *limits = &keeper->options.limits;
    const struct rpc_call *estimate =
        reader_estimate(keeper->reader, &keeper->options.wallet, call);
    struct surcharge surcharge;
    enum eval parts[4];
    parts[0] = market_quote(keeper->reader, &out->quote, err);
    parts[1] = read_balance(keeper, &out->balance, err);
    parts[2] = read_surcharge(keeper, &surcharge, call, err);
    parts[3] = read_estimate(&out->gas_estimate, estimate, err);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] != EVAL_DONE) return parts[i];
    int64_t gas = limits_gas(limits, out->gas_estimate);
    out->extra_fee =
        surcharge.fixed +
        (wei_times(surcharge.for_gas_limit, gas) + limits->gas_max - 1) / limits->gas_max;
    out->spent = journal_spent(&keeper->journal, keeper->now_ms);
    return EVAL_DONE;
}

enum eval offer_price(struct keeper *keeper, struct offer *out, const struct job *job,
                      struct error *err) {
    *out = offer_none(job->action, job->key, STANDING_NOT_DUE, NULL);
    enum eval result = job_call(job, &out->call, err);
    if (result != EVAL_DONE) return conclude(keeper, out, job, result, err);

    struct prospect prospect = {.paid = job->action->paid};
    struct simulation simulation;
    struct error pricing_error;
    result = job_simulate(job, &simulation, &out->call, err);
    enum eval priced = read_prospect(keeper, &prospect, &out->call, &pricing_error);
    if (result != EVAL_DONE) return conclude(keeper, out, job, result, err);
    if (simulation.refusal) {
        out->verdict.reason = arena_printf(&keeper->arena, "refused: %s", simulation.refusal);
        return EVAL_DONE;
    }
    if (priced != EVAL_DONE) {
        if (priced != EVAL_PENDING) *err = pricing_error;
        return conclude(keeper, out, job, priced, err);
    }

    prospect.bounty = simulation.bounty;
    out->terms = limits_apply(&keeper->options.limits, &keeper->arena, &prospect);
    out->quote = prospect.quote;
    out->extra_fee = prospect.extra_fee;
    out->verdict.standing = out->terms.objection ? STANDING_BLOCKED : STANDING_ELIGIBLE;
    out->verdict.reason = out->terms.objection ? out->terms.objection : "due";
    out->verdict.gas = prospect.gas_estimate;
    out->verdict.cost = out->terms.cost;
    out->verdict.bounty = prospect.bounty;
    return EVAL_DONE;
}
