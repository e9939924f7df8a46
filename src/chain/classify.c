#include "chain/classify.h"

#include <string.h>

#include "base/secret.h"
#include "base/text.h"

enum { MESSAGE_BYTES_MAX = 400, SCRUBBED_BYTES_MAX = 8 << 10 };

enum method_kind {
    FOR_SEND = 1,
    FOR_EVM = 2, /* eth_call and its kin. */
    FOR_LOGS = 4,
    FOR_OTHER = 8,
    FOR_READS = FOR_EVM | FOR_LOGS | FOR_OTHER,
    FOR_ALL = FOR_SEND | FOR_READS,
};

struct rule {
    enum method_kind methods;
    enum rpc_status status;
    const char *texts; /* Separated by bars. Any may occur in the message, in any letter case. */
};

/* The first rule that fits decides. Texts come before codes, which collide between clients. */
static const struct rule RULES[] = {
    /* A contract's reason may hold any of the words below. */
    {FOR_EVM, RPC_REVERT, "revert"},

    {FOR_ALL, RPC_QUOTA,
     "daily request count|daily request limit|monthly capacity|monthly quota|quota exceeded|"
     "out of credits|payment required"},
    {FOR_ALL, RPC_THROTTLED,
     "rate limit|ratelimit|rate-limit|rate exceeded|too many requests|request limit reached|"
     "per second capacity|credits limited to|code: 1015"},
    {FOR_ALL, RPC_NO_ANSWER,
     "unauthorized|api key|invalid project id|must be authenticated|"
     "sequencer temporarily not available|any of the forwarding targets"},

    {FOR_SEND, RPC_UNKNOWN, "unknown transaction"},
    {FOR_SEND, RPC_KNOWN,
     "already known|alreadyknown|known transaction|already imported|existing txn with same hash|"
     "already in mempool|already in the mempool|already exists|already have transaction|"
     "already in the txpool"},
    {FOR_SEND, RPC_NONCE_LOW,
     "nonce too low|nonce is too low|oldnonce|nonce has already been used|already finalized|"
     "already mined"},
    {FOR_SEND, RPC_NONCE_HIGH,
     "nonce too high|nonce too far|noncegap|nonce is too distant|gapped-nonce"},
    {FOR_SEND, RPC_UNDERPRICED,
     "underpriced|could not replace existing|ownnoncealreadyused|replacementnotallowed|"
     "fee too low|feetoolow|gas price too low|gas price below|below minimum required|"
     "less than block base fee|had higher priority|replacement gas too low"},
    {FOR_SEND | FOR_EVM, RPC_NO_FUNDS,
     "insufficient funds|insufficientfunds|insufficient balance|upfront cost exceeds|overdraft|"
     "have enough funds"},
    {FOR_SEND, RPC_POOL_FULL,
     "pool is full|pool full|queue full|account limit exceeded|spammer|"
     "in-flight transaction limit|tries to replace pending"},
    {FOR_SEND, RPC_REFUSED,
     "exceeds the configured cap|fee cap exceeded|intrinsic gas|intrinsicgas|floor data gas|"
     "gas limit|gaslimitexceeded|invalid sender|chain id|chainid|recover sender|"
     "failedtoresolvesender|invalid nonce|transaction requires at least|requires gas floor"},

    {FOR_READS, RPC_UNSUPPORTED,
     "finalized block not found|safe block not found|finalized header not found|"
     "safe header not found|is not a supported|malformed blocknumber|pruned history"},
    {FOR_LOGS, RPC_UNSUPPORTED, "due to pruning"},
    {FOR_ALL, RPC_LAGGING,
     "header not found|header for hash not found|not currently canonical|block not found|"
     "blockoutofrange|resource not found|unknown block|world state unavailable|"
     "could not find block|could not be found|missing trie node|cannot query unfinalized|"
     "after last accepted block|no state available|greater than latest|beyond current head|"
     "indexing is in progress|sync is still in progress|is not executed|due to pruning|"
     "historical state|greater than current height|invalid block tag|blockhash cannot be found"},

    {FOR_READS, RPC_TOO_MUCH,
     "response too large|response is too big|response size|exceeded max limit"},
    {FOR_LOGS, RPC_TOO_MUCH,
     "block range|blocks range|range limit|range is too|ranges over|is limited to|"
     "returned more than|exceeds limit of|exceeds max results|blocks distance|max range|"
     "limit the query|too many blocks|too many logs|number of requested blocks|max addresses|"
     "timed out|timeout|no backend is currently healthy"},
    {FOR_EVM, RPC_TIMED_OUT, "execution aborted|due to enabled timeout|timeout expired"},
    {FOR_ALL, RPC_NO_ANSWER,
     "timed out|timeout|no backend is currently healthy|service unavailable|bad gateway"},

    {FOR_EVM, RPC_EXECUTION_FAILED,
     "out of gas|outofgas|gas required exceeds|evm error|vm execution error|vm exception|"
     "invalid opcode|invalid jump|bad instruction|stack underflow|stack limit|intrinsic gas|"
     "less than block base fee|return data out of bounds|gas uint64 overflow|max call depth|"
     "write protection|stack overflow|value out of range"},
    {FOR_ALL, RPC_UNSUPPORTED,
     "method not found|does not exist|not supported|unsupported|not whitelisted|not implemented|"
     "method not allowed"},
    {FOR_ALL, RPC_INVALID,
     "invalid param|invalid argument|cannot unmarshal|invalid type|invalid syntax"},
};

