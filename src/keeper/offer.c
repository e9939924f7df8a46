#include "keeper/offer.h"

#include <sys/param.h>

#include "evm/gas_probe.h"
#include "sender/wallet.h"

enum eval offer_ask_estimate(const struct pricing *pricing, int64_t *out,
                             const struct evm_call *call) {
    const struct rpc_call *answer = reader_estimate(pricing->reader, pricing->wallet, call);
    struct error unknown;
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    if (!read_quantity(out, answer, &unknown)) *out = 0;
    return EVAL_DONE;
}

static enum eval ask_probe(const struct pricing *pricing, struct gas_finding *out,
                           const struct offer *offer) {
    *out = (struct gas_finding){0};
    if (!reader_takes_overrides(pricing->reader)) return EVAL_DONE;
    struct execution probe = {
        pricing->wallet,
        {*pricing->wallet,
         .data = gas_probe_input(pricing->arena, &offer->call, pricing->limits->gas_max)},
        .price = offer->price,
        .code = gas_probe_code(),
    };
    const struct rpc_call *answer = reader_execute(pricing->reader, &probe);
    if (answer->status == RPC_PENDING) return EVAL_PENDING;
    struct bytes output;
    struct error unknown;
    if (!read_bytes(pricing->arena, &output, answer, &unknown) ||
        !gas_probe_read(out, &offer->call, output))
        *out = (struct gas_finding){0};
    return EVAL_DONE;
}

/* Where neither node nor probe gives a figure: the lowest of a ladder of limits at which the call
 * succeeds. They all go in one request. */
static enum eval climb_ladder(const struct pricing *pricing, int64_t *out,
                              struct execution execution, struct error *err) {
    int64_t gas_max = pricing->limits->gas_max;
    enum eval outcome = EVAL_DONE;
    *out = 0;
    for (int64_t gas = tx_floor_gas(execution.call.data); !*out && gas < gas_max;) {
        execution.gas = gas = (int64_t)wei_min(gas + gas / 2, gas_max);
        const struct rpc_call *answer = reader_execute(pricing->reader, &execution);
        if (answer->status == RPC_PENDING) outcome = EVAL_PENDING;
        if (answer->status == RPC_OK) *out = gas;
    }
    if (*out || outcome == EVAL_PENDING) return outcome;
    error_set(err, ERROR_FAULT,
              "the call simulates, but no gas limit up to MAX_GAS could be found for it; raise "
              "MAX_GAS, give the action a `gas`, or try another RPC_URL");
    return EVAL_FAILED;
}

/* The node's estimate counts too, as it knows what its chain adds, such as Arbitrum's L1 gas. */
static struct gas_need gas_need_of(int64_t given, int64_t estimate, struct gas_finding found,
                                   const struct evm_call *call, int64_t gas_max) {
    estimate = estimate || found.used ? MAX(estimate, tx_floor_gas(call->data)) : given;
    int64_t expected = MAX(estimate, found.used);
    if (given) return (struct gas_need){expected < given ? expected : given, given, .limit = given};
    return (struct gas_need){
        .expected = expected,
        .least = MAX(estimate, found.needed),
        .limit = MAX(estimate + estimate / 4, MAX(found.needed, found.limit)),
        .is_unproven = !found.used,
        .does_less = found.used && !found.limit && estimate <= gas_max,
    };
}

static enum eval ask_balance(const struct pricing *pricing, wei *out, struct error *err) {
    *out = WEI_MAX;
    if (!pricing->live) return EVAL_DONE;
    /* The nonces travel along, so that a send needs no further round trip. */
    const struct rpc_call *call =
        wallet_ask(pricing->reader, pricing->arena, pricing->wallet).balance;
    if (call->status == RPC_PENDING) return EVAL_PENDING;
    return read_wei(out, call, err) ? EVAL_DONE : EVAL_UNANSWERED;
}

static enum eval ask_surcharge(const struct pricing *pricing, struct surcharge *out,
                               const struct evm_call *call, struct error *err) {
    /* The real fields are not known yet, and none of them encodes longer than these. */
    const struct limits *limits = pricing->limits;
    struct tx longest = {.chain_id = pricing->chain_id,
                         .nonce = INT32_MAX,
                         .gas = limits->gas_max,
                         .fees = {limits->fee_max, limits->fee_max},
                         .call = *call};
    return market_surcharge(pricing->reader, pricing->arena, out, pricing->l1_fee, &longest, err);
}

enum eval offer_price(const struct pricing *pricing, struct offer *offer,
                      const struct action *action, struct gas_need gas, wei bounty,
                      struct error *err) {
    wei tip, balance; /* The keeper compares the tip with the quote's. */
    struct surcharge surcharge;
    /* All is asked before anything is looked at, so that one round trip serves. */
    enum eval parts[3];
    parts[0] = market_tip(pricing->reader, &tip, err);
    parts[1] = ask_balance(pricing, &balance, err);
    parts[2] = ask_surcharge(pricing, &surcharge, &offer->call, err);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] != EVAL_DONE) return parts[i];
    int64_t gas_max = pricing->limits->gas_max, most = gas.is_unproven ? gas_max : gas.limit;
    offer->prospect = (struct prospect){
        .paid = action->paid,
        .bounty = bounty,
        .fee_max = action->fee_max,
        .gas = gas,
        .extra_fee =
            surcharge.fixed + (wei_times(surcharge.for_gas_limit, most) + gas_max - 1) / gas_max,
        .value = offer->call.value,
        .quote = pricing->quote,
        .spent = pricing->spent,
        .balance = balance,
    };
    return EVAL_DONE;
}

