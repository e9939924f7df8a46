#include "relay/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "relay/receipts.h"

enum { ADDRESSES_INITIAL_MAX = 500, TAIL_BLOCKS_MAX = 32, LISTED_HASH_BYTES = 69 };

/* One eth_getLogs: a range is asked for in several where its addresses are many. */
struct part {
    struct log_query query;
    struct rpc_call call;
    struct log_list logs;
    size_t raw_count;
};

struct probe {
    struct part part;
    size_t expected;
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
};

struct inquiry {
    struct fetch *fetch;
    const struct log_query *query;
    struct fetched *out;
    struct part *parts;
    size_t part_count;
    struct rpc_call first_header, last_header;
    struct probe *probes;
    size_t probe_count;
    struct rpc_call *tail_headers; /* Those just before the last. */
    size_t tail_count;
    struct doubt *doubts;
    size_t doubt_count;
};

struct batch {
    struct rpc_call **calls;
    size_t count;
};

void provider_init(struct provider *provider) {
    *provider = (struct provider){.addresses_max = ADDRESSES_INITIAL_MAX};
    pthread_mutex_init(&provider->lock, NULL);
    pthread_mutex_init(&provider->receipts_turn, NULL);
}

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

/* Lowers the limit on addresses to `limit` if that is lower, and gives the limit. */
static size_t limit_addresses(struct provider *provider, size_t limit) {
    pthread_mutex_lock(&provider->lock);
    if (limit < provider->addresses_max) provider->addresses_max = limit;
    limit = provider->addresses_max;
    pthread_mutex_unlock(&provider->lock);
    return limit;
}

static bool cut_short(struct fetch *fetch, size_t cap, struct error *err) {
    learn_cap(fetch->provider, cap);
    fetch->result = PACE_REFUSED;
    return failure(err, ERROR_FAULT, "the node cuts its replies short at %zu logs", cap);
}

static struct part part_for(struct arena *arena, struct log_query query) {
    struct buffer params = {.arena = arena};
    buffer_printf(&params, "[{\"fromBlock\":\"0x%" PRIx64 "\",\"toBlock\":\"0x%" PRIx64 "\"",
                  query.from, query.to);
    json_open(&params, "address", '[');
    for (size_t i = 0; i < query.filter.address_count; i++)
        json_put_hex(&params, NULL, BYTES_OF(query.filter.addresses[i].bytes));
    buffer_puts(&params, "],\"topics\":[[");
    for (size_t i = 0; i < query.filter.topic_count; i++)
        json_put_hex(&params, NULL, BYTES_OF(query.filter.topics[i].bytes));
    buffer_puts(&params, "]]}]");
    return (struct part){query, .call = {.method = "eth_getLogs", .params = buffer_text(&params)}};
}

static void batch_add(struct fetch *fetch, struct batch *batch, struct rpc_call *call) {
    *ARENA_PUSH(fetch->arena, batch->calls, batch->count) = call;
}

static bool batch_send(struct fetch *fetch, struct batch batch, struct error *err) {
    size_t before = rpc_received_bytes(fetch->rpc);
    rpc_limit_replies(fetch->rpc, fetch->bytes_max);
    bool answered = rpc_batch(fetch->rpc, fetch->arena, batch.calls, batch.count, err);
    rpc_limit_replies(fetch->rpc, 0);
    size_t received = rpc_received_bytes(fetch->rpc) - before;
    if (received > fetch->reply.bytes) fetch->reply.bytes = received;
    for (size_t i = 0; i < batch.count; i++) {
        enum rpc_status status = batch.calls[i]->status;
        fetch->unanswered |= status == RPC_NO_ANSWER;
        if (status == RPC_TOO_MUCH && fetch->bytes_max > 0 && received >= fetch->bytes_max) {
            fetch->result = PACE_TOO_LARGE;
            return rpc_succeeded(batch.calls[i], err);
        }
    }
    return answered;
}

/* Providers word their limits in too many ways to know them all, so an error of no known kind
 * counts as one too. */
static bool is_refusal(const struct rpc_call *call) {
    return call->status == RPC_TOO_MUCH || call->status == RPC_INVALID ||
           call->status == RPC_UNKNOWN;
}

static bool part_read(struct fetch *fetch, struct part *part, struct error *err) {
    if (is_refusal(&part->call)) fetch->result = PACE_REFUSED;
    if (!rpc_succeeded(&part->call, err) ||
        !read_logs(fetch->arena, &part->logs.items, &part->logs.count, part->call.result, err))
        return false;
    part->raw_count = part->logs.count;
    logs_tidy(&part->logs, &part->query);
    return true;
}

/* The last header comes first: should a reorg fall between the calls, the stored hash is the old
 * one, and the next check finds it out. */
