#include "contracts.h"

#include <string.h>

enum { CORE_BYTE = 0xC0, MODULE_BYTE = 0xD0, ITEM_INTERVAL_S = 300, DAY_S = 86400 };

static const char PROFILE[] =
    "name: simulated\n"
    "core: jobs\n"
    "contracts:\n"
    "  jobs:\n"
    "    address: manifest.jobs\n"
    "    abi:\n"
    "      - function revision() view returns (uint256)\n"
    "      - function module() view returns (address)\n"
    "      - function status(uint256 job) view returns (bool due, uint256 round)\n"
    "      - function items() view returns ((uint256 id, uint256 pending)[])\n"
    "      - function work(uint256 job, uint256 round) returns (uint256 paid)\n"
    "      - error NotDue()\n"
    "      - event Worked()\n"
    "  module:\n"
    "    address: jobs.module()\n"
    "    abi:\n"
    "      - function work(uint256 job, uint256 round) returns (uint256 paid)\n"
    "      - error NotDue()\n"
    "      - event Worked()\n"
    "reads:\n"
    "  race: jobs.status(0)\n"
    "actions:\n"
    "  - {name: paid, when: race.due, call: 'jobs.work(0, race.round)', bounty: result.paid,\n"
    "     expected: [NotDue], effect: jobs.Worked}\n"
    "  - {name: chore, when: jobs.status(1).due, call: 'module.work(1, jobs.status(1).round)',\n"
    "     expected: [NotDue], effect: module.Worked}\n"
    "  - {name: catching, when: jobs.status(2).due, call: 'jobs.work(2, jobs.status(2).round)',\n"
    "     expected: [NotDue]}\n"
    "  - {name: thrifty, when: jobs.status(3).due, call: 'jobs.work(3, jobs.status(3).round)',\n"
    "     expected: [NotDue], effect: jobs.Worked}\n"
    "  - {name: list, for_each: jobs.items(), key: item.id, every: 5m,\n"
    "     call: 'jobs.work(item.id, 0)'}\n"
    "  - {name: daily, every: 1d, call: 'jobs.work(7, 0)'}\n"
    "  - {name: crowd, for_each: range(110), when: jobs.status(item + 8).due,\n"
    "     call: 'jobs.work(item + 8, jobs.status(item + 8).round)', expected: [NotDue],\n"
    "     effect: jobs.Worked}\n";

const char *sim_profile(struct arena *arena, bool has_revision, int per_block) {
    return arena_printf(arena, "%sper_block: %d\n%s", PROFILE, per_block,
                        has_revision ? "revision: jobs.revision()\n" : "");
}

const char *sim_action_name(int job) {
    static const char *const NAMES[SIM_CROWD] = {"paid", "chore", "catching", "thrifty",
                                                 "list", "list",  "list",     "daily"};
    return job < SIM_CROWD ? NAMES[job] : "crowd";
}

int64_t sim_interval_s(int job) {
    return job == SIM_DAILY ? DAY_S : job >= SIM_ITEM && job < SIM_DAILY ? ITEM_INTERVAL_S : 0;
}

struct address sim_module(int64_t revision) {
    return (struct address){{[ADDRESS_BYTES - 2] = MODULE_BYTE, (uint8_t)revision}};
}

static bool is_core(const struct address *address) {
    return address_equal(address, &(struct address){{[ADDRESS_BYTES - 1] = CORE_BYTE}});
}

bool sim_has_code(const struct address *address) {
    struct address module = sim_module(address->bytes[ADDRESS_BYTES - 1]);
    return is_core(address) || address_equal(address, &module);
}

struct sim_contracts sim_deploy(void) {
    struct sim_contracts contracts = {.reverting_view = SIM_NO_JOB};
    for (int job = 0; job < SIM_JOB_COUNT; job++)
        contracts.jobs[job].gas = job == SIM_CATCHING ? SIM_HEAVY_GAS : SIM_CALL_GAS;
    return contracts;
}

bool sim_is_due(const struct sim_context *context, int job) {
    const struct sim_job *state = &context->contracts->jobs[job];
    int64_t interval_s = sim_interval_s(job);
    return interval_s ? context->timestamp >= state->last_run_s + interval_s : state->due;
}

static int64_t argument(struct bytes data, size_t index) {
    size_t at = SELECTOR_BYTES + index * WORD_BYTES;
    if (data.size < at + WORD_BYTES) return 0;
    return (int64_t)wei_from_big_endian((struct bytes){data.data + at, WORD_BYTES});
}

