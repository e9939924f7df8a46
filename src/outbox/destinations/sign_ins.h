/* Rations sign-ins, which Bluesky limits far more tightly than posts. No token is stored, so each
 * process signs in anew, and only the count passes from one to the next. No I/O.
 *
 * Each sign-in spends a share of the day, and the account may be spent some hours ahead. So a few
 * go at once, and after them one for each share. A refusal spends much more. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Few enough to be of no use in finding a password. */
enum { CREDENTIALS_DIGITS = 4 };

struct sign_ins {
    int64_t per_day_max;     /* 0 where the service needs none. */
    const char *credentials; /* A digest of those that are set. */
    bool is_signed_in;
    bool is_refused;  /* These credentials were, the last time that the service judged them. */
    int64_t spent_ms; /* By the wall clock. */
};

enum sign_in_outcome { SIGN_IN_PASSED, SIGN_IN_REFUSED, SIGN_IN_FAILED };

/* Takes up the stored count, unless it was run up by credentials that have since been changed. */
void sign_ins_restore(struct sign_ins *sign_ins, int64_t spent_ms, const char *refused_credentials,
                      int64_t now_ms);
/* What to store beside spent_ms: the refused credentials' digest, or "". */
const char *sign_ins_refused_credentials(const struct sign_ins *sign_ins);
/* No post can go out before this time. */
int64_t sign_ins_next_ms(const struct sign_ins *sign_ins);
void sign_ins_count(struct sign_ins *sign_ins, enum sign_in_outcome outcome, int64_t now_ms);