static bool ask(struct inquiry *inquiry, size_t addresses_max, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    const struct log_query *query = inquiry->query;
    inquiry->part_count = (query->filter.address_count + addresses_max - 1) / addresses_max;
    inquiry->parts = ARENA_NEW(fetch->arena, struct part, inquiry->part_count);
    inquiry->last_header = header_call(fetch->arena, query->to);
    inquiry->first_header = header_call(fetch->arena, query->from);
    struct batch batch = {0};
    batch_add(fetch, &batch, &inquiry->last_header);
    for (size_t i = 0; i < inquiry->part_count; i++) {
        struct log_query share = *query;
        size_t left = query->filter.address_count - i * addresses_max;
        share.filter.addresses += i * addresses_max;
        share.filter.address_count = left < addresses_max ? left : addresses_max;
        inquiry->parts[i] = part_for(fetch->arena, share);
        batch_add(fetch, &batch, &inquiry->parts[i].call);
    }
    if (query->from < query->to) batch_add(fetch, &batch, &inquiry->first_header);
    if (!batch_send(fetch, batch, err)) {
        /* A node that gives the header but not the logs is up, and refuses without saying so. */
        if (inquiry->last_header.status == RPC_OK && fetch->unanswered)
            fetch->result = PACE_REFUSED;
        return false;
    }
    if (query->from == query->to) inquiry->first_header = inquiry->last_header;
    return true;
}

static bool ask_within_address_limit(struct inquiry *inquiry, struct error *err) {
    for (size_t limit = SIZE_MAX;;) {
        if (!ask(inquiry, limit_addresses(inquiry->fetch->provider, limit), err)) return false;
        if (inquiry->part_count == 0) return true;
        const struct part *widest = &inquiry->parts[0];
        limit = widest->query.filter.address_count / 2;
        if (limit == 0 || !is_refusal(&widest->call) ||
            !strcasestr(widest->call.message, "addresses"))
            return true;
    }
}

static void add_doubt(struct inquiry *inquiry, struct doubt doubt) {
    for (size_t i = 0; i < inquiry->doubt_count; i++) {
        if (inquiry->doubts[i].block != doubt.block) continue;
        if (doubt.level > inquiry->doubts[i].level) inquiry->doubts[i].level = doubt.level;
        return;
    }
    *ARENA_PUSH(inquiry->fetch->arena, inquiry->doubts, inquiry->doubt_count) = doubt;
}