struct sim_call sim_decode(const struct evm_call *call) {
    static const char *const SIGNATURES[] = {[SIM_WORK] = "work(uint256,uint256)",
                                             [SIM_VIEW_STATUS] = "status(uint256)",
                                             [SIM_VIEW_ITEMS] = "items()",
                                             [SIM_VIEW_MODULE] = "module()",
                                             [SIM_VIEW_REVISION] = "revision()"};
    static struct hash selectors[COUNT_OF(SIGNATURES)];
    struct sim_call decoded = {SIM_TRANSFER, .job = SIM_NO_JOB};
    if (!sim_has_code(&call->to)) return decoded;
    do {
        INVARIANT(++decoded.function < COUNT_OF(SIGNATURES));
        if (hash_is_zero(&selectors[decoded.function]))
            selectors[decoded.function] = keccak256(bytes_of_text(SIGNATURES[decoded.function]));
    } while (memcmp(call->data.data, selectors[decoded.function].bytes, SELECTOR_BYTES) != 0);
    if (decoded.function == SIM_VIEW_ITEMS) decoded.job = SIM_ITEM;
    if (call->data.size > SELECTOR_BYTES) decoded.job = (int)argument(call->data, 0);
    decoded.round = argument(call->data, 1);
    decoded.revision = is_core(&call->to) ? 0 : call->to.bytes[ADDRESS_BYTES - 1];
    return decoded;
}

#define WORDS(arena, ...)                                                                          \
    words(arena, (const wei[]){__VA_ARGS__}, sizeof((const wei[]){__VA_ARGS__}) / sizeof(wei))

static struct bytes words(struct arena *arena, const wei *values, size_t count) {
    if (!arena) return (struct bytes){0};
    uint8_t *data = arena_alloc(arena, count * WORD_BYTES);
    for (size_t i = 0; i < count; i++)
        wei_to_big_endian(data + i * WORD_BYTES, WORD_BYTES, values[i]);
    return (struct bytes){data, count * WORD_BYTES};
}

static struct sim_outcome revert(struct arena *arena, const char *error) {
    struct sim_outcome outcome = {SIM_REVERTED, .gas_used = SIM_CALL_GAS / 2};
    if (!arena) return outcome;
    struct hash hash = keccak256(bytes_of_text(error));
    outcome.output = (struct bytes){arena_copy(arena, hash.bytes, SELECTOR_BYTES), SELECTOR_BYTES};
    return outcome;
}

static struct sim_outcome work(struct arena *arena, const struct sim_context *context,
                               const struct sim_call *call, int64_t gas) {
    const struct sim_contracts *contracts = context->contracts;
    const struct sim_job *job = &contracts->jobs[call->job];
    bool is_wanted = sim_interval_s(call->job) || (job->due && job->round == call->round);
    if (call->job == SIM_CHORE) is_wanted &= call->revision == contracts->revision;
    if (!is_wanted && !contracts->guarded && call->job != SIM_CATCHING)
        return (struct sim_outcome){.gas_used = SIM_CALL_GAS / 2, .output = WORDS(arena, 0)};
    if (!is_wanted || (call->job == SIM_THRIFTY && context->base_fee > SIM_THRIFTY_BASE_FEE))
        return revert(arena, "NotDue()");
    if (gas < job->gas && call->job == SIM_CATCHING && gas >= SIM_CALL_GAS * 3 / 4)
        return (struct sim_outcome){.gas_used = gas - gas / 64, .output = WORDS(arena, 0)};
    if (gas < job->gas) return (struct sim_outcome){SIM_OUT_OF_GAS, .gas_used = gas};
    wei bounty =
        call->job == SIM_PAID ? job->bounty + contracts->repaid_gas * context->base_fee : 0;
    return (struct sim_outcome){SIM_SUCCEEDED, true, job->gas, bounty, WORDS(arena, bounty)};
}

struct sim_outcome sim_execute(struct arena *arena, const struct sim_context *context,
                               const struct sim_call *call, int64_t gas) {
    const struct sim_contracts *contracts = context->contracts;
    if (call->function == SIM_WORK) return work(arena, context, call, gas);
    if (call->job != SIM_NO_JOB && call->job == contracts->reverting_view)
        return revert(arena, "StalePrice()");
    struct sim_outcome outcome = {.gas_used = TX_TRANSFER_GAS};
    wei pending = context->timestamp;
    if (call->function == SIM_VIEW_STATUS)
        outcome.output =
            WORDS(arena, contracts->jobs[call->job].due, contracts->jobs[call->job].round);
    if (call->function == SIM_VIEW_ITEMS)
        outcome.output = WORDS(arena, WORD_BYTES, 3, SIM_ITEM, pending, SIM_ITEM + 1, pending,
                               SIM_ITEM + 2, pending);
    if (call->function == SIM_VIEW_MODULE)
        outcome.output = WORDS(arena, MODULE_BYTE << 8 | contracts->revision);
    if (call->function == SIM_VIEW_REVISION) outcome.output = WORDS(arena, contracts->revision);
    return outcome;
}

void sim_apply_work(struct sim_contracts *contracts, int job, int64_t timestamp) {
    struct sim_job *state = &contracts->jobs[job];
    state->last_run_s = timestamp;
    state->due = job == SIM_CHORE && contracts->endless_chore;
    state->round += state->due || sim_interval_s(job);
}
