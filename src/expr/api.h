/* A typed function that an HTTP service answers with JSON: how its arguments become a request, and
 * how the reply becomes its results. No I/O. The arguments and the reply are both untrusted. */
#pragma once

#include "expr/value.h"
#include "net/fetcher.h"

struct api_pick {
    const char *pointer;
    int decimals; /* Its numbers are multiplied by 10^decimals and rounded down; -1 for neither. */
};

struct api {
    const struct abi_item *function;
    const char *path;             /* With {names} of arguments, as the texts of `body` have. */
    const struct document *body;  /* NULL for a GET. */
    const struct api_pick *picks; /* One for each result. */
    const char *binding;          /* All that an acceptance binds, which includes no secret. */
    const char *base_url;         /* A secret, as the headers in `terms` are. */
    const char *flaw;             /* Why it cannot be asked, such as a setting that is unset. */
    struct fetch_terms terms;
};

/* The size of the {name} that the text starts with, or 0. */
size_t api_placeholder_size(const char *text);
/* The argument that the {name} at the start of the text names; the count of arguments if none. */
size_t api_argument_index(const struct api *api, const char *text);

/* *body is NULL for a GET. */
MUST_USE bool api_request(struct arena *arena, const char **url, const char **body,
                          const struct api *api, const struct value *arguments, struct error *err);

/* As json_parse, but numbers become strings, and so stay exact. */
const cJSON *api_parse(struct arena *arena, struct bytes text);
/* One result, from a whole reply. */
MUST_USE bool api_result(struct arena *arena, struct value *out, const struct api *api,
                         size_t index, const cJSON *reply, struct error *err);
/* A value from JSON that holds just that, as abi_put_json writes it. */
MUST_USE bool api_read(struct arena *arena, struct value *out, const struct abi_type *type,
                       const cJSON *json, int decimals, struct error *err);
