#include "scan/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "scan/receipts.h"

enum { LISTED_HASH_BYTES = 69 };

struct probe {
    struct part part;
    size_t expected;
    int64_t block; /* Of the logs that are expected. */
    size_t suspect_count;
};

enum doubt_level {
    DOUBT_SLIGHT,     /* The reply stands if the node has no receipts to give. */
    DOUBT_INCOMPLETE, /* Receipts must confirm it, or add to it. */
    DOUBT_WRONG,      /* Receipts replace it. */
};

/* A block to settle by its receipts. */
struct doubt {
    int64_t block;
    enum doubt_level level;
    size_t suspect_count; /* The cap, should the receipts show more; else 0. */
    bool is_unprobed;     /* A cut in it may have taken other blocks' logs too. */
};

struct inquiry {
    struct fetch *fetch;
    const struct log_query *query;
    struct fetched *out;
    struct part *parts;
    size_t part_count;
    int64_t first; /* The first block that is read for the first time, else the last. */
    struct rpc_call first_header, last_header;
    struct rpc_call anchor_header; /* Without a method if it is not asked for. */
    struct probe *probes;
    size_t probe_count;
    struct batch tip_headers; /* Those whose blooms are weighed. */
    struct doubt *doubts;
    size_t doubt_count;
};

static enum truncation judge_count(struct fetch *fetch, size_t count) {
    struct provider *provider = fetch->provider;
    const char *endpoint = rpc_endpoint_name(fetch->rpc);
    pthread_mutex_lock(&provider->lock);
    if (strncmp(provider->endpoint, endpoint, sizeof provider->endpoint - 1) != 0) {
        snprintf(provider->endpoint, sizeof provider->endpoint, "%s", endpoint);
        provider->counts = (struct reply_counts){0};
    }
    enum truncation truncation = logs_suspect(&provider->counts, count);
    if (count > provider->counts.largest) provider->counts.largest = count;
    pthread_mutex_unlock(&provider->lock);
    return truncation;
}

/* Whether nodes are known to cut at this count, and this one has given no longer reply. */
static bool looks_like_cap(struct provider *provider, size_t count) {
    pthread_mutex_lock(&provider->lock);
    bool is_longest = count >= provider->counts.largest;
    pthread_mutex_unlock(&provider->lock);
    return is_longest && count_is_usual_cap(count);
}

static void learn_cap(struct provider *provider, size_t cap) {
    pthread_mutex_lock(&provider->lock);
    provider->counts.cap = cap;
    pthread_mutex_unlock(&provider->lock);
}

static bool cut_short(struct fetch *fetch, size_t cap, struct error *err) {
    learn_cap(fetch->provider, cap);
    fetch->result = PACE_REFUSED;
    return failure(err, ERROR_FAULT, "the node cuts its replies short at %zu logs", cap);
}

static struct log_query share_of(const struct log_query *query, size_t index, size_t size) {
    struct log_query share = *query;
    size_t left = query->filter.address_count - index * size;
    share.filter.addresses += index * size;
    share.filter.address_count = left < size ? left : size;
    return share;
}

static void ask_for_anchor(struct inquiry *inquiry, struct batch *batch) {
    struct fetch *fetch = inquiry->fetch;
    if (!anchor_needs_call(fetch, inquiry->query->to)) return;
    inquiry->anchor_header = header_call(fetch->arena, fetch->anchor->number);
    batch_add(fetch, batch, &inquiry->anchor_header);
}

/* The last header comes first: should a reorg fall between the calls, the stored hash is the old
 * one, and the next check finds it out. */
