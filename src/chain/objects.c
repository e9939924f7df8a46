#include "chain/objects.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { CONFIRMATIONS_MAX = 1000000, NULL_ROUNDS_MAX = 10000 };

/* So that sums and products of block numbers, times and gas cannot overflow. */
static const int64_t NUMBER_MAX = INT64_C(1) << 48;

static bool malformed(const struct rpc_call *call, struct error *err) {
    return failure(err, ERROR_FAULT, "the node's answer to %s is malformed", call->method);
}

/* Some nodes write a plain JSON number where a quantity belongs. */
static bool parse_number(int64_t *out, const cJSON *value) {
    if (!value || !cJSON_IsNumber(value))
        return hex_parse_quantity(out, cJSON_GetStringValue(value)) && *out <= NUMBER_MAX;
    if (!(value->valuedouble >= 0 && value->valuedouble <= (double)NUMBER_MAX)) return false;
    *out = (int64_t)value->valuedouble;
    return (double)*out == value->valuedouble;
}

static bool is_absent(const cJSON *value) {
    return !value || cJSON_IsNull(value);
}

static bool parse_optional_wei(wei *out, const cJSON *object, const char *key) {
    const cJSON *value = json_member(object, key);
    *out = 0;
    return is_absent(value) || wei_parse_quantity(out, cJSON_GetStringValue(value));
}

bool read_quantity(int64_t *out, const struct rpc_call *call, struct error *err) {
    return rpc_succeeded(call, err) && (parse_number(out, call->result) || malformed(call, err));
}

bool read_wei(wei *out, const struct rpc_call *call, struct error *err) {
    return rpc_succeeded(call, err) &&
           (wei_parse_quantity(out, cJSON_GetStringValue(call->result)) || malformed(call, err));
}

bool read_bytes(struct arena *arena, struct bytes *out, const struct rpc_call *call,
                struct error *err) {
    if (!rpc_succeeded(call, err)) return false;
    *out = call->output;
    return !call->result || hex_parse(arena, out, cJSON_GetStringValue(call->result)) ||
           malformed(call, err);
}

/* A subscription's heads lack l1BlockNumber. Arbitrum's node knows its own headers by their
 * difficulty and extra data, and keeps three 64-bit numbers in their mixHash. */
static int64_t l1_number_of(const cJSON *block) {
    enum { L1_NUMBER_AT = 8, VERSION_AT = 16, NUMBER_BYTES = 8, VERSION_MAX = 1 << 16 };
    int64_t number, difficulty;
    struct hash mix, send_root;
    if (parse_number(&number, json_member(block, "l1BlockNumber"))) return number;
    if (!parse_number(&difficulty, json_member(block, "difficulty")) || difficulty != 1 ||
        !hash_parse(&send_root, json_text(block, "extraData")) ||
        !hash_parse(&mix, json_text(block, "mixHash")))
        return 0;
    wei l1_number = wei_from_big_endian((struct bytes){mix.bytes + L1_NUMBER_AT, NUMBER_BYTES});
    wei version = wei_from_big_endian((struct bytes){mix.bytes + VERSION_AT, NUMBER_BYTES});
    return version > 0 && version < VERSION_MAX && l1_number <= NUMBER_MAX ? (int64_t)l1_number : 0;
}

bool header_parse(struct header *out, const cJSON *block) {
    *out = (struct header){.has_base_fee = !is_absent(json_member(block, "baseFeePerGas")),
                           .l1_number = l1_number_of(block)};
    if (parse_number(&out->gas_used, json_member(block, "gasUsed")) &&
        parse_number(&out->gas_limit, json_member(block, "gasLimit")))
        out->is_empty = out->gas_used == 0;
    else
        out->gas_used = out->gas_limit = 0;
    static const uint8_t BLANK[BLOOM_BYTES];
    out->has_bloom = hex_parse_exact(out->bloom, BLOOM_BYTES, json_text(block, "logsBloom")) &&
                     (out->is_empty || memcmp(out->bloom, BLANK, BLOOM_BYTES) != 0);
    return parse_number(&out->number, json_member(block, "number")) &&
           parse_number(&out->timestamp, json_member(block, "timestamp")) &&
           hash_parse(&out->hash, json_text(block, "hash")) &&
           hash_parse(&out->parent, json_text(block, "parentHash")) &&
           parse_optional_wei(&out->base_fee, block, "baseFeePerGas");
}

