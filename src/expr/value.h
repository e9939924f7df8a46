/* The values of expressions, and their types, which are known when a profile loads. */
#pragma once

#include "base/document.h"
#include "evm/abi.h"
#include "expr/number.h"

enum value_kind {
    VALUE_ANY, /* Only in types: it fits everything, like the element of an empty list. */
    VALUE_NUMBER,
    VALUE_BOOL,
    VALUE_ADDRESS,
    VALUE_BYTES,
    VALUE_TEXT,
    VALUE_LIST,
    VALUE_RECORD,
};

struct type_field {
    const char *name;
    const struct type *type;
};

struct type {
    enum value_kind kind;
    const struct type *element;
    const struct type_field *fields;
    size_t count;
    const char
        *canonical; /* Its type in the ABI, where that is known and the kind does not tell. */
};

extern const struct type TYPE_OF_BYTES, TYPE_OF_BYTES32;

struct value {
    enum value_kind kind;
    bool foreign; /* Text that a contract chose. */
    union {
        struct number number;
        bool truth;
        struct address address;
        struct bytes bytes; /* Also text. */
        struct {
            const struct value *items; /* Lists and records. */
            size_t count;
        };
    };
};

enum value_kind value_kind_of_abi(const struct abi_type *abi);
/* For a list or record, the type that any of them fits. */
const struct type *type_of_kind(enum value_kind kind);
const struct type *type_list_of(struct arena *arena, const struct type *element);
const struct type *type_record_of(struct arena *arena, const struct type_field *fields,
                                  size_t count);
/* An event's indexed string, list or tuple is only the bytes of its hash. */
const struct type *type_of_abi(struct arena *arena, const struct abi_type *abi);
/* What a node looks like: 0x and 40 digits is an address, and so on. */
const struct type *type_of_document(struct arena *arena, const struct document *node);
bool type_fits(const struct type *type, const struct type *wanted);
/* Such as "an address". */
const char *type_name(struct arena *arena, const struct type *type);

struct value value_of_number(struct number number);
struct value value_of_bool(bool truth);
struct value value_of_address(const struct address *address);
struct value value_of_bytes(struct bytes bytes);
struct value value_of_text(struct bytes text, bool foreign);
struct value value_of_abi(struct arena *arena, const struct abi_value *abi);
bool value_equal(const struct value *a, const struct value *b);

/* A list as it is; anything else as a list of one. */
struct value value_as_list(const struct value *value);

/* Reads the node as that type. */
MUST_USE bool value_read(struct arena *arena, struct value *out, const struct document *node,
                         const struct type *type, struct error *err);
/* The value's type fits the ABI's; fails if its size or range does not. */
MUST_USE bool value_to_abi(struct arena *arena, struct abi_value *out, const struct value *value,
                           const struct abi_type *abi, struct error *err);
