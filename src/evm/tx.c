#include "evm/tx.h"

#include <string.h>

enum {
    RLP_STRING = 0x80,
    RLP_LIST = 0xC0,
    RLP_SHORT_BYTES_MAX = 55,
    TX_TYPE_EIP1559 = 2,
    EIP155_V_OFFSET = 35,
};

struct big_endian {
    uint8_t bytes[sizeof(wei)];
};

static struct bytes without_leading_zeros(struct bytes number) {
    while (number.size && number.data[0] == 0)
        number = (struct bytes){number.data + 1, number.size - 1};
    return number;
}

static struct bytes shortest_bytes(struct big_endian *room, wei number) {
    INVARIANT(number >= 0);
    wei_to_big_endian(room->bytes, sizeof room->bytes, number);
    return without_leading_zeros(BYTES_OF(room->bytes));
}

static void rlp_put(struct buffer *out, size_t tag, struct bytes payload) {
    if (payload.size > RLP_SHORT_BYTES_MAX) {
        struct big_endian room;
        struct bytes length = shortest_bytes(&room, payload.size);
        buffer_char(out, (char)(tag + RLP_SHORT_BYTES_MAX + length.size));
        buffer_append(out, length.data, length.size);
    } else if (tag == RLP_LIST || payload.size != 1 || payload.data[0] >= RLP_STRING) {
        buffer_char(out, (char)(tag + payload.size));
    }
    buffer_append(out, payload.data, payload.size);
}

static void rlp_put_number(struct buffer *out, wei number) {
    struct big_endian room;
    rlp_put(out, RLP_STRING, shortest_bytes(&room, number));
}

static void put_fields(struct buffer *out, const struct tx *tx) {
    if (!tx->legacy) rlp_put_number(out, tx->chain_id);
    rlp_put_number(out, tx->nonce);
    if (!tx->legacy) rlp_put_number(out, tx->fees.tip);
    rlp_put_number(out, tx->fees.cap);
    rlp_put_number(out, tx->gas);
    rlp_put(out, RLP_STRING, BYTES_OF(tx->call.to.bytes));
    rlp_put_number(out, tx->call.value);
    rlp_put(out, RLP_STRING, tx->call.data);
    if (!tx->legacy) rlp_put(out, RLP_LIST, (struct bytes){0}); /* The access list. */
}

static void put_signature(struct buffer *out, wei v, const struct tx_signature *signature) {
    rlp_put_number(out, v);
    rlp_put(out, RLP_STRING, without_leading_zeros(BYTES_OF(signature->r)));
    rlp_put(out, RLP_STRING, without_leading_zeros(BYTES_OF(signature->s)));
}

static struct bytes envelope(const struct tx *tx, const struct buffer *fields) {
    struct buffer out = {.arena = fields->arena};
    if (!tx->legacy) buffer_char(&out, TX_TYPE_EIP1559);
    rlp_put(&out, RLP_LIST, bytes_of_buffer(fields));
    return bytes_of_buffer(&out);
}

struct bytes tx_encode_unsigned(struct arena *arena, const struct tx *tx) {
    struct buffer fields = {.arena = arena};
    put_fields(&fields, tx);
    if (tx->legacy) put_signature(&fields, tx->chain_id, &(struct tx_signature){0});
    return envelope(tx, &fields);
}

struct bytes tx_encode_signed(struct arena *arena, const struct tx *tx,
                              const struct tx_signature *signature) {
    struct buffer fields = {.arena = arena};
    put_fields(&fields, tx);
    wei v_offset = tx->legacy ? 2 * (wei)tx->chain_id + EIP155_V_OFFSET : 0;
    put_signature(&fields, v_offset + signature->y_parity, signature);
    return envelope(tx, &fields);
}

static bool take_bytes(struct bytes *from, struct bytes *out, wei size) {
    if (size > from->size) return false;
    *out = (struct bytes){from->data, (size_t)size};
    *from = (struct bytes){from->data + out->size, from->size - out->size};
    return true;
}

/* Takes the payload of the next string or list. */
static bool rlp_take(struct bytes *from, struct bytes *payload) {
    if (!take_bytes(from, payload, 1)) return false;
    uint8_t first = payload->data[0];
    if (first < RLP_STRING) return true;
    int size = first - (first < RLP_LIST ? RLP_STRING : RLP_LIST);
    if (size <= RLP_SHORT_BYTES_MAX) return take_bytes(from, payload, size);
    struct bytes length;
    return take_bytes(from, &length, size - RLP_SHORT_BYTES_MAX) &&
           take_bytes(from, payload, wei_from_big_endian(length));
}

static bool rlp_take_word(struct bytes *from, uint8_t word[WORD_BYTES]) {
    struct bytes number;
    if (!rlp_take(from, &number) || number.size > WORD_BYTES) return false;
    memset(word, 0, WORD_BYTES);
    memcpy(word + WORD_BYTES - number.size, number.data, number.size);
    return true;
}

/* The fields are skipped, not read: encoding them again and comparing checks every byte. */
bool tx_read_signature(struct arena *arena, struct tx_signature *out, const struct tx *tx,
                       struct bytes raw) {
    struct bytes rest = raw, fields, skipped;
    struct buffer expected = {.arena = arena};
    put_fields(&expected, tx);
    uint8_t v[WORD_BYTES];
    if (!take_bytes(&rest, &skipped, !tx->legacy) || !rlp_take(&rest, &fields) ||
        !take_bytes(&fields, &skipped, expected.size) || !rlp_take_word(&fields, v) ||
        !rlp_take_word(&fields, out->r) || !rlp_take_word(&fields, out->s))
        return false;
    out->y_parity = (v[WORD_BYTES - 1] + (tx->legacy ? EIP155_V_OFFSET : 0)) & 1;
    return bytes_equal(raw, tx_encode_signed(arena, tx, out));
}

static int64_t calldata_tokens(struct bytes data) {
    int64_t tokens = 0;
    for (size_t i = 0; i < data.size; i++) tokens += data.data[i] ? 4 : 1;
    return tokens;
}

int64_t tx_intrinsic_gas(struct bytes data) {
    return TX_TRANSFER_GAS + 4 * calldata_tokens(data);
}

int64_t tx_floor_gas(struct bytes data) {
    return TX_TRANSFER_GAS + 10 * calldata_tokens(data);
}
