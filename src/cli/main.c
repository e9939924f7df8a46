/* The command line: finds the command, reads its options and settings, gives the exit status. */
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/log.h"
#include "cli/command.h"
#include "deployment/inspect.h"

#define TAKES(option) (1U << (option))

static const struct {
    const char *name;
    const char *value; /* NULL for a flag. */
    const char *summary;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_JSON] = {"json", NULL, "Print results as one JSON object a line"},
    [OPTION_ENV_FILE] = {"env-file", "PATH",
                         "Read settings from here instead of ./.env; repeat to override"},
    [OPTION_FROM_BLOCK] = {"from-block", "N",
                           "Where a relay without a cursor starts, or a halted service goes on"},
    [OPTION_LAST_RUN] = {"last-run", "JOB=WHEN",
                         "accept: when something else last ran a timed job; repeatable"},
    [OPTION_AT] = {"at", "TIME", "why: around this time, such as 03:00 (UTC) or 2h (ago)"},
    [OPTION_BLOCK] = {"block", "N", "keeper once: a dry run at this past block"},
    [OPTION_STEP] = {"step", "N", "keeper replay: look at every Nth block only"},
    [OPTION_ADDRESS] = {"address", "0x...", "init: the contract; add others as ,name=0x..."},
    [OPTION_RPC_URL] = {"rpc-url", "URL", "init: a node of the contract's network"},
    [OPTION_PROFILE] = {"profile", "NAME",
                        "init: copy this built-in profile, bound to each FILE's ABI"},
    [OPTION_CONTRACT] = {"contract", "NAME", "init: the contract's name, or which one of a file's"},
    [OPTION_DIR] = {"dir", "PATH", "init: write into this folder"},
};

enum {
    INIT_OPTIONS = TAKES(OPTION_ADDRESS) | TAKES(OPTION_RPC_URL) | TAKES(OPTION_PROFILE) |
                   TAKES(OPTION_CONTRACT) | TAKES(OPTION_DIR)
};

static const unsigned COMMON_OPTIONS = TAKES(OPTION_JSON) | TAKES(OPTION_ENV_FILE);

enum trait {
    LOADS_PROFILE = 1,
    OPENS_KEY = 2,  /* For any other command, the wallet's key is wiped at once. */
    IS_SERVICE = 4, /* Its results go into its log, which has the time on each line. */
    INSPECTS = 8,   /* It loads the profile if it can, and only reads the store. */
};

static const struct command {
    const char *name;
    const char *arguments; /* As in the help: optional ones are in brackets. */
    unsigned options;
    unsigned traits;
    command_function *run;
    const char *summary;
} COMMANDS[] = {
    {"keeper once", "", TAKES(OPTION_BLOCK), LOADS_PROFILE | OPENS_KEY, command_keeper,
     "Resume an open transaction, or act once and await the receipt"},
    {"keeper run", "", 0, LOADS_PROFILE | OPENS_KEY | IS_SERVICE, command_keeper,
     "The same on every new block, until SIGTERM or SIGINT; SIGHUP reloads"},
    {"keeper replay", "A..B", TAKES(OPTION_STEP), LOADS_PROFILE | OPENS_KEY, command_replay,
     "Show what would have been due in those blocks, and at what cost"},
    {"relay once", "", TAKES(OPTION_FROM_BLOCK), LOADS_PROFILE, command_relay,
     "Scan up to the finalized block and deliver what is waiting"},
    {"relay run", "", TAKES(OPTION_FROM_BLOCK), LOADS_PROFILE | IS_SERVICE, command_relay,
     "The same, continuously"},
    {"accept", "", TAKES(OPTION_LAST_RUN), LOADS_PROFILE | OPENS_KEY, command_accept,
     "Test the profile against the deployment, and record what passed"},
    {"init", "[FILE] [FILE] [FILE]", INIT_OPTIONS, 0, command_init,
     "Write a profile, manifest and .env from an ABI, an artifact or a Foundry broadcast"},
    {"status", "", 0, INSPECTS, command_status,
     "Show what runs, the journal, cursors, halts and held posts"},
    {"jobs", "[ACTION]", 0, INSPECTS, command_jobs,
     "List each job with its state, reason, last run and next run"},
    {"why", "ACTION [JOB]", TAKES(OPTION_AT), INSPECTS, command_why,
     "Show how a job's state has changed, and why"},
    {"alert test", "", 0, LOADS_PROFILE, command_alert_test,
     "Send a test alert to each of ALERT_TO, and say what happened"},
    {"resolve halt", "ID", TAKES(OPTION_FROM_BLOCK), LOADS_PROFILE, command_resolve_halt,
     "End a halt, after checking the chain again"},
    {"resolve post", "DESTINATION KEY posted|retry|skip", 0, LOADS_PROFILE, command_resolve_post,
     "Answer for a held or parked post"},
    {"export", "transactions|jobs|posts|deliveries|history", 0, LOADS_PROFILE, command_export,
     "Print that table as CSV, or as JSON with --json"},
    {"backup", "PATH", 0, LOADS_PROFILE, command_backup,
     "Copy the SQLite store, also while services run"},
    {"move", "", 0, LOADS_PROFILE, command_move,
     "Move a stopped deployment's state from SQLite to DATABASE_URL"},
};

