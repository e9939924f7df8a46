#include "evm/types.h"

#include <nettle/sha3.h>
#include <string.h>

enum { KECCAK_RATE_BYTES = 136 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Keccak's lanes are read as bytes");

/* Nettle's own SHA-3 pads differently from the Keccak that Ethereum kept. */
struct hash keccak256(struct bytes data) {
    struct sha3_state state = {0};
    uint8_t *sponge = (uint8_t *)state.a;
    size_t filled = 0;
    for (size_t i = 0; i < data.size; i++) {
        sponge[filled++] ^= data.data[i];
        if (filled < KECCAK_RATE_BYTES) continue;
        sha3_permute(&state);
        filled = 0;
    }
    sponge[filled] ^= 0x01;
    sponge[KECCAK_RATE_BYTES - 1] ^= 0x80;
    sha3_permute(&state);
    struct hash hash;
    memcpy(hash.bytes, sponge, sizeof hash.bytes);
    return hash;
}

bool hash_equal(const struct hash *a, const struct hash *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool hash_is_zero(const struct hash *hash) {
    return hash_equal(hash, &(struct hash){0});
}

char *hash_text(struct arena *arena, const struct hash *hash) {
    return hex_text(arena, BYTES_OF(hash->bytes));
}

bool hash_parse(struct hash *out, const char *text) {
    return hex_parse_exact(out->bytes, sizeof out->bytes, text);
}

bool address_equal(const struct address *a, const struct address *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_is_zero(const struct address *address) {
    return address_equal(address, &(struct address){0});
}

enum { ADDRESS_DIGITS = 2 * ADDRESS_BYTES };

/* EIP-55: raises each letter of the lower-case digits whose nibble in their hash is 8 or more. */
static void apply_checksum(char digits[ADDRESS_DIGITS]) {
    struct hash hash = keccak256((struct bytes){(const uint8_t *)digits, ADDRESS_DIGITS});
    for (size_t i = 0; i < ADDRESS_DIGITS; i++) {
        int raise = (digits[i] >= 'a') & (hash.bytes[i / 2] >> (i % 2 ? 3 : 7));
        digits[i] = (char)(digits[i] - raise * ('a' - 'A'));
    }
}

/* The checksum is most of what a log costs to print, and logs name the same addresses again. */
void address_append(struct buffer *out, const struct address *address) {
    static _Thread_local struct recent {
        struct address address;
        char digits[ADDRESS_DIGITS];
    } by_last_byte[UINT8_MAX + 1];
    struct recent *recent = &by_last_byte[address->bytes[ADDRESS_BYTES - 1]];
    hex_append(out, BYTES_OF(address->bytes));
    char *digits = out->data + out->size - ADDRESS_DIGITS;
    if (recent->digits[0] && address_equal(&recent->address, address)) {
        memcpy(digits, recent->digits, ADDRESS_DIGITS);
        return;
    }
    apply_checksum(digits);
    recent->address = *address;
    memcpy(recent->digits, digits, ADDRESS_DIGITS);
}

char *address_text(struct arena *arena, const struct address *address) {
    struct buffer out = {.arena = arena};
    address_append(&out, address);
    return buffer_text(&out);
}

/* The text is not quoted: a key pasted in the wrong place must not reach a log. */
bool address_parse(struct address *out, const char *text, struct error *err) {
    if (!hex_parse_exact(out->bytes, sizeof out->bytes, text))
        return failure(err, ERROR_USAGE, "expected an address: 0x and 40 hex digits");
    const char *given = text + 2;
    if (!strpbrk(given, "abcdef") || !strpbrk(given, "ABCDEF")) return true;
    char digits[ADDRESS_DIGITS];
    for (size_t i = 0; i < ADDRESS_DIGITS; i++) digits[i] = (char)(given[i] | ('a' - 'A'));
    apply_checksum(digits);
    if (memcmp(digits, given, ADDRESS_DIGITS) == 0) return true;
    return failure(err, ERROR_USAGE, "the address %s fails its checksum; look for a typing mistake",
                   text);
}
