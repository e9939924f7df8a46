/* The Solidity ABI: declarations from signatures or JSON, and values to and from bytes.
 *
 * Decoding is strict: it takes the one encoding that Solidity writes for a value and nothing else.
 * Dirty padding, gaps, shared or backward offsets and trailing bytes all fail. So data of another
 * layout is noticed, and since no byte is read twice, the size of the data bounds the work.
 * Only in a log may the padding after bytes or a string be missing, dirty or longer. */
#pragma once

#include "base/json.h"
#include "evm/types.h"

enum {
    ABI_DEPTH_MAX = 32, /* Tuples and arrays within each other. */
    ABI_FIELDS_MAX = 1024,
    ABI_ITEMS_MAX = 4096,
    ABI_TYPE_TEXT_BYTES_MAX = 16 << 10,
    ABI_HEAD_BYTES_MAX = 1 << 20, /* Of one tuple or fixed array. */
    ABI_JSON_VALUES_MAX = 1000000,
    ABI_MEMORY_BYTES_MAX = 64 << 20, /* A usual declaration takes 1 KiB. */
};

/* A `function` value is a bytes24, and a fixed-point number is its scaled integer. */
enum abi_kind {
    ABI_UINT,
    ABI_INT,
    ABI_ADDRESS,
    ABI_BOOL,
    ABI_FIXED_BYTES,
    ABI_BYTES,
    ABI_STRING,
    ABI_ARRAY,
    ABI_FIXED_ARRAY,
    ABI_TUPLE,
};

struct abi_field {
    const char *name; /* "" if it has none, or repeats an earlier field's. */
    const struct abi_type *type;
    bool indexed;
};

struct abi_type {
    enum abi_kind kind;
    const char *canonical; /* Such as "(uint256,bytes)[]". */
    size_t size; /* Bits of an integer, bytes of bytesN, length of a fixed array, or field count. */
    const struct abi_type *element;
    const struct abi_field *fields;
    bool dynamic;
    size_t head_bytes; /* What it takes of its parent's head: one word if it is dynamic. */
    size_t depth;
};

enum abi_item_kind { ABI_FUNCTION, ABI_EVENT, ABI_ERROR };
enum abi_mutability { ABI_NONPAYABLE, ABI_PAYABLE, ABI_VIEW, ABI_PURE };

struct abi_item {
    enum abi_item_kind kind;
    const char *name;
    const char *canonical;          /* Such as "transfer(address,uint256)". */
    struct hash hash;               /* An event's topic; its first four bytes are a selector. */
    const struct abi_type *inputs;  /* A tuple. */
    const struct abi_type *outputs; /* A tuple, empty unless a function returns something. */
    enum abi_mutability mutability;
    bool anonymous;
};

struct abi {
    struct abi_item *items; /* Grown with ARENA_PUSH. */
    size_t count;
    struct abi_field *structs; /* Those that signatures have declared so far. */
    size_t struct_count;
    size_t memory_bytes;
};

struct abi_value {
    const struct abi_type *type;
    /* Integers, addresses, bools and bytesN: their 32-byte word. Bytes and strings: the content. */
    struct bytes bytes;
    const struct abi_value *items; /* Arrays and tuples. */
    size_t count;
};

/* Adds a function, event or error, written as cast and viem write them. A `struct` line serves
 * later lines; a constructor, fallback or receive adds nothing. */
MUST_USE bool abi_add_signature(struct arena *arena, struct abi *abi, const char *signature,
                                struct error *err);
/* Adds all of a JSON ABI, or of a Foundry or Hardhat artifact. */
MUST_USE bool abi_add_json(struct arena *arena, struct abi *abi, const cJSON *json,
                           struct error *err);
/* The same from a file's text. Of an artifact it parses only the ABI, and it keeps no tree. */
MUST_USE bool abi_add_json_text(struct arena *arena, struct abi *abi, const char *text,
                                struct error *err);
/* The whole declaration with its names, which abi_add_signature reads back. */
char *abi_signature_text(struct arena *arena, const struct abi_item *item);

/* Whether a signature reads this word after a type as a keyword, and not as the field's name. */
bool abi_is_field_keyword(const char *name);
size_t abi_topic_count(const struct abi_item *event);

/* Appends the encoding of a tuple or other value. Each word must fit its type. */
void abi_encode(struct buffer *out, const struct abi_value *value);
struct bytes abi_encode_call(struct arena *arena, const struct abi_item *function,
                             const struct abi_value *arguments);

/* Values borrow from the data or the log. */
MUST_USE bool abi_decode(struct arena *arena, struct abi_value *out, const struct abi_type *tuple,
                         struct bytes data, struct error *err);
/* One value for each input, in order. An indexed string, bytes, array or tuple is its bytes32
 * hash. Fails on a log with the event's topic but another layout. */
MUST_USE bool abi_decode_log(struct arena *arena, struct abi_value *out,
                             const struct abi_item *event, const struct evm_log *log,
                             struct error *err);

struct abi_revert {
    const char *name;   /* The custom error's name, "Error" or "Panic"; NULL if unknown. */
    const char *reason; /* The string of Error(string), else NULL. */
    const char *text;   /* Always set and printable, such as "TooLittle(3, 4)". */
};

struct abi_revert abi_decode_revert(struct arena *arena, const struct abi *abi, struct bytes data);

/* Integers as decimal strings, addresses with checksum, bytes in hex; a tuple is an object whose
 * unnamed fields go by their index. */
void abi_put_json(struct buffer *out, const char *key, const struct abi_value *value);
