#include "world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "deployment/setup.h"
#include "monitor/result.h"
#include "monitor/server.h"
#include "profile/load.h"
#include "store/driver.h"
#include "store/records.h"
#include "testing.h"

SIM_REPLACES(http_create);
SIM_REPLACES(server_start);
SIM_REPLACES(server_stop);
SIM_REPLACES(store_close);
SIM_REPLACES(store_open);

enum { LATENCY_MS_MAX = 40, COMMIT_MS_MAX = 5, HISTORIES_FOR_EACH_THING = 40 };

static const char *const URLS[SIM_NODE_COUNT] = {"http://127.0.0.1:1/", "http://127.0.0.1:2/",
                                                 SIM_SEND_URL};

struct sim_world sim_world;
static struct sim_world *const world = &sim_world;

static struct {
    command_function *command; /* NULL unless there is a thread to join. */
    pthread_t thread;
    struct stop stop;
    struct clock clock;
    bool has_exited;
    request_handler *handler; /* Of its monitoring, or NULL. */
    void *handler_context;
} process;

static struct thing {
    const char *name;
    int count;
} *things;
static size_t thing_count;

int sim_below(int limit) {
    return (int)(test_random(&world->random) % (uint64_t)limit);
}

bool sim_chance(int percent) {
    return sim_below(100) < percent;
}

static bool mishap_at(int percent) {
    bool happens = sim_chance(percent);
    world->mishaps += happens;
    return happens;
}

bool sim_mishap(void) {
    return mishap_at(world->fault_percent);
}

void sim_break(const char *rule) {
    if (!rule || world->broken_rule) return;
    world->broken_rule = arena_strdup(&test_arena, rule);
    sim_trace("broken rule: %s", rule);
}

/* A killed process is one that nothing hears from any more. It is left to free its memory. */
static bool lives_for_a_step(void) {
    if (sim_is_main_thread() || world->steps_to_live < 0) return true;
    if (world->steps_to_live == 0) return false;
    if (--world->steps_to_live == 0) {
        sim_trace("killed");
        sim_stop(&process.stop);
        world->mishaps++;
    }
    return true;
}