enum { OPTION_HELP = OPTION_COUNT, OPTION_VERSION };

struct command_line {
    struct invocation invocation;
    struct text_list words;
    bool help;
    bool version;
};

static bool parse_options(struct command_line *line, int count, char **words, struct error *err) {
    struct option table[OPTION_COUNT + 3] = {
        [OPTION_HELP] = {"help", no_argument, NULL, 'h'},
        [OPTION_VERSION] = {"version", no_argument, NULL, 'V'},
    };
    struct arena *arena = line->invocation.arena;
    struct text_list names = {0};
    for (int i = 0; i < OPTION_COUNT; i++) {
        table[i] = (struct option){OPTIONS[i].name, OPTIONS[i].value != NULL, NULL, i};
        text_list_add(arena, &names, arena_printf(arena, "--%s", OPTIONS[i].name));
    }
    for (int found; (found = getopt_long(count, words, ":hV", table, NULL)) != -1;) {
        const char *word = words[optind - 1];
        switch (found) {
        case 'h': line->help = true; break;
        case 'V': line->version = true; break;
        case ':': return failure(err, ERROR_USAGE, "%s needs a value", word);
        case '?':
            return failure(err, ERROR_USAGE, "unknown option %s%s", word,
                           text_suggest(arena, word, names));
        default:
            line->invocation.options[found] = optarg ? optarg : "";
            text_list_add(arena, &line->invocation.repeats[found], optarg);
        }
    }
    for (int i = optind; i < count; i++) text_list_add(arena, &line->words, words[i]);
    return true;
}

/* Whether the words that both have are the same. */
static bool agrees(struct text_list a, struct text_list b) {
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0) return false;
    return true;
}

static void print_help(struct arena *arena, struct text_list words) {
    puts("Usage: keepwatch COMMAND [OPTIONS]\n\n"
         "Sends an EVM protocol's maintenance calls (keeper) and announces its events (relay).\n\n"
         "Commands:");
    unsigned options = COMMON_OPTIONS;
    for (const struct command *command = COMMANDS; command < COMMANDS + COUNT_OF(COMMANDS);
         command++) {
        if (!agrees(words, text_split(arena, command->name))) continue;
        options |= command->options;
        printf("  %s%s%s\n      %s\n", command->name, *command->arguments ? " " : "",
               command->arguments, command->summary);
    }
    puts("\nOptions:");
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (!(options & TAKES(i))) continue;
        const char *value = OPTIONS[i].value ? OPTIONS[i].value : "";
        printf("  --%-18s %s\n", arena_printf(arena, "%s %s", OPTIONS[i].name, value),
               OPTIONS[i].summary);
    }
    puts(
        "  --help, --version\n\n"
        "Settings come from the environment, then from .env. RPC_URL and DEPLOYMENT are required.\n"
        "Nothing is signed or published unless DRY_RUN=false. `man keepwatch` has the rest.\n\n"
        "Exit status: 0 done, 1 a fault, 2 wrong usage or settings, 3 an operator must decide,\n"
        "4 another instance holds the lock.");
}

static bool check_usage(const struct invocation *invocation, const struct command *command,
                        struct error *err) {
    struct text_list expected = text_split(invocation->arena, command->arguments);
    size_t required = 0, given = invocation->arguments.count;
    while (required < expected.count && expected.items[required][0] != '[') required++;
    if (given < required || given > expected.count)
        return failure(err, ERROR_USAGE, "usage: keepwatch %s %s", command->name,
                       command->arguments);
    for (int i = 0; i < OPTION_COUNT; i++)
        if (invocation->options[i] && !((command->options | COMMON_OPTIONS) & TAKES(i)))
            return failure(err, ERROR_USAGE, "%s takes no --%s", command->name, OPTIONS[i].name);
    return true;
}

