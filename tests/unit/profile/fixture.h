/* Profiles from text, and a block whose view calls a test answers. */
#pragma once

#include "deployment/identity.h"
#include "testing.h"

#define JOB_ADDRESS "0xb64231a7a23efe2531C46B2d35A54BaC7Fed58Cc"
#define JOB_MANIFEST "{\"chainId\": 1, \"job\": \"" JOB_ADDRESS "\"}"

/* NULL on failure, with test_error set. `env` is the text of a .env file. */
const struct profile *fixture_load(const char *profile, const char *manifest, const char *env);
/* At block 100, for a profile whose contracts need no node. */
struct scope *fixture_scope(const struct profile *profile);
/* Answers a call to JOB_ADDRESS with hex, or with a revert for NULL. */
void fixture_answer(struct scope *scope, const char *calldata, const char *result);
void fixture_fill(const struct rpc_call *question, const char *result);
/* The hex of a selector, or of none for "", and these words. */
const char *fixture_data(const char *signature, size_t count, const int64_t *words);
#define DATA(signature, ...)                                                                       \
    fixture_data(signature, sizeof((int64_t[]){0, __VA_ARGS__}) / sizeof(int64_t) - 1,             \
                 (int64_t[]){0, __VA_ARGS__} + 1)
