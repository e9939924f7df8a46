/* The tree of a compiled expression, and the functions that build it. Each of them checks the types
 * of its operands, so a tree that exists can be evaluated. parse.h builds trees from text. */
#pragma once

#include "expr/api.h"
#include "expr/operation.h"

enum {
    EXPR_BYTES_MAX = 16384,
    EXPR_DEPTH_MAX = 64, /* Both count what the names in it stand for. */
    EXPR_NODES_MAX = 4096,
    LOCALS_MAX = 64,
};

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_INPUT,
    EXPR_GLOBAL, /* A name for its operand, which is evaluated once for a block... */
    EXPR_LOCAL,  /* ...or once for a job or log. */
    EXPR_LIST,   /* Or a record. */
    EXPR_FIELD,
    EXPR_CALL, /* Its operands are those of enum call_operand. */
    EXPR_BALANCE,
    EXPR_API,    /* One result of an API. Its operand is the list of arguments. */
    EXPR_ENCODE, /* The calldata of its function, less `index` bytes at the start. */
    EXPR_APPLY,
    EXPR_AND,
    EXPR_OR,
    EXPR_IF,
    EXPR_DEFAULT,
    EXPR_TEMPLATE, /* Its operands are printed one after the other. */
};

enum call_operand { CALL_ADDRESS, CALL_ARGUMENTS, CALL_SENDER /* Optional. */ };

enum input {
    INPUT_ITEM,
    INPUT_RESULT,
    INPUT_ARGUMENTS,
    INPUT_CHILD,
    INPUT_LOG,         /* The one that an action serves. */
    INPUT_GIVEN_COUNT, /* Those above are handed in; the rest come from the block or log. */
    INPUT_WALLET,
    INPUT_BLOCK_NUMBER, /* As contracts read it. */
    INPUT_BLOCK_HEIGHT,
    INPUT_BLOCK_TIMESTAMP,
    INPUT_TX_HASH,
    INPUT_LOG_ADDRESS,
    INPUT_LOG_INDEX,
};

struct expr {
    enum expr_kind kind;
    const struct type *type;
    const struct expr **operands;
    size_t count;
    size_t index; /* A slot, a field or an enum input. */
    const struct operation *operation;
    const struct contract *contract;
    const struct abi_item *function;
    const struct api *api;

    struct value value;
    const char *param;             /* The constant is this param. */
    const struct document *source; /* The constant can be read again, as another type. */
    const char *flaw;              /* Why it cannot be used as it is. Without a source: absent. */

    const char *alias; /* The name of a function's only result, usable as a field. */
    const char *text;  /* As written. */
    size_t depth;
    size_t node_count;
    bool needs_node;
    bool needs_wallet;
    bool needs_api;
};

struct expr_list {
    const struct expr **items;
    size_t count;
};

struct contract {
    const char *name;
    struct abi abi;
    const struct expr *address; /* An EXPR_GLOBAL; NULL for a child or a bare ABI. */
};

struct name {
    const char *name;
    const struct expr *expr;
    const struct name *outer;
};

/* What an expression may refer to. Copy it to open an inner scope. */
struct context {
    struct arena *arena;
    const struct document *manifest;
    const struct contract *contracts;
    size_t contract_count;
    const struct name *names;
    const struct contract *child; /* The kind of child whose address is INPUT_CHILD. */
    size_t local_count;
    bool has_wallet;
    const struct api *apis;
    size_t api_count;
    bool may_ask_apis;
    const struct document *place; /* Where errors point. */
    bool *lacks_key;              /* Set when an error is a key that the manifest lacks. */
    struct error *err;
};

/* All of these give NULL after setting the context's error, and pass on a NULL operand. */

void context_bind(struct context *context, const char *name, const struct expr *expr);
struct text_list context_contract_names(const struct context *context);
const struct contract *context_contract(const struct context *context, const char *name);
const struct api *context_api(const struct context *context, const char *name);
#define expr_error(context, ...)                                                                   \
    (document_error((context)->place, (context)->err, __VA_ARGS__), NULL)

struct expr *expr_make(struct context *context, struct expr shape,
                       const struct expr *const *operands, size_t count);
struct expr *expr_constant(struct context *context, struct value value);
struct expr *expr_of_document(struct context *context, const struct document *node);
/* An entry of the manifest as a constant, which has a flaw if it is absent. */
const struct expr *expr_entry(struct context *context, const struct document *map, const char *key);
const struct expr *expr_input(struct context *context, enum input input, const struct type *type);
const struct expr *expr_convert(struct context *context, const struct expr *expr,
                                const struct type *wanted);
const struct expr *expr_list(struct context *context, const struct expr *const *items,
                             size_t count);
const struct expr *expr_field(struct context *context, const struct expr *record, const char *name);
const struct expr *expr_field_at(struct context *context, const struct expr *record, size_t index);
const struct expr *expr_index(struct context *context, const struct expr *list,
                              const struct expr *index);
const struct expr *expr_apply(struct context *context, const struct operation *operation,
                              const struct expr *const *operands, size_t count);
const struct expr *expr_logic(struct context *context, enum expr_kind kind, const struct expr *a,
                              const struct expr *b);
const struct expr *expr_if(struct context *context, const struct expr *const operands[3]);
const struct expr *expr_default(struct context *context, const struct expr *expr,
                                const struct expr *fallback);
const struct expr *expr_balance(struct context *context, const struct expr *address);
const struct expr *expr_api(struct context *context, const struct api *api,
                            const struct expr *const *arguments, size_t count);
/* Picks among overloads by the arguments. */
const struct expr *expr_call(struct context *context, const struct contract *contract,
                             const struct expr *address, const char *function,
                             struct expr_list arguments);