static bool find_command(struct command_line *line, const struct command **out, struct error *err) {
    struct arena *arena = line->invocation.arena;
    struct text_list words = line->words, all = {0}, begun = {0};
    if (words.count == 0) return failure(err, ERROR_USAGE, "no command; see keepwatch --help");
    for (*out = COMMANDS; *out < COMMANDS + COUNT_OF(COMMANDS); ++*out) {
        struct text_list name = text_split(arena, (*out)->name);
        text_list_add(arena, &all, (*out)->name);
        if (!agrees(words, name)) continue;
        text_list_add(arena, &begun, (*out)->name);
        if (words.count < name.count) continue;
        line->invocation.arguments =
            (struct text_list){words.items + name.count, words.count - name.count};
        return check_usage(&line->invocation, *out, err);
    }
    if (begun.count)
        return failure(err, ERROR_USAGE, "expected one of: %s", text_join(arena, begun, ", "));
    const char *typed = text_join(arena, words, " ");
    return failure(err, ERROR_USAGE, "unknown command \"%s\"%s", typed,
                   text_suggest(arena, typed, all));
}

static bool parse_from_block(struct invocation *invocation, struct error *err) {
    const char *text = invocation->options[OPTION_FROM_BLOCK];
    invocation->from_block = -1;
    return !text || block_parse(&invocation->from_block, text) ||
           failure(err, ERROR_USAGE, "--from-block needs a block number, not \"%s\"", text);
}

static bool run(struct command_line *line, struct clock *clock, struct error *err) {
    struct invocation *invocation = &line->invocation;
    if (line->version) return puts("keepwatch " KEEPWATCH_VERSION) >= 0;
    if (line->help) {
        print_help(invocation->arena, line->words);
        return true;
    }
    const struct command *command;
    size_t log_format;
    if (!find_command(line, &command, err)) return false;
    bool is_service = command->traits & IS_SERVICE;
    if (is_service) stop_hold_hangups(clock->stop);
    if (!settings_add_files(invocation->settings, invocation->repeats[OPTION_ENV_FILE], err) ||
        !settings_choice(invocation->settings, &log_format, "LOG_FORMAT", "text, json", err))
        return false;
    invocation->is_service = is_service;
    log_set_style(log_format ? LOG_JSON : is_service ? LOG_STAMPED : LOG_PLAIN);
    invocation->out->form = invocation->options[OPTION_JSON] ? FORM_JSON
                            : is_service                     ? FORM_LOG
                                                             : FORM_REPORT;
    if (!(command->traits & OPENS_KEY)) settings_wipe_keys(invocation->settings);
    if (command->traits & LOADS_PROFILE &&
        !setup_load(invocation->setup, invocation->arena, invocation->settings, clock, err))
        return false;
    if (command->traits & INSPECTS &&
        !inspect_load(invocation->setup, invocation->arena, invocation->settings, clock, err))
        return false;
    bool ok = parse_from_block(invocation, err) && command->run(invocation, err);
    printer_close(invocation->out);
    return ok && output_check(err);
}

int main(int count, char **words) {
#ifdef M_ARENA_MAX
    /* glibc would give each of a scan's workers a heap, which keeps the room of its largest reply.
     */
    mallopt(M_ARENA_MAX, 1);
#endif
    /* Memory holds secrets, so it never goes to a core dump. LeakSanitizer needs to trace. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#ifndef __SANITIZE_ADDRESS__
    prctl(PR_SET_DUMPABLE, 0);
#endif
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    static struct arena arena;
    static struct stop stop;
    stop_open(&stop);
    struct clock clock = *clock_system();
    clock.stop = &stop;
    struct setup setup = {0};
    struct printer printer = {0};
    struct command_line line = {.invocation = {.arena = &arena, .setup = &setup, .out = &printer}};
    line.invocation.settings = settings_create(&arena);
    log_allow_colour(!settings_environment(line.invocation.settings, "NO_COLOR"));
    struct error err = {0};
    bool ok = parse_options(&line, count, words, &err) && run(&line, &clock, &err);
    setup_close(&setup);
    if (ok) return 0;
    log_error("%s", err.message);
    return (int)err.kind;
}