static bool ask(struct inquiry *inquiry, size_t addresses_max, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    const struct log_query *query = inquiry->query;
    if (query->any_address) addresses_max = query->filter.address_count;
    inquiry->part_count = (query->filter.address_count + addresses_max - 1) / addresses_max;
    inquiry->parts = ARENA_NEW(fetch->arena, struct part, inquiry->part_count);
    inquiry->last_header = header_call(fetch->arena, query->to);
    inquiry->first_header = header_call(fetch->arena, inquiry->first);
    struct batch batch = {0};
    batch_add(fetch, &batch, &inquiry->last_header);
    ask_for_anchor(inquiry, &batch);
    for (size_t i = 0; i < inquiry->part_count; i++) {
        inquiry->parts[i] = part_for(fetch->arena, share_of(query, i, addresses_max));
        batch_add(fetch, &batch, &inquiry->parts[i].call);
    }
    if (inquiry->first < query->to) batch_add(fetch, &batch, &inquiry->first_header);
    if (!batch_send(fetch, batch, err)) {
        /* A node that gives the header but not the logs is up, and refuses without saying so. */
        if (inquiry->last_header.status == RPC_OK && fetch->unanswered)
            fetch->result = PACE_REFUSED;
        return false;
    }
    if (inquiry->first == query->to) inquiry->first_header = inquiry->last_header;
    return true;
}

/* Whether the part was refused for its many addresses, and the limit is now half of them. */
static bool learn_address_limit(struct provider *provider, const struct part *part) {
    size_t limit = part->query.filter.address_count / 2;
    if (limit == 0 || part->query.any_address || !call_is_refused(&part->call) ||
        !strcasestr(part->call.message, "addresses"))
        return false;
    provider_limit_addresses(provider, limit);
    return true;
}

static bool ask_within_address_limit(struct inquiry *inquiry, struct error *err) {
    struct provider *provider = inquiry->fetch->provider;
    do {
        if (!ask(inquiry, provider_limit_addresses(provider, SIZE_MAX), err)) return false;
    } while (inquiry->part_count > 0 && learn_address_limit(provider, &inquiry->parts[0]));
    return true;
}

static void add_doubt(struct inquiry *inquiry, struct doubt doubt) {
    for (size_t i = 0; i < inquiry->doubt_count; i++) {
        if (inquiry->doubts[i].block != doubt.block) continue;
        if (doubt.level > inquiry->doubts[i].level) inquiry->doubts[i].level = doubt.level;
        if (doubt.is_unprobed) {
            inquiry->doubts[i].is_unprobed = true;
            inquiry->doubts[i].suspect_count = doubt.suspect_count;
        }
        return;
    }
    *ARENA_PUSH(inquiry->fetch->arena, inquiry->doubts, inquiry->doubt_count) = doubt;
}

static void add_probes(struct inquiry *inquiry, const struct part *suspect) {
    struct arena *arena = inquiry->fetch->arena;
    struct log_probe probes[LOG_PROBES_MAX];
    size_t count = logs_plan_probes(probes, suspect->logs, &suspect->query);
    for (size_t i = 0; i < count; i++) {
        struct log_query query = suspect->query;
        query.from = probes[i].from;
        query.to = probes[i].to;
        struct probe probe = {part_for(arena, query), probes[i].expected, probes[i].block,
                              suspect->raw_count};
        *ARENA_PUSH(arena, inquiry->probes, inquiry->probe_count) = probe;
    }
    /* Most replies of a running relay hold one log, and receipts are too dear for all of them. */
    struct log_list logs = suspect->logs;
    enum doubt_level level = looks_like_cap(inquiry->fetch->provider, suspect->raw_count)
                                 ? DOUBT_INCOMPLETE
                                 : DOUBT_SLIGHT;
    if (suspect->raw_count > 1 && logs.count > 0 &&
        logs.items[0].block_number == logs.items[logs.count - 1].block_number)
        add_doubt(inquiry, (struct doubt){logs.items[0].block_number, level,
                                          .suspect_count = suspect->raw_count});
}