int64_t header_pending_time(const struct rpc_call *call, const struct header *head) {
    struct hash parent;
    int64_t time;
    bool follows = hash_parse(&parent, json_text(call->result, "parentHash")) &&
                   hash_equal(&parent, &head->hash);
    return follows && parse_number(&time, json_member(call->result, "timestamp")) ? time : 0;
}

bool read_header(struct header *out, const struct rpc_call *call, struct error *err) {
    if (!rpc_succeeded(call, err)) return false;
    if (cJSON_IsNull(call->result))
        return failure(err, ERROR_FAULT, "the node lacks the block of %s %s; it may be behind",
                       call->method, call->params);
    return header_parse(out, call->result) || malformed(call, err);
}

static bool parse_topics(struct evm_log *log, const cJSON *topics) {
    if (!topics || !cJSON_IsArray(topics)) return false;
    for (const cJSON *topic = topics->child; topic; topic = topic->next)
        if (log->topic_count == LOG_TOPICS_MAX ||
            !hash_parse(&log->topics[log->topic_count++], topic->valuestring))
            return false;
    return true;
}

enum log_field {
    FIELD_ADDRESS,
    FIELD_TOPICS,
    FIELD_DATA,
    FIELD_BLOCK_HASH,
    FIELD_BLOCK_NUMBER,
    FIELD_BLOCK_TIMESTAMP,
    FIELD_TX_HASH,
    FIELD_TX_INDEX,
    FIELD_LOG_INDEX,
    FIELD_REMOVED,
    FIELD_COUNT,
};

/* One walk over the members, since a backfill reads millions of logs. The search for each name
 * starts after the last one found, where most nodes put it. */
static void find_log_fields(const cJSON *fields[FIELD_COUNT], const cJSON *object) {
    static const char *const NAMES[FIELD_COUNT] = {
        "address",         "topics",           "data",
        "blockHash",       "blockNumber",      "blockTimestamp",
        "transactionHash", "transactionIndex", "logIndex",
        "removed"};
    size_t field = 0;
    for (const cJSON *member = object->child; member; member = member->next) {
        for (size_t tries = 0; tries < FIELD_COUNT; tries++) {
            size_t tried = field;
            field = (field + 1) % FIELD_COUNT;
            if (strcmp(member->string, NAMES[tried]) != 0) continue;
            fields[tried] = member;
            break;
        }
    }
}

/* What the contract logged, without the log's place in the chain. */
static bool parse_log_content(struct arena *arena, struct evm_log *log,
                              const cJSON *fields[FIELD_COUNT], const cJSON *object) {
    if (!cJSON_IsObject(object)) return false;
    find_log_fields(fields, object);
    *log = (struct evm_log){.removed = cJSON_IsTrue(fields[FIELD_REMOVED])};
    return hex_parse_exact(log->address.bytes, ADDRESS_BYTES,
                           cJSON_GetStringValue(fields[FIELD_ADDRESS])) &&
           parse_topics(log, fields[FIELD_TOPICS]) &&
           hex_parse(arena, &log->data, cJSON_GetStringValue(fields[FIELD_DATA]));
}

void read_call_logs(struct arena *arena, struct receipt *out, const cJSON *call) {
    const cJSON *logs = json_member(call, "logs"), *log;
    out->logs = ARENA_NEW(arena, struct evm_log, (size_t)cJSON_GetArraySize(logs));
    out->log_count = 0;
    cJSON_ArrayForEach(log, logs) {
        const cJSON *fields[FIELD_COUNT] = {0};
        out->log_count += parse_log_content(arena, &out->logs[out->log_count], fields, log);
    }
}

bool log_parse(struct arena *arena, struct evm_log *log, const cJSON *object) {
    const cJSON *fields[FIELD_COUNT] = {0};
    return parse_log_content(arena, log, fields, object) &&
           hash_parse(&log->block_hash, cJSON_GetStringValue(fields[FIELD_BLOCK_HASH])) &&
           hash_parse(&log->tx_hash, cJSON_GetStringValue(fields[FIELD_TX_HASH])) &&
           parse_number(&log->block_number, fields[FIELD_BLOCK_NUMBER]) &&
           parse_number(&log->tx_index, fields[FIELD_TX_INDEX]) &&
           parse_number(&log->log_index, fields[FIELD_LOG_INDEX]) &&
           (is_absent(fields[FIELD_BLOCK_TIMESTAMP]) ||
            parse_number(&log->block_timestamp, fields[FIELD_BLOCK_TIMESTAMP]));
}

