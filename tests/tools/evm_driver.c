/* Gives the tests src/evm and the signers: one JSON request a line in, one JSON answer out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "evm/abi.h"
#include "signer/signer.h"

static struct bytes bytes_member(struct arena *arena, const cJSON *object, const char *key) {
    struct bytes bytes;
    INVARIANT(hex_parse(arena, &bytes, json_text(object, key)));
    return bytes;
}

static wei number_member(const cJSON *object, const char *key) {
    wei number;
    INVARIANT(wei_parse(&number, json_text(object, key), UNIT_WEI));
    return number;
}

static bool put_call(struct buffer *out, const struct abi_item *function, struct bytes data,
                     struct error *err) {
    struct abi_value arguments;
    if (!abi_decode(out->arena, &arguments, function->inputs, data, err)) return false;
    abi_put_json(out, "value", &arguments);
    json_put_hex(out, "calldata", abi_encode_call(out->arena, function, &arguments));
    return true;
}

static bool put_log(struct buffer *out, const struct abi_item *event, const cJSON *topics,
                    struct bytes data, struct error *err) {
    struct evm_log log = {.data = data};
    const cJSON *topic;
    cJSON_ArrayForEach(topic, topics) {
        INVARIANT(hash_parse(&log.topics[log.topic_count++], topic->valuestring));
    }
    struct abi_value arguments;
    if (!abi_decode_log(out->arena, &arguments, event, &log, err)) return false;
    abi_put_json(out, "value", &arguments);
    return true;
}

/* Decodes `data` as the ABI's last item. */
static bool decode(struct buffer *out, const cJSON *request, struct error *err) {
    struct arena *arena = out->arena;
    struct abi abi = {0};
    if (!abi_add_json(arena, &abi, request, err)) return false;
    const struct abi_item *item = &abi.items[abi.count - 1];
    struct bytes data = bytes_member(arena, request, "data");
    json_put_text(out, "signature", abi_signature_text(arena, item));
    if (item->kind == ABI_FUNCTION) return put_call(out, item, data, err);
    if (item->kind == ABI_EVENT)
        return put_log(out, item, json_member(request, "topics"), data, err);
    json_put_text(out, "text", abi_decode_revert(arena, &abi, data).text);
    return true;
}

static bool sign(struct buffer *out, struct signer *signer, const cJSON *request,
                 struct error *err) {
    struct tx tx = {
        .legacy = json_member(request, "gasPrice"),
        .chain_id = (int64_t)number_member(request, "chainId"),
        .nonce = (int64_t)number_member(request, "nonce"),
        .gas = (int64_t)number_member(request, "gas"),
        .call.data = bytes_member(out->arena, request, "data"),
    };
    tx.fees.cap = number_member(request, tx.legacy ? "gasPrice" : "maxFeePerGas");
    if (!tx.legacy) tx.fees.tip = number_member(request, "maxPriorityFeePerGas");
    struct bytes raw;
    if (!address_parse(&tx.call.to, json_text(request, "to"), err) ||
        !signer_sign(signer, out->arena, &raw, &tx, 1, err))
        return false;
    json_put_text(out, "from", address_text(out->arena, signer_address(signer)));
    json_put_hex(out, "raw", raw);
    return true;
}

int main(void) {
    static struct arena lasting, scratch;
    struct signer *signer;
    struct error err;
    if (!signer_open(&signer, settings_create(&lasting), &err)) {
        fprintf(stderr, "%s\n", err.message);
        return (int)err.kind;
    }
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0; arena_reset(&scratch)) {
        const cJSON *request = json_parse(&scratch, line, strlen(line));
        struct buffer out = {.arena = &scratch};
        json_open(&out, NULL, '{');
        if (!(signer ? sign(&out, signer, request, &err) : decode(&out, request, &err)))
            json_put_text(&out, "error", err.message);
        json_close(&out, '}');
        puts(buffer_text(&out));
    }
    free(line);
    signer_close(signer);
    return 0;
}