/* Where nothing can be lent, a call sees its price only if the wallet can pay for its gas. */
static void pay_from_wallet(struct execution *execution, wei balance, int64_t estimate,
                            int64_t gas_max) {
    int64_t gas = execution->gas ? execution->gas : gas_max;
    gas = (int64_t)wei_min(gas, wei_max(balance - execution->call.value, 0) /
                                    wei_max(execution->price, 1));
    int64_t limit = (int64_t)wei_min(estimate * 5 / 4, gas_max);
    if (gas < MAX(execution->gas, MAX(limit, TX_TRANSFER_GAS))) return;
    execution->gas = gas;
    execution->pays_itself = true;
}

struct terms offer_terms(const struct pricing *pricing, const struct offer *offer, wei reserved) {
    struct prospect prospect = offer->prospect;
    prospect.spent += reserved;
    prospect.balance = wei_max(prospect.balance - reserved, 0);
    return limits_apply(pricing->limits, pricing->arena, &prospect);
}

static struct gas_need least_gas(struct bytes data) {
    int64_t gas = tx_floor_gas(data);
    return (struct gas_need){gas, gas, .limit = gas};
}

const char *offer_bar(const struct pricing *pricing, const struct action *action, wei reserved) {
    struct offer best = {.prospect = {action->paid, action->paid ? WEI_MAX : 0, action->fee_max,
                                      least_gas((struct bytes){0}), .quote = pricing->quote,
                                      .spent = pricing->spent, .balance = WEI_MAX}};
    best.prospect.quote.price = pricing->quote.least; /* The tip may be out of date. */
    return offer_terms(pricing, &best, reserved).objection;
}

enum eval offer_begin(const struct pricing *pricing, struct offer *out, const struct job *job,
                      wei price, struct error *err) {
    wei ceiling = limits_ceiling(pricing->limits, job->action->fee_max, !job->action->paid);
    if (!price) price = wei_min(pricing->quote.price, ceiling);
    *out = (struct offer){.price = wei_max(price, pricing->quote.least)};
    return job_call(job, &out->call, err);
}

enum eval offer_sketch(const struct pricing *pricing, struct offer *out, const struct job *job,
                       const struct gas_need *gas, struct error *err) {
    if (pricing->live && !reader_takes_overrides(pricing->reader)) /* It would not see its price. */
        return offer_make(pricing, out, job, 0, err);
    enum eval outcome = offer_begin(pricing, out, job, 0, err);
    if (outcome != EVAL_DONE) return outcome;
    struct simulation simulation;
    struct execution execution = {pricing->wallet, out->call, job->action->gas, out->price,
                                  .may_share = true};
    outcome = job_simulate(job, &simulation, &execution, err);
    out->refusal = simulation.refusal;
    out->is_sketch = true;
    if (eval_has_failed(outcome) || out->refusal) return outcome;
    return eval_join(outcome,
                     offer_price(pricing, out, job->action, gas ? *gas : least_gas(out->call.data),
                                 simulation.bounty, err));
}

enum eval offer_make(const struct pricing *pricing, struct offer *out, const struct job *job,
                     wei price, struct error *err) {
    const struct action *action = job->action;
    int64_t gas_max = pricing->limits->gas_max, estimate;
    enum eval outcome = offer_begin(pricing, out, job, price, err);
    if (outcome != EVAL_DONE) return outcome;

    struct gas_finding found;
    struct error lacking;
    bool waits = ask_probe(pricing, &found, out) == EVAL_PENDING;
    waits |= offer_ask_estimate(pricing, &estimate, &out->call) == EVAL_PENDING;
    enum eval priced = offer_price(pricing, out, action, (struct gas_need){0}, 0, &lacking);
    if (waits) priced = EVAL_PENDING;
    struct execution execution = {pricing->wallet, out->call, action->gas, .price = out->price};
    bool lends_nothing = pricing->live && !reader_takes_overrides(pricing->reader);
    if (lends_nothing) {
        if (priced == EVAL_PENDING) return priced;
        if (priced == EVAL_DONE)
            pay_from_wallet(&execution, out->prospect.balance, estimate, gas_max);
    }
    struct simulation simulation;
    outcome = job_simulate(job, &simulation, &execution, err);
    if (outcome != EVAL_DONE) return outcome;
    out->refusal = simulation.refusal;
    if (out->refusal) return EVAL_DONE;
    if (eval_has_failed(priced)) *err = lacking;
    if (priced == EVAL_DONE && !estimate && !found.used && !action->gas)
        priced = climb_ladder(pricing, &estimate, execution, err);
    if (priced != EVAL_DONE) return priced;
    struct gas_need gas = gas_need_of(action->gas, estimate, found, &out->call, gas_max);
    outcome = offer_price(pricing, out, action, gas, simulation.bounty, err);
    out->prospect.ran_unpriced = lends_nothing && !execution.pays_itself;
    return outcome;
}