static bool weigh_part(struct inquiry *inquiry, struct part *part, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    bool one_block = part->query.from == part->query.to;
    struct doubt whole_block = {part->query.from, .level = DOUBT_INCOMPLETE};
    if (one_block && part->call.status == RPC_TOO_MUCH) {
        add_doubt(inquiry, whole_block);
        return true;
    }
    if (!part_read(fetch, part, err)) return false;
    switch (judge_count(fetch, part->raw_count)) {
    case TRUNCATION_NONE: break;
    case TRUNCATION_POSSIBLE: add_probes(inquiry, part); break;
    case TRUNCATION_LIKELY:
        if (!one_block) return cut_short(fetch, part->raw_count, err);
        add_doubt(inquiry, whole_block);
        break;
    }
    for (size_t i = 0; i < part->logs.count; i++)
        if (logs_is_doubtful(part->logs, i))
            add_doubt(inquiry,
                      (struct doubt){part->logs.items[i].block_number, .level = DOUBT_WRONG});
    logs_append(fetch->arena, &inquiry->out->logs, part->logs);
    return true;
}

/* On a busy chain, a block's list of transactions outweighs the logs of a wide range. */
static size_t listed_bytes(const struct rpc_call *header) {
    return LISTED_HASH_BYTES *
           (size_t)cJSON_GetArraySize(json_member(header->result, "transactions"));
}

/* A height without a block goes by the newest block below it. */
static bool read_height(struct fetch *fetch, struct header *out, const struct rpc_call *call,
                        int64_t height, struct error *err) {
    return header_is_null_round(call) ? header_fetch_at(fetch->rpc, out, height - 1, err)
                                      : read_header(out, call, err);
}

static bool find_parent(struct inquiry *inquiry, struct error *err) {
    struct fetched *out = inquiry->out;
    out->parent = out->first.number < inquiry->first ? out->first.hash : out->first.parent;
    if (!hash_is_zero(&out->parent) || inquiry->first == 0) return true;
    struct header before;
    if (!header_fetch_at(inquiry->fetch->rpc, &before, inquiry->first - 1, err)) return false;
    out->parent = before.hash;
    return true;
}

static bool read_ends(struct inquiry *inquiry, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    /* Some providers answer a batch that has one call too large with a single error. */
    if (inquiry->last_header.status == RPC_TOO_MUCH) {
        struct batch batch = {0};
        inquiry->last_header = header_call(fetch->arena, inquiry->query->to);
        inquiry->first_header = header_call(fetch->arena, inquiry->first);
        batch_add(fetch, &batch, &inquiry->last_header);
        batch_add(fetch, &batch, &inquiry->first_header);
        ask_for_anchor(inquiry, &batch);
        if (!batch_send(fetch, batch, err)) return false;
    }
    fetch->reply.header_bytes =
        listed_bytes(&inquiry->last_header) + listed_bytes(&inquiry->anchor_header);
    if (inquiry->first < inquiry->query->to)
        fetch->reply.header_bytes += listed_bytes(&inquiry->first_header);
    struct fetched *out = inquiry->out;
    return (!inquiry->anchor_header.method || anchor_check(fetch, &inquiry->anchor_header, err)) &&
           read_height(fetch, &out->last, &inquiry->last_header, inquiry->query->to, err) &&
           read_height(fetch, &out->first, &inquiry->first_header, inquiry->first, err) &&
           find_parent(inquiry, err);
}

static bool check_fork(struct log_list logs, const struct header *header, struct error *err) {
    struct log_list own = logs_of_block(logs, header->number);
    for (size_t i = 0; i < own.count; i++)
        if (!own.items[i].removed && !hash_equal(&own.items[i].block_hash, &header->hash))
            return failure(err, ERROR_FAULT,
                           "the node's logs and header of block %" PRId64 " are of different forks",
                           header->number);
    return true;
}