bool read_logs(struct arena *arena, struct evm_log **out, size_t *count, const cJSON *logs,
               struct error *err) {
    *count = 0;
    if (!cJSON_IsArray(logs)) return failure(err, ERROR_FAULT, "the node's logs are not a list");
    *out = arena_alloc(arena, (size_t)cJSON_GetArraySize(logs) * sizeof **out);
    for (const cJSON *log = logs->child; log; log = log->next, ++*count)
        if (!log_parse(arena, &(*out)[*count], log))
            return failure(err, ERROR_FAULT, "the node gave a malformed log");
    return true;
}

/* Scroll has only l1Fee, and Mantle's includes its tokenRatio. The OP stack's Jovian, whose
 * receipts have daFootprintGasScalar, rescaled the operator fee; Mantle has only ever had the new
 * scale. */
static bool parse_extra_fee(struct receipt *receipt, const cJSON *object) {
    enum { ISTHMUS_DIVISOR = 1000000, JOVIAN_FACTOR = 100 };
    wei l1_fee, scalar, constant;
    if (!parse_optional_wei(&l1_fee, object, "l1Fee") ||
        !parse_optional_wei(&scalar, object, "operatorFeeScalar") ||
        !parse_optional_wei(&constant, object, "operatorFeeConstant"))
        return false;
    wei scaled = wei_times(scalar, receipt->gas_used);
    bool is_jovian = !is_absent(json_member(object, "daFootprintGasScalar")) ||
                     !is_absent(json_member(object, "tokenRatio"));
    scaled = is_jovian ? wei_times(scaled, JOVIAN_FACTOR) : scaled / ISTHMUS_DIVISOR;
    receipt->extra_fee = wei_min(l1_fee + scaled + constant, WEI_MAX);
    return true;
}

bool read_receipt(struct arena *arena, struct receipt **out, const struct rpc_call *call,
                  struct error *err) {
    *out = NULL;
    if (!rpc_succeeded(call, err)) return false;
    const cJSON *object = call->result;
    if (cJSON_IsNull(object)) return true;
    if (!cJSON_IsObject(object)) return malformed(call, err);
    /* A preconfirmation has no block hash, or one of zeros. */
    if (is_absent(json_member(object, "blockHash"))) return true;
    struct receipt *receipt = ARENA_NEW(arena, struct receipt, 1);
    if (!hash_parse(&receipt->block_hash, json_text(object, "blockHash")))
        return malformed(call, err);
    if (hash_is_zero(&receipt->block_hash)) return true;

    int64_t status;
    if (!hash_parse(&receipt->tx_hash, json_text(object, "transactionHash")) ||
        !parse_number(&receipt->block_number, json_member(object, "blockNumber")) ||
        !parse_number(&status, json_member(object, "status")) ||
        !parse_number(&receipt->gas_used, json_member(object, "gasUsed")) ||
        !parse_optional_wei(&receipt->gas_price, object, "effectiveGasPrice") ||
        !parse_extra_fee(receipt, object))
        return malformed(call, err);
    receipt->succeeded = status == 1;
    read_call_logs(arena, receipt, object);
    *out = receipt;
    return true;
}

static struct rpc_call block_call(struct arena *arena, const char *tag) {
    return (struct rpc_call){.method = "eth_getBlockByNumber",
                             .params = arena_printf(arena, "[\"%s\",false]", tag)};
}

static void end_filter(struct buffer *params, const struct log_filter *filter, bool any_address) {
    if (!any_address) {
        json_open(params, "address", '[');
        for (size_t i = 0; i < filter->address_count; i++)
            json_put_hex(params, NULL, BYTES_OF(filter->addresses[i].bytes));
        json_close(params, ']');
    }
    buffer_puts(params, ",\"topics\":[[");
    for (size_t i = 0; i < filter->topic_count; i++)
        json_put_hex(params, NULL, BYTES_OF(filter->topics[i].bytes));
    buffer_puts(params, "]]}]");
}

const char *logs_params(struct arena *arena, int64_t from, int64_t to, const struct hash *block,
                        const struct log_filter *filter, bool any_address) {
    struct buffer params = {.arena = arena};
    json_open(&params, NULL, '[');
    json_open(&params, NULL, '{');
    if (block) {
        json_put_hex(&params, "blockHash", BYTES_OF(block->bytes));
    } else {
        json_put_text(&params, "fromBlock", wei_quantity(arena, from));
        json_put_text(&params, "toBlock", wei_quantity(arena, to));
    }
    end_filter(&params, filter, any_address);
    return buffer_text(&params);
}