static void add_probes(struct inquiry *inquiry, const struct part *suspect) {
    struct arena *arena = inquiry->fetch->arena;
    struct log_probe probes[LOG_PROBES_MAX];
    size_t count = logs_plan_probes(probes, suspect->logs, &suspect->query);
    for (size_t i = 0; i < count; i++) {
        struct log_query query = {probes[i].from, probes[i].to, suspect->query.filter};
        struct probe probe = {part_for(arena, query), probes[i].expected, suspect->raw_count};
        *ARENA_PUSH(arena, inquiry->probes, inquiry->probe_count) = probe;
    }
    /* Most replies of a running relay hold one log, and receipts are too dear for all of them. */
    struct log_list logs = suspect->logs;
    enum doubt_level level = looks_like_cap(inquiry->fetch->provider, suspect->raw_count)
                                 ? DOUBT_INCOMPLETE
                                 : DOUBT_SLIGHT;
    if (suspect->raw_count > 1 && logs.count > 0 &&
        logs.items[0].block_number == logs.items[logs.count - 1].block_number)
        add_doubt(inquiry, (struct doubt){logs.items[0].block_number, level, suspect->raw_count});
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

static bool read_ends(struct inquiry *inquiry, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    /* Some providers answer a batch that has one call too large with a single error. */
    if (inquiry->last_header.status == RPC_TOO_MUCH) {
        struct batch batch = {0};
        inquiry->last_header = header_call(fetch->arena, inquiry->query->to);
        inquiry->first_header = header_call(fetch->arena, inquiry->query->from);
        batch_add(fetch, &batch, &inquiry->last_header);
        batch_add(fetch, &batch, &inquiry->first_header);
        if (!batch_send(fetch, batch, err)) return false;
    }
    fetch->reply.header_bytes = listed_bytes(&inquiry->last_header);
    if (inquiry->query->from < inquiry->query->to)
        fetch->reply.header_bytes += listed_bytes(&inquiry->first_header);
    return read_header(&inquiry->out->last, &inquiry->last_header, err) &&
           read_header(&inquiry->out->first, &inquiry->first_header, err);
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

static bool read_bloom(uint8_t out[BLOOM_BYTES], const struct rpc_call *header) {
    return hex_parse_exact(out, BLOOM_BYTES, json_text(header->result, "logsBloom"));
}

/* The blocks after the newest log are those that a lagging backend may have lacked. On a busy
 * chain their blooms would tell nothing. */
static void ask_for_tail(struct inquiry *inquiry, struct batch *batch) {
    struct fetch *fetch = inquiry->fetch;
    struct log_list logs = inquiry->out->logs;
    int64_t to = inquiry->query->to;
    int64_t known = logs.count ? logs.items[logs.count - 1].block_number : inquiry->query->from;
    uint8_t bloom[BLOOM_BYTES];
    if (!fetch->ends_at_head || !read_bloom(bloom, &inquiry->last_header) ||
        !bloom_is_sparse(bloom))
        return;
    inquiry->tail_headers = ARENA_NEW(fetch->arena, struct rpc_call, TAIL_BLOCKS_MAX);
    for (int64_t block = to - 1; block > known && block > to - TAIL_BLOCKS_MAX; block--) {
        struct rpc_call *call = &inquiry->tail_headers[inquiry->tail_count++];
        *call = header_call(fetch->arena, block);
        batch_add(fetch, batch, call);
    }
}

/* Sends the probes, and with them asks whether the newest log is on the header's fork. */
static bool ask_again(struct inquiry *inquiry, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    struct log_list logs = inquiry->out->logs;
    struct batch batch = {0};
    for (size_t i = 0; i < inquiry->probe_count; i++)
        batch_add(fetch, &batch, &inquiry->probes[i].part.call);
    int64_t newest = logs.count ? logs.items[logs.count - 1].block_number : inquiry->query->to;
    bool checks_fork =
        fetch->may_reorg && inquiry->query->from < newest && newest < inquiry->query->to;
    struct rpc_call newest_call = header_call(fetch->arena, newest);
    if (checks_fork) batch_add(fetch, &batch, &newest_call);
    ask_for_tail(inquiry, &batch);
    if (batch.count > 0 && !batch_send(fetch, batch, err)) return false;

    for (size_t i = 0; i < inquiry->probe_count; i++) {
        struct probe *probe = &inquiry->probes[i];
        if (!part_read(fetch, &probe->part, err)) return false;
        if (probe->part.logs.count > probe->expected)
            return cut_short(fetch, probe->suspect_count, err);
    }
    struct header header;
    return !checks_fork ||
           (read_header(&header, &newest_call, err) && check_fork(logs, &header, err));
}

static bool doubt_if_promised(struct inquiry *inquiry, const struct rpc_call *call,
                              struct error *err) {
    struct header header;
    uint8_t bloom[BLOOM_BYTES];
    if (!read_header(&header, call, err)) return false;
    if (logs_of_block(inquiry->out->logs, header.number).count == 0 && read_bloom(bloom, call) &&
        bloom_promises(bloom, &inquiry->query->filter))
        add_doubt(inquiry, (struct doubt){.block = header.number});
    return true;
}

/* A proxy may give the headers' calls to one backend and the logs' to another that lags. */
static bool weigh_blooms(struct inquiry *inquiry, struct error *err) {
    for (size_t i = 0; i < inquiry->tail_count; i++)
        if (!doubt_if_promised(inquiry, &inquiry->tail_headers[i], err)) return false;
    return doubt_if_promised(inquiry, &inquiry->first_header, err) &&
           doubt_if_promised(inquiry, &inquiry->last_header, err);
}

static bool settle(struct inquiry *inquiry, const struct doubt *doubt, struct error *err) {
    struct fetch *fetch = inquiry->fetch;
    struct log_list *logs = &inquiry->out->logs, settled;
    bool unsupported;
    pthread_mutex_lock(&fetch->provider->receipts_turn);
    bool ok = receipts_fetch_logs(fetch->rpc, fetch->arena, &settled, &unsupported,
                                  &inquiry->query->filter, doubt->block, err);
    pthread_mutex_unlock(&fetch->provider->receipts_turn);
    if (!ok) return unsupported && doubt->level == DOUBT_SLIGHT;
    for (size_t i = 0; i < settled.count; i++)
        if (logs_is_doubtful(settled, i))
            return failure(err, ERROR_FAULT,
                           "the node's receipts of block %" PRId64 " hold a removed log, or two "
                           "logs with one index; use another endpoint",
                           doubt->block);
    struct log_list doubted = logs_of_block(*logs, doubt->block);
    if (doubt->level == DOUBT_INCOMPLETE && settled.count < doubted.count)
        return failure(err, ERROR_FAULT,
                       "the node's receipts of block %" PRId64 " lack logs that it gave before",
                       doubt->block);
    if (doubt->level != DOUBT_WRONG && settled.count <= doubted.count) return true;
    if (doubt->suspect_count > 0 && settled.count > doubted.count)
        learn_cap(fetch->provider, doubt->suspect_count);
    for (size_t i = 0; i < doubted.count; i++) doubted.items[i].topic_count = 0; /* Tidied away. */
    logs_append(fetch->arena, logs, settled);
    logs_tidy(logs, inquiry->query);
    return true;
}

bool fetch_logs(struct fetch *fetch, struct fetched *out, const struct log_query *query,
                struct error *err) {
    struct inquiry inquiry = {.fetch = fetch, .query = query, .out = out};
    *out = (struct fetched){0};
    if (!ask_within_address_limit(&inquiry, err)) return false;
    for (size_t i = 0; i < inquiry.part_count; i++)
        if (!weigh_part(&inquiry, &inquiry.parts[i], err)) return false;
    if (inquiry.part_count > 1) logs_tidy(&out->logs, query);
    if (!read_ends(&inquiry, err) || !ask_again(&inquiry, err) ||
        (fetch->ends_at_head && !weigh_blooms(&inquiry, err)))
        return false;
    for (size_t i = 0; i < inquiry.doubt_count; i++)
        if (!settle(&inquiry, &inquiry.doubts[i], err)) return false;
    return check_fork(out->logs, &out->first, err) && check_fork(out->logs, &out->last, err);
}
