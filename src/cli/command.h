/* The commands. Each returns false with the error whose kind is the exit status. */
#pragma once

#include "deployment/setup.h"
#include "monitor/result.h"

enum option_id {
    OPTION_JSON,
    OPTION_ENV_FILE,
    OPTION_FROM_BLOCK,
    OPTION_LAST_RUN,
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
    int64_t from_block;                     /* -1 if not given. */
};

typedef bool command_function(const struct invocation *invocation, struct error *err);

command_function command_keeper_once;
command_function command_keeper_run;
command_function command_relay_once;
command_function command_relay_run;
command_function command_accept;
command_function command_status;
command_function command_export;
command_function command_resolve_halt;
command_function command_resolve_post;
command_function command_move;
command_function command_backup;
command_function command_init;