const char *logs_subscription_params(struct arena *arena, const struct log_filter *filter) {
    struct buffer params = {.arena = arena};
    buffer_puts(&params, "[\"logs\",{");
    end_filter(&params, filter, false);
    return buffer_text(&params);
}

struct rpc_call header_call(struct arena *arena, int64_t number) {
    return block_call(arena, wei_quantity(arena, number));
}

bool header_fetch(struct rpc *rpc, struct header *out, const char *tag, struct error *err) {
    struct arena arena = {0};
    struct rpc_call call = block_call(&arena, tag);
    bool ok = rpc_one(rpc, &arena, &call, err) && read_header(out, &call, err);
    arena_free(&arena);
    return ok;
}

bool header_is_null_round(const struct rpc_call *call) {
    return call->status != RPC_OK && call->message && strcasestr(call->message, "null round");
}

bool header_fetch_at(struct rpc *rpc, struct header *out, int64_t number, struct error *err) {
    struct arena arena = {0};
    bool ok = false;
    for (int64_t height = number; height >= 0 && height >= number - NULL_ROUNDS_MAX; height--) {
        arena_reset(&arena);
        struct rpc_call call = header_call(&arena, height);
        ok = rpc_one(rpc, &arena, &call, err) && read_header(out, &call, err);
        if (!header_is_null_round(&call) || rpc_is_stopping(rpc)) break;
    }
    arena_free(&arena);
    return ok;
}

bool header_check_fork(const struct header *known, const struct rpc_call *call, struct error *err) {
    struct header found;
    return read_header(&found, call, err) &&
           (found.number != known->number || hash_equal(&found.hash, &known->hash) ||
            failure(err, ERROR_FAULT,
                    "the node's replies about block %" PRId64 " are of different forks",
                    known->number));
}

bool header_fetch_below(struct rpc *rpc, struct header *out, int64_t number,
                        const struct header *later, struct error *err) {
    struct arena arena = {0};
    struct rpc_call own = header_call(&arena, number), witness = header_call(&arena, later->number);
    bool ok = rpc_batch(rpc, &arena, (struct rpc_call *[]){&witness, &own}, 2, err) &&
              header_check_fork(later, &witness, err) && read_header(out, &own, err);
    arena_free(&arena);
    return ok;
}

bool finality_read(struct finality *out, struct settings *settings, struct error *err) {
    static const char *const TAGS[] = {"finalized", "safe"};
    *out = (struct finality){0};
    const char *text;
    if (!settings_require(settings, &text, "FINALITY", err)) return false;
    for (size_t i = 0; i < COUNT_OF(TAGS); i++)
        if (strcasecmp(text, TAGS[i]) == 0) out->tag = TAGS[i];
    return out->tag ||
           settings_integer(settings, &out->confirmations, "FINALITY", 0, CONFIRMATIONS_MAX, err) ||
           failure(err, ERROR_USAGE,
                   "FINALITY must be finalized, safe or a number of confirmations up to %d",
                   CONFIRMATIONS_MAX);
}

/* "Unknown block" is the specification's answer to a tag that the chain does not have. */
static bool lacks_tag(const struct rpc_call *call) {
    return call->status == RPC_UNSUPPORTED || call->status == RPC_INVALID ||
           cJSON_IsNull(call->result) ||
           (call->status == RPC_LAGGING && strcasestr(call->message, "unknown block"));
}

static bool fetch_tagged(struct rpc *rpc, struct header *out, const char *tag, struct error *err) {
    struct arena arena = {0};
    struct rpc_call call = block_call(&arena, tag);
    bool ok = rpc_one(rpc, &arena, &call, err) && read_header(out, &call, err);
    if (!ok && lacks_tag(&call))
        error_set(err, ERROR_USAGE, "%s has no %s block; set FINALITY to a number of confirmations",
                  rpc_endpoint_name(rpc), tag);
    arena_free(&arena);
    return ok;
}

bool finality_fetch(struct rpc *rpc, struct header *out, const struct finality *finality,
                    struct error *err) {
    if (finality->tag) return fetch_tagged(rpc, out, finality->tag, err);
    if (!header_fetch(rpc, out, "latest", err)) return false;
    struct header latest = *out;
    const char *endpoint = rpc_endpoint_name(rpc);
    int64_t number = MAX(latest.number - finality->confirmations, 0);
    if (number == latest.number) return true;
    /* Another endpoint may be on a fork where that height has fewer confirmations. */
    return header_fetch_at(rpc, out, number, err) &&
           (rpc_endpoint_name(rpc) == endpoint ||
            header_fetch_below(rpc, out, out->number, &latest, err));
}