static const struct {
    int code;
    enum method_kind methods;
    enum rpc_status status;
} CODES[] = {
    {429, FOR_ALL, RPC_THROTTLED},      {-32007, FOR_READS, RPC_THROTTLED},
    {-32005, FOR_LOGS, RPC_TOO_MUCH},   {-32005, FOR_EVM | FOR_OTHER, RPC_THROTTLED},
    {-32601, FOR_ALL, RPC_UNSUPPORTED}, {-32602, FOR_ALL, RPC_INVALID},
    {-32600, FOR_ALL, RPC_INVALID},     {1, FOR_SEND, RPC_NONCE_LOW},
    {2, FOR_SEND, RPC_NONCE_HIGH},      {802, FOR_SEND, RPC_UNDERPRICED},
    {806, FOR_SEND, RPC_UNDERPRICED},   {809, FOR_SEND, RPC_NO_FUNDS},
    {1000, FOR_SEND, RPC_KNOWN},
};

enum { CODE_REVERT = 3 };

static enum method_kind kind_of(const char *method) {
    if (strcmp(method, "eth_sendRawTransaction") == 0) return FOR_SEND;
    if (strcmp(method, "eth_getLogs") == 0) return FOR_LOGS;
    bool runs_code = strcmp(method, "eth_call") == 0 || strcmp(method, "eth_estimateGas") == 0 ||
                     strcmp(method, "eth_simulateV1") == 0;
    return runs_code ? FOR_EVM : FOR_OTHER;
}

static enum rpc_status status_of(enum method_kind kind, const char *message, int code) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        if (RULES[i].methods & kind && text_mentions(message, RULES[i].texts))
            return RULES[i].status;
    for (size_t i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i].methods & kind && CODES[i].code == code) return CODES[i].status;
    return RPC_UNKNOWN;
}

/* Bare hex, or hex after the words that Nethermind before 2025 and some providers put before it. */
static bool parse_revert(struct arena *arena, struct bytes *out, const char *text) {
    static const char *const PREFIXES[] = {"", "Reverted ", "err: "};
    for (size_t i = 0; text && i < COUNT_OF(PREFIXES); i++) {
        if (!text_starts_with(text, PREFIXES[i])) continue;
        const char *hex = text + strlen(PREFIXES[i]);
        if (hex_parse(arena, out, arena_copy(arena, hex, strcspn(hex, " ")))) return true;
    }
    *out = (struct bytes){0};
    return false;
}

