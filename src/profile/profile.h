/* A profile bound to a deployment. Both are immutable once loaded, so threads may share them. */
#pragma once

#include "evm/abi.h"
#include "profile/cron.h"
#include "profile/manifest.h"

#define OVERDUE_NEVER INT64_C(-1)

/* A span of time or of blocks. At most one of the two is not 0. */
struct interval {
    int64_t seconds;
    int64_t blocks;
};

/* As people write it: 30s, 15m, 1h, 7d, 2w or 100 blocks. */
MUST_USE bool interval_parse(struct interval *out, const char *text);

struct action {
    const char *name;
    bool enabled; /* After ACTIONS. */
    bool paid;
    bool paid_in_token;
    bool carries_value;
    bool asks_apis;
    bool over_list;          /* It has for_each. */
    bool has_condition;      /* It has `when`. */
    bool keys_may_change;    /* The same work may come back under another key. */
    struct interval every;   /* Zeroed for none. */
    const struct cron *cron; /* NULL for none. */
    int64_t check_every_s;   /* 0 to look at it in every block. */
    int64_t overdue_s;       /* 0 if it leaves that to OVERDUE_S. */
    int64_t gas;             /* 0 if the keeper is to find the limit. */
    wei fee_max;             /* 0 for none. */
    const char *call_digest; /* Of what is called, whatever the action's name. */
    const struct action_rules *rules;
};

/* It has `every` or `cron`. */
bool action_has_interval(const struct action *action);

enum { PER_BLOCK_MAX = 1000 };

struct profile {
    const char *name;
    const struct document *document;
    const struct manifest *manifest;
    struct address core;          /* Known without a node. */
    const char *digest;           /* Of what an acceptance binds. */
    const char *childless_digest; /* The same without the actions over children, or NULL. */
    struct text_list param_names;
    struct text_list setting_names; /* Those of the params, and of the APIs' secrets. */
    const struct action *actions;
    size_t action_count;
    size_t per_block; /* The most calls that are open at once. */
    const struct profile_rules *rules;
};

/* NULL if there is none of that name. */
const struct action *profile_action(const struct profile *profile, const char *name);

/* Fails again, as the usage error that the profile does not fit its deployment. */
MUST_USE bool profile_mismatch(const struct profile *profile, struct error *err);

/* A contract of the profile that has an address. */
struct module {
    const char *name;
    struct address address;
};

/* What the modules were at some block; deployment/identity.h finds that out. */
struct identity {
    const char *revision; /* As text; "" if the profile has none. */
    const struct module *modules;
    size_t module_count;
};
