/* The commands, and the results that several of them print. Each command returns false with the
 * error whose kind is the exit status. */
#pragma once

#include "deployment/setup.h"
#include "monitor/status.h"
#include "relay/rows.h"

enum option_id {
    OPTION_JSON,
    OPTION_ENV_FILE,
    OPTION_FROM_BLOCK,
    OPTION_LAST_RUN,
    OPTION_AT,
    OPTION_BLOCK,
    OPTION_STEP,
    OPTION_ADDRESS,
    OPTION_RPC_URL,
    OPTION_PROFILE,
    OPTION_CONTRACT,
    OPTION_DIR,
    OPTION_COUNT,
};

struct invocation {
    struct arena *arena; /* Lasts as long as the process. */
    struct settings *settings;
    struct setup *setup; /* Its profile is loaded only if the command's entry in main.c asks. */
    struct printer *out; /* Flushed when the command ends. */
    struct text_list arguments;             /* The words after the command's own. */
    const char *options[OPTION_COUNT];      /* NULL if not given; "" for a flag that is. */
    struct text_list repeats[OPTION_COUNT]; /* Every value that each was given. */
    bool is_service;                        /* `run` rather than `once`. */
    int64_t from_block;                     /* -1 if not given. */
};

struct preview_options;

typedef bool command_function(const struct invocation *invocation, struct error *err);

command_function command_keeper;
command_function command_relay;
command_function command_accept;
command_function command_status;
command_function command_jobs;
command_function command_why;
command_function command_replay;
command_function command_export;
command_function command_resolve_halt;
command_function command_resolve_post;
command_function command_move;
command_function command_backup;
command_function command_alert_test;
command_function command_init;

/* Network, deployment, profile, resolved addresses, revision, acceptance and store. A service's log
 * gets one line. */
void print_identity(struct printer *out, const struct setup *setup, const struct identity *identity,
                    int64_t block, bool accepted);
/* The calls a day that the keeper will make. If they cannot be counted, it only warns. */
void print_bill(struct printer *out, const struct preview_options *options,
                struct settings *settings);
void print_store(struct printer *out, const struct setup *setup);
void print_rewound(struct printer *out, const struct rewound *rewound);
/* Its key, block and event, and then `more`. */
struct fields post_fields(struct printer *out, const struct post *post, struct fields more);

/* A reader of stdout that has gone away stops no service, and is reported here. */
MUST_USE bool output_check(struct error *err);
/* A block's number as it was typed. */
MUST_USE bool block_parse(int64_t *out, const char *text);