/* The headers of the new blocks that a lagging backend may have lacked, in chain order. */
static void ask_for_tip(struct inquiry *inquiry, struct batch *batch) {
    enum { TIP_BLOCKS_MAX = 32 };
    struct fetch *fetch = inquiry->fetch;
    int64_t to = inquiry->query->to, known = logs_last_block(inquiry->out->logs);
    if (!fetch->ends_at_tip) return;
    if (known < inquiry->first) known = inquiry->first;
    if (known < to - TIP_BLOCKS_MAX) known = to - TIP_BLOCKS_MAX;
    if (inquiry->first < to) batch_add(fetch, &inquiry->tip_headers, &inquiry->first_header);
    for (int64_t block = known + 1; block < to && receipts_can_recover(&inquiry->last_header);
         block++) {
        struct rpc_call *call = ARENA_NEW(fetch->arena, struct rpc_call, 1);
        *call = header_call(fetch->arena, block);
        batch_add(fetch, batch, call);
        batch_add(fetch, &inquiry->tip_headers, call);
    }
    batch_add(fetch, &inquiry->tip_headers, &inquiry->last_header);
}

/* A probe that lacks the reply's own logs has met a backend that lags, and has checked nothing. */
static void doubt_unprobed(struct inquiry *inquiry, const struct probe *probe) {
    add_doubt(inquiry, (struct doubt){probe->block, DOUBT_SLIGHT, probe->suspect_count, true});
}

/* Sends the probes, and with them asks whether the newest log is on the header's fork. */
static bool ask_again(struct inquiry *inquiry, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    struct log_list logs = inquiry->out->logs;
    struct batch batch = {0};
    for (size_t i = 0; i < inquiry->probe_count; i++)
        batch_add(fetch, &batch, &inquiry->probes[i].part.call);
    int64_t newest = logs_last_block(logs);
    bool checks_fork = fetch->may_reorg && logs.count > 0 && newest != inquiry->first &&
                       newest < inquiry->query->to;
    struct rpc_call newest_call = header_call(fetch->arena, newest);
    if (checks_fork) batch_add(fetch, &batch, &newest_call);
    ask_for_tip(inquiry, &batch);
    if (batch.count > 0 && !batch_send(fetch, batch, err)) return false;

    for (size_t i = 0; i < inquiry->probe_count; i++) {
        struct probe *probe = &inquiry->probes[i];
        if (!part_read(fetch, &probe->part, err)) return false;
        if (probe->part.logs.count < probe->expected) doubt_unprobed(inquiry, probe);
        if (probe->part.logs.count <= probe->expected) continue;
        /* A backend that lags cuts a reply at any count, which is no cap to remember. */
        if (!fetch->may_lag || count_is_usual_cap(probe->suspect_count))
            return cut_short(fetch, probe->suspect_count, err);
        fetch->result = PACE_DOUBTED;
        return failure(err, ERROR_FAULT, "the node left logs out of a reply");
    }
    struct header header;
    return !checks_fork ||
           (read_header(&header, &newest_call, err) && check_fork(logs, &header, err));
}

static bool settle(struct inquiry *inquiry, const struct doubt *doubt, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    struct log_list *logs = &inquiry->out->logs, settled;
    bool unsupported;
    if (!receipts_fetch_logs(fetch, &settled, &unsupported, inquiry->query, doubt->block, err))
        return unsupported && doubt->level == DOUBT_SLIGHT;
    struct log_list doubted = logs_of_block(*logs, doubt->block);
    if (doubt->level == DOUBT_INCOMPLETE && settled.count < doubted.count)
        return failure(err, ERROR_FAULT,
                       "the node's receipts of block %" PRId64 " lack logs that it gave before",
                       doubt->block);
    if (doubt->level != DOUBT_WRONG && settled.count <= doubted.count) return true;
    if (doubt->is_unprobed && settled.count > doubted.count)
        return cut_short(fetch, doubt->suspect_count, err);
    if (doubt->suspect_count > 0 && settled.count > doubted.count)
        learn_cap(fetch->provider, doubt->suspect_count);
    for (size_t i = 0; i < doubted.count; i++) doubted.items[i].topic_count = 0; /* Tidied away. */
    logs_append(fetch->arena, logs, settled);
    logs_tidy(logs, inquiry->query);
    return true;
}