/* Only named fields count: the first hex string in the object may be a transaction's hash. */
static const char *revert_field(const cJSON *data) {
    if (!cJSON_IsObject(data)) return cJSON_GetStringValue(data);
    const char *text = json_text(data, "data");                              /* Hardhat */
    if (!text) text = json_text(data, "result");                             /* Ganache 7 */
    if (!text) text = json_text(json_member(data, "originalError"), "data"); /* Wrapping proxies */
    return text;
}

/* Outside text as a call's message: short, printable and free of secrets. */
static const char *classify_message(struct arena *arena, const char *text) {
    /* Scrubbed before it is cut, so that the cut cannot leave half a secret. */
    char *whole = text_printable(arena, arena_copy(arena, text, strnlen(text, SCRUBBED_BYTES_MAX)));
    secret_scrub(whole);
    return text_printable(arena, text_trim(arena, whole, strnlen(whole, MESSAGE_BYTES_MAX)));
}

void classify_error(struct arena *arena, struct rpc_call *call, const cJSON *error) {
    const cJSON *code = json_member(error, "code"), *data = json_member(error, "data");
    int number = cJSON_IsNumber(code) ? code->valueint : 0;
    const char *text = cJSON_IsString(error) ? error->valuestring : json_text(error, "message");
    if (!text) text = arena_printf(arena, "error %d", number);
    enum method_kind kind = kind_of(call->method);

    bool has_bytes = kind == FOR_EVM && parse_revert(arena, &call->revert, revert_field(data));
    const char *detail = cJSON_IsString(data) ? data->valuestring : json_text(data, "message");
    if (detail && !has_bytes && !strstr(text, detail))
        text = arena_printf(arena, "%s: %s", text, detail);
    call->message = classify_message(arena, text);
    call->status = status_of(kind, call->message, number);
    /* EthereumJS gives a revert's code to every failure of the EVM. */
    bool has_code = number == CODE_REVERT && call->status != RPC_EXECUTION_FAILED;
    if (kind == FOR_EVM && (call->revert.size || has_code)) call->status = RPC_REVERT;
    /* Older Nethermind's revert without bytes: "VM execution error." and "Reverted 0x". */
    if (has_bytes && detail && strcasestr(detail, "revert")) call->status = RPC_REVERT;
    /* All that Besu says of a block that a reorg has replaced, as EIP-1898 proposes. */
    if (strcasecmp(text, "Invalid input") == 0 && strstr(call->params, "requireCanonical"))
        call->status = RPC_LAGGING;
}

bool classify_is_pruned_state(const struct rpc_call *call) {
    static const char TEXTS[] =
        "missing trie node|historical state|state unavailable|no state available|"
        "state not available|state is not available|prun|archive|blockoutofrange";
    bool has_run = call->status == RPC_REVERT || call->status == RPC_EXECUTION_FAILED;
    if (!call->message || has_run || !text_mentions(call->method, "eth_call|eth_getcode"))
        return false;
    if (text_mentions(call->message, TEXTS)) return true;
    return strcmp(call->message, "Internal error") == 0; /* Besu says no more. */
}

bool classify_is_tip_floor(wei *stated, const struct rpc_call *send) {
    static const char *const BEFORE_AMOUNT[] = {"minimum needed ", "required priority fee "};
    if (send->status != RPC_UNDERPRICED) return false;
    struct arena arena = {0};
    *stated = 0;
    for (size_t i = 0; i < COUNT_OF(BEFORE_AMOUNT); i++) {
        const char *found = strcasestr(send->message, BEFORE_AMOUNT[i]);
        if (!found) continue;
        found += strlen(BEFORE_AMOUNT[i]);
        if (!wei_parse(stated, arena_copy(&arena, found, strspn(found, "0123456789")), UNIT_WEI))
            *stated = 0;
    }
    arena_free(&arena);
    return !text_mentions(send->message,
                          "replac|ownnonce|base fee|basefee|maxfeepergas|higher priority");
}
