#include "world.h"

#include "rules.h"
#include "testing.h"

static const char *URLS[SIM_NODE_COUNT] = {"http://127.0.0.1:1/", "http://127.0.0.1:2/",
                                           "http://127.0.0.1:3/"};

static struct sim_world *current; /* The interfaces below carry no context. */

int sim_below(struct sim_world *world, int limit) {
    return (int)(test_random(&world->random) % (uint64_t)limit);
}

bool sim_chance(struct sim_world *world, int percent) {
    return sim_below(world, 100) < percent;
}

void sim_break(struct sim_world *world, const char *rule) {
    if (!world->broken_rule) world->broken_rule = rule;
}

/* A killed process is one that nothing hears from any more. */
static bool lives_for_a_step(struct sim_world *world) {
    if (world->steps_to_live == 0) return false;
    if (world->steps_to_live > 0) world->steps_to_live--;
    return true;
}

static const struct sim_pass *signing_pass(struct sim_world *world, const struct sim_tx *tx) {
    struct sql_rows rows;
    struct store *store = world->state.store;
    if (store->in_transaction) return NULL;
    assert_ok(store_query(store, &world->arena, &rows, "SELECT at_ms FROM attempt WHERE hash = $1",
                          SQL_VALUES(sql_text(hash_text(&world->arena, &tx->hash))), &test_error));
    for (int i = 0; rows.count && i < world->pass_count; i++)
        if (world->passes[i].now_ms == rows.items[0][0].integer) return &world->passes[i];
    return NULL;
}

static const struct sim_tx *on_send(void *context, const struct sim_tx *tx) {
    struct sim_world *world = context;
    for (size_t i = 0; i < world->seen_count; i++)
        if (hash_equal(&world->seen[i]->hash, &tx->hash)) return world->seen[i];
    struct sim_tx *kept = arena_copy(&world->arena, tx, sizeof *tx);
    *ARENA_PUSH(&world->arena, world->seen, world->seen_count) = kept;
    const struct sim_pass *pass = signing_pass(world, tx);
    if (!pass) {
        sim_break(world, "a transaction was sent that is not journaled");
        return kept;
    }
    struct sim_chain then = world->chain;
    then.tip = pass->tip;
    kept->reorgs_before = pass->reorgs;
    for (size_t i = world->seen_count; i-- > 0;) /* A bump is the same call as before. */
        if (world->seen[i]->nonce == tx->nonce && world->seen[i]->job == tx->job &&
            world->seen[i]->round == tx->round)
            kept->reorgs_before = world->seen[i]->reorgs_before;
    sim_break(world, sim_judge_attempt(&then, &world->options.limits, tx, pass->block,
                                       pass->now_ms / MS_PER_SECOND));
    if (tx->job != SIM_CANCEL && !(pass->accepted_revisions >> pass->block->revision & 1))
        sim_break(world, "a call was signed at a revision that is not accepted");
    return kept;
}

static struct http_response serve(struct sim_world *world, struct arena *arena,
                                  const struct http_request *request) {
    struct http_response lost = {.outcome = HTTP_UNCLEAR, .problem = "timed out", .body = ""};
    if (!lives_for_a_step(world) || sim_chance(world, world->fault_percent)) return lost;
    struct sim_node *node = world->nodes;
    while (strcmp(request->url, URLS[node - world->nodes]) != 0) node++;
    const cJSON *calls = json_parse(arena, (const char *)request->body.data, request->body.size);
    struct buffer out = {.arena = arena};
    if (cJSON_IsArray(calls)) {
        json_open(&out, NULL, '[');
        for (const cJSON *call = calls->child; call; call = call->next)
            if (!sim_chance(world, world->fault_percent / 8)) sim_node_answer(node, &out, call);
        json_close(&out, ']');
    } else {
        sim_node_answer(node, &out, calls);
    }
    if (world->steps_to_live == 0 || sim_chance(world, world->fault_percent)) return lost;
    return (struct http_response){
        .outcome = HTTP_ANSWERED, .status = 200, .body = buffer_text(&out), .body_size = out.size};
}

static void send_all(struct http *http, struct arena *arena, struct http_response *responses,
                     const struct http_request *requests, size_t count) {
    (void)http;
    for (size_t i = 0; i < count; i++) responses[i] = serve(current, arena, &requests[i]);
}

static void keep_http(struct http *http) {
    (void)http;
}

static int64_t read_clock(struct clock *clock) {
    (void)clock;
    return current->now_ms;
}

static bool sleep_ms(struct clock *clock, int64_t duration_ms) {
    (void)clock;
    current->now_ms += duration_ms;
    return true;
}

/* A commit that fails may have happened all the same. */
static bool commit(struct store *store, struct error *err) {
    bool alive = lives_for_a_step(current), fails = sim_chance(current, current->fault_percent / 2);
    if (alive && (!fails || sim_chance(current, 50)))
        assert_ok(sqlite_driver.commit(store, &test_error));
    return (alive && !fails) || failure(err, ERROR_FAULT, "the disk failed");
}

struct rpc *sim_connect(struct sim_world *world) {
    return rpc_create(&(struct rpc_options){
        .chain_id = SIM_CHAIN_ID,
        .urls = {URLS, SIM_NODE_COUNT - 1},
        .send_url = world->chain.private_pool ? URLS[SIM_NODE_COUNT - 1] : NULL,
        .timeout_ms = MS_PER_SECOND,
        .http = &world->http,
        .clock = &world->clock});
}

void sim_world_open(struct sim_world *world) {
    current = world;
    world->steps_to_live = -1;
    world->http = (struct http){.send = send_all, .destroy = keep_http};
    world->clock =
        (struct clock){.now_ms = read_clock, .wall_ms = read_clock, .sleep_ms = sleep_ms};
    for (int i = 0; i < SIM_NODE_COUNT; i++)
        world->nodes[i] = (struct sim_node){
            &world->chain, &world->options.wallet, world->chain.head, false, on_send, world};

    struct store *store;
    struct store_place place = {
        .folder = ":memory:", .deployment = "31337-simulated", .chain_id = SIM_CHAIN_ID};
    struct state_key key = {SERVICE_KEEPER, true,
                            address_text(&world->arena, &world->options.wallet)};
    assert_ok(store_open(&store, &place, STORE_CREATE, &test_error));
    assert_ok(state_lead(&world->state, store, &key, &test_error));
    world->driver = sqlite_driver;
    world->driver.commit = commit;
    store->driver = &world->driver;
    world->options.state = &world->state;
}

void sim_world_close(struct sim_world *world) {
    struct store *store = world->state.store;
    state_resign(&world->state);
    store_close(store);
    arena_free(&world->arena);
}