static const char *date_header(struct arena *arena) {
    time_t now = (sim_now_ms() + world->date_error_ms) / MS_PER_SECOND;
    struct tm parts;
    char text[64];
    size_t size =
        strftime(text, sizeof text, "Date: %a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    return arena_copy(arena, text, size);
}

static struct http_response serve_node(struct sim_node *node, struct arena *arena,
                                       const struct http_request *request) {
    if (world->nodes_are_down)
        return (struct http_response){HTTP_NOT_SENT, "connection refused", .body = ""};
    const cJSON *calls = json_parse(arena, (const char *)request->body.data, request->body.size);
    struct buffer out = {.arena = arena};
    if (cJSON_IsArray(calls)) {
        json_open(&out, NULL, '[');
        for (const cJSON *call = calls->child; call; call = call->next)
            if (!mishap_at(world->fault_percent / 8)) sim_node_answer(node, &out, call);
        json_close(&out, ']');
    } else {
        sim_node_answer(node, &out, calls);
    }
    struct http_response response = {
        .status = 200, .body = buffer_text(&out), .body_size = out.size};
    if (world->gives_dates) text_list_add(arena, &response.headers, date_header(arena));
    return response;
}

static struct http_response serve(struct arena *arena, const struct http_request *request) {
    struct http_response response = {HTTP_UNCLEAR, "timed out", .body = ""}, lost = response;
    if (!lives_for_a_step() || sim_mishap()) return lost;
    int index = 0;
    while (index < SIM_NODE_COUNT && strcmp(request->url, URLS[index]) != 0) index++;
    response = index < SIM_NODE_COUNT ? serve_node(&world->nodes[index], arena, request)
                                      : world->serve_other(arena, request);
    return world->steps_to_live == 0 || sim_mishap() ? lost : response;
}

static void send_all(struct http *http, struct arena *arena, struct http_response *responses,
                     const struct http_request *requests, size_t count) {
    (void)http;
    int64_t wait_ms = 1 + sim_below(LATENCY_MS_MAX);
    for (size_t i = 0; i < count; i++) {
        responses[i] = serve(arena, &requests[i]);
        if (responses[i].outcome == HTTP_UNCLEAR) wait_ms = requests[i].timeout_ms;
    }
    struct clock *clock = sim_is_main_thread() ? clock_system() : &process.clock;
    clock->sleep_ms(clock, wait_ms);
}

static void keep_http(struct http *http) {
    (void)http;
}

struct http *__wrap_http_create(const struct stop *stop, const char *ca_file) {
    (void)stop, (void)ca_file;
    static struct http http = {send_all, keep_http};
    return &http;
}

/* A commit that fails may have happened all the same. The operator's never fail. */
static bool commit(struct store *store, struct error *err) {
    if (sim_is_main_thread()) return sqlite_driver.commit(store, err);
    sim_sleep_ms(sim_below(COMMIT_MS_MAX));
    bool alive = lives_for_a_step(), fails = mishap_at(world->fault_percent / 2);
    if (alive && (!fails || sim_chance(50))) INVARIANT(sqlite_driver.commit(store, err));
    return (alive && !fails) || failure(err, ERROR_FAULT, "the disk failed");
}

bool __wrap_store_open(struct store **out, const struct store_place *place,
                       enum store_opening opening, struct error *err) {
    (void)place, (void)opening, (void)err;
    *out = world->store;
    return true;
}

void __wrap_store_close(struct store *store) {
    (void)store;
}

bool __wrap_server_start(struct server *server, struct arena *arena, const char *address,
                         struct error *err) {
    (void)arena, (void)address, (void)err;
    server->url = "http://127.0.0.1:4/";
    process.handler = server->handler;
    process.handler_context = server->context;
    return true;
}

void __wrap_server_stop(struct server *server) {
    (void)server;
    process.handler = NULL;
}

const char *sim_healthy(void) {
    static struct arena arena;
    arena_reset(&arena);
    struct reply reply = {.body.arena = &arena};
    if (!process.handler || world->steps_to_live == 0) return NULL;
    INVARIANT(
        process.handler(process.handler_context, &reply, &(struct request){.path = "/healthz"}));
    sim_trace("health is %s", buffer_text(&reply.body));
    return reply.unavailable ? NULL : buffer_text(&reply.body);
}

void sim_set(const char *setting, const char *value) {
    *ARENA_PUSH(&world->arena, world->settings, world->setting_count) =
        (struct sim_setting){setting, value};
}

static struct settings *load_settings(struct arena *arena) {
    struct settings *settings = settings_create(arena);
    for (size_t i = 0; i < world->setting_count; i++) /* Copies, as a start wipes the key. */
        settings_override(settings, world->settings[i].name,
                          arena_strdup(arena, world->settings[i].value));
    return settings;
}

static void *run_process(void *unused) {
    struct arena arena = {0};
    struct error err;
    int mishaps = world->mishaps;
    struct setup setup = {0};
    struct printer printer = {.form = FORM_LOG};
    struct invocation invocation = {&arena,   load_settings(&arena), &setup,
                                    &printer, .is_service = true,    .from_block = 1};
    bool ok = setup_load(&setup, &arena, invocation.settings, &process.clock, &err) &&
              process.command(&invocation, &err);
    printer_close(&printer);
    setup_close(&setup);
    if (!ok) sim_trace("it exits: %s", err.message);
    /* A start may fail with the disk, and is then repeated. */
    if (world->steps_to_live != 0 && (ok || err.kind != ERROR_FAULT || world->mishaps == mishaps))
        sim_break(arena_printf(&arena, "it exited without cause: %s", ok ? "" : err.message));
    arena_free(&arena);
    process.has_exited = true;
    return unused;
}

void sim_kill(void) {
    if (!process.command) return;
    world->steps_to_live = 0;
    world->mishaps++;
    sim_stop(&process.stop);
    pthread_join(process.thread, NULL);
    process.command = NULL;
    process.has_exited = false;
    world->store->lineage = (struct lineage_memory){0};
    world->steps_to_live = -1;
    close(process.stop.event);
}

bool sim_supervise(command_function *command) {
    bool was_killed = world->steps_to_live == 0;
    if (was_killed || process.has_exited) sim_kill();
    if (process.command) return false;
    stop_open(&process.stop);
    process.clock = *clock_system();
    process.clock.stop = &process.stop;
    process.command = command;
    pthread_create(&process.thread, NULL, run_process, NULL);
    return was_killed;
}

void sim_accept(const char *revision, const char *modules) {
    struct store *store = world->store;
    struct error err;
    struct acceptance acceptance = {revision, world->profile->digest, modules, clock_wall_ms()};
    sim_trace("accepted %s", modules);
    INVARIANT(store_end(store, store_begin(store, &err) && acceptance_add(store, &acceptance, &err),
                        &err));
}

void sim_move_nodes(void) {
    int percent = world->fault_percent;
    for (struct sim_node *node = world->nodes; node < world->nodes + SIM_NODE_COUNT; node++) {
        node->hides_receipts = mishap_at(node->hides_receipts && percent ? 70 : percent);
        if (sim_mishap()) continue; /* It stays where it was. */
        node->view = world->chain.head;
        while (node->view->parent && sim_mishap()) node->view = node->view->parent;
    }
}

static void reset(uint64_t seed) {
    *world = (struct sim_world){.random = seed, .steps_to_live = -1};
    world->chain =
        (struct sim_chain){&world->arena, .bump_percent = 10, .tip = GWEI, .finality_depth = 8};
    for (int i = 0; i < SIM_NODE_COUNT; i++)
        world->nodes[i] = (struct sim_node){&world->chain, .slow_view = SIM_NO_JOB};
    sim_machine_reset();
    sim_set("RPC_URL", arena_printf(&world->arena, "%s,%s", URLS[0], URLS[1]));
    sim_set("RPC_TIMEOUT_MS", "1000");
    sim_set("METRICS_ADDR", "4");
    sim_set("DRY_RUN", "false");
    sim_set("STATE_DIR", ":memory:");
}

static const char *file_with(const char *name, const char *text) {
    static struct map paths = {.arena = &test_arena};
    if (!map_get(&paths, text))
        *map_slot(&paths, arena_strdup(&test_arena, text)) = (void *)test_file(name, text);
    return map_get(&paths, text);
}

void sim_world_open(const char *profile_text) {
    static struct driver driver;
    struct store_place place = {":memory:", .deployment = "31337-" SIM_CORE,
                                .chain_id = SIM_CHAIN_ID};
    sim_set("PROFILE", file_with("profile.yaml", profile_text));
    const char *manifest =
        arena_printf(&world->arena,
                     "{\"chainId\": 31337, \"deployBlock\": 0, \"jobs\": \"" SIM_CORE
                     "\", \"keepwatchChain\": {%s}}",
                     world->chain_facts ? world->chain_facts : "");
    sim_set("DEPLOYMENT", file_with("manifest.json", manifest));
    assert_ok(
        profile_load(&world->arena, &world->profile, load_settings(&world->arena), &test_error));
    assert_ok(__real_store_open(&world->store, &place, STORE_CREATE, &test_error));
    driver = sqlite_driver;
    driver.commit = commit;
    world->store->driver = &driver;
    for (int i = 0; i < SIM_NODE_COUNT; i++) world->nodes[i].view = world->chain.head;
}

static const char *finish(void) {
    sim_kill();
    __real_store_close(world->store);
    arena_free(&world->arena);
    return world->broken_rule;
}

void sim_count(const char *thing, int times) {
    size_t i = 0;
    while (i < thing_count && strcmp(things[i].name, thing) != 0) i++;
    if (i == thing_count) *ARENA_PUSH(&test_arena, things, thing_count) = (struct thing){thing, 0};
    things[i].count += times;
}

static uint64_t number_from(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

const char *sim_run(void (*history)(void), uint64_t count) {
    uint64_t first = number_from("SIM_SEED", 1);
    bool goes_on = getenv("SIM_KEEP_GOING");
    const char *failure = NULL;
    count = number_from("SIM_HISTORIES", count);
    log_set_style(getenv("SIM_TRACE") ? LOG_STAMPED : LOG_SILENT);
    clearenv(); /* The service is to see none of the developer's settings. */
    for (uint64_t seed = first; seed < first + count && (goes_on || !failure); seed++) {
        reset(seed);
        history();
        const char *rule = finish();
        if (!rule) continue;
        failure = arena_printf(&test_arena, "SIM_SEED=%" PRIu64 ": %s", seed, rule);
        print_message("%s\n", failure);
    }
    for (size_t i = 0; i < thing_count && (goes_on || !failure); i++) {
        print_message("%d %s\n", things[i].count, things[i].name);
        if (!failure && (uint64_t)things[i].count < count / HISTORIES_FOR_EACH_THING)
            failure = arena_printf(&test_arena, "too few %s", things[i].name);
    }
    return failure;
}