static bool check_witnessed(struct fetch *fetch, struct part *part, struct log_list logs,
                            struct error *err) {
    /* Only a backend that has a block can find it too large. */
    if (part->query.from == part->query.to && part->call.status == RPC_TOO_MUCH) return true;
    if (!part_read(fetch, part, err)) return false;
    if (logs_last_block(part->logs) == part->query.to &&
        part->logs.count <= logs_count_asked(logs, &part->query))
        return true;
    if (judge_count(fetch, part->raw_count) != TRUNCATION_NONE) fetch->result = PACE_DOUBTED;
    return failure(err, ERROR_FAULT,
                   "the node's replies about block %" PRId64
                   " differ; one of its backends may be behind",
                   part->query.to);
}

bool fetch_confirm(struct fetch *fetch, struct log_list logs, const struct log_query *query,
                   struct error *err) {
    size_t share = provider_limit_addresses(fetch->provider, SIZE_MAX) - 1;
    if (!fetch->may_lag || logs.count == 0 || share == 0) return true;
    const struct evm_log *newest = &logs.items[logs.count - 1];
    size_t count = (query->filter.address_count + share - 1) / share;
    struct part *parts = ARENA_NEW(fetch->arena, struct part, count);
    struct batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        /* Each part also asks for the newest log, which must then be in its reply. */
        struct log_query part = share_of(query, i, share);
        part.filter = filter_add(fetch->arena, part.filter, &newest->address, 1);
        part.to = newest->block_number;
        parts[i] = part_for(fetch->arena, part);
        batch_add(fetch, &batch, &parts[i].call);
    }
    if (!batch_send(fetch, batch, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (learn_address_limit(fetch->provider, &parts[i]))
            return fetch_confirm(fetch, logs, query, err);
    for (size_t i = 0; i < count; i++)
        if (!check_witnessed(fetch, &parts[i], logs, err)) return false;
    return true;
}

/* What is stored below a finalized head is never taken back, so it must lead to that head. Blocks
 * that are read again must lead to the cursor, since no parent ties them to it. */
static const struct header *first_anchor(struct fetch *fetch, const struct log_query *query) {
    if (!fetch->may_reorg) return fetch->head;
    if (query->to >= fetch->read_before || hash_is_zero(&fetch->read_hash)) return NULL;
    struct header *cursor = ARENA_NEW(fetch->arena, struct header, 1);
    *cursor = (struct header){.number = fetch->read_before, .hash = fetch->read_hash};
    return cursor;
}

bool fetch_logs(struct fetch *fetch, struct fetched *out, const struct log_query *query,
                struct error *err) {
    struct inquiry inquiry = {.fetch = fetch, .query = query, .out = out};
    inquiry.first = fetch->read_before < query->from ? query->from : fetch->read_before + 1;
    if (inquiry.first > query->to) inquiry.first = query->to;
    *out = (struct fetched){0};
    bool may_meet_fork = fetch->may_lag || rpc_can_fail_over(fetch->rpc);
    fetch->anchor = may_meet_fork ? first_anchor(fetch, query) : NULL;
    if (!ask_within_address_limit(&inquiry, err)) return false;
    for (size_t i = 0; i < inquiry.part_count; i++)
        if (!weigh_part(&inquiry, &inquiry.parts[i], err)) return false;
    if (inquiry.part_count > 1) logs_tidy(&out->logs, query);
    if (!read_ends(&inquiry, err) || !ask_again(&inquiry, err)) return false;
    fetch->anchor = may_meet_fork ? &out->last : NULL;
    for (size_t i = 0; i < inquiry.doubt_count; i++)
        if (!settle(&inquiry, &inquiry.doubts[i], err)) return false;
    return (inquiry.part_count < 2 || fetch_confirm(fetch, out->logs, query, err)) &&
           receipts_clear_unvouched(fetch, &out->logs, query, err) &&
           receipts_recover(fetch, &out->logs, inquiry.tip_headers, query, err) &&
           check_fork(out->logs, &out->first, err) && check_fork(out->logs, &out->last, err);
}
