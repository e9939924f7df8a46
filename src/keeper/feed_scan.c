#include "keeper/feed_scan.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/log.h"
#include "keeper/feed_rows.h"

enum {
    CHAIN_CHANGES_MAX = 2,
    PROGRESS_EVERY_MS = 5000,
    SAVE_EVERY_MS = 5000,
    UNSAVED_BYTES_MAX = 8 << 20,
};

static int64_t now_ms(const struct feed_scan *self) {
    struct clock *clock = rpc_clock(self->scan.options.rpc);
    return clock->now_ms(clock);
}

static struct log_filter give_filter(void *decoder, struct arena *arena, bool only_children) {
    const struct feed_scan *self = decoder;
    return only_children ? announce_filter(arena, self->profile, &self->identity, LOGS_OF_ORIGINS)
                         : self->filter;
}

/* One walk over a list of logs. */
struct walk {
    const struct feed_scan *self;
    struct scope *scope;
    struct decoding *decoding;
    struct feed_notes *notes;
    const struct evm_log *first;
    const int64_t *fingerprints; /* NULL where nothing needs them. */
    int64_t start_block;
    struct arena scratch; /* For one log. */
};

static enum eval note_log(void *context, const struct evm_log *log, const struct child *emitter,
                          struct error *err) {
    struct walk *walk = context;
    if (log->block_number < MAX(walk->start_block, walk->self->first_block)) return EVAL_DONE;
    arena_reset(&walk->scratch);
    struct feed_log seen = {log, emitter,
                            walk->fingerprints ? walk->fingerprints[log - walk->first] : 0};
    return feed_note_log(walk->scope, &walk->scratch, walk->notes, walk->self->rules, seen, err);
}

static struct walk begin_walk(const struct feed_scan *self, struct scope *scope,
                              struct log_list logs) {
    bool are_jobs = self->rules->kind == FEED_LOGS;
    return (struct walk){self, scope, .first = logs.items,
                         .fingerprints =
                             are_jobs ? logs_fingerprints(scope->evaluator.arena, logs) : NULL};
}

static struct scope *scope_of(const struct feed_scan *self, struct decoding *decoding) {
    return scope_create(decoding->arena, self->profile, &self->identity, decoding->reader, NULL);
}

static bool decode(const void *decoder, struct decoding *decoding, struct error *err) {
    struct range *range = decoding->range;
    struct walk walk = begin_walk(decoder, scope_of(decoder, decoding), decoding->fetched.logs);
    range->decoded = walk.notes = ARENA_NEW(&range->arena, struct feed_notes, 1);
    walk.notes->arena = &range->arena;
    walk.start_block = decoding->round->start_block;
    bool ok = range_each_log(decoding, 0, note_log, &walk, err);
    arena_free(&walk.scratch);
    return ok;
}

enum eval feed_scan_note(const struct feed_scan *self, struct scope *scope, struct feed_notes *out,
                         struct log_list logs, struct error *err) {
    struct walk walk = begin_walk(self, scope, logs);
    enum eval outcome = EVAL_DONE;
    walk.notes = out;
    walk.start_block = self->scan.cursor.start_block;
    for (size_t i = 0; i < logs.count && outcome == EVAL_DONE; i++) {
        const struct followed *emitter =
            children_find(&self->scan.children, &logs.items[i].address);
        outcome = note_log(&walk, &logs.items[i], emitter ? &emitter->child : NULL, err);
    }
    arena_free(&walk.scratch);
    return outcome;
}

/* A log that names a child which cannot be followed is passed over, as the relay does. */
static enum eval add_children(void *context, const struct evm_log *log, const struct child *emitter,
                              struct error *err) {
    struct walk *walk = context;
    struct child_list found;
    arena_reset(&walk->scratch);
    enum eval outcome =
        announce_find_children(walk->scope, &walk->scratch, &found, log, emitter, err);
    for (size_t i = 0; outcome == EVAL_DONE && i < found.count; i++)
        range_add_child(walk->decoding, &found.items[i], log);
    return outcome == EVAL_FAILED ? EVAL_DONE : outcome;
}

static bool find_children(const void *decoder, struct decoding *decoding, size_t first,
                          struct error *err) {
    struct walk walk = {decoder, scope_of(decoder, decoding), .decoding = decoding};
    bool ok = range_each_log(decoding, first, add_children, &walk, err);
    arena_free(&walk.scratch);
    return ok;
}

static bool is_factory(const void *decoder, const struct child *child) {
    const struct feed_scan *self = decoder;
    return announce_is_factory(self->profile, child);
}

static bool is_undoable(const struct feed_scan *self, const struct range *range) {
    return range->to > self->head - REORG_DEPTH_BLOCKS;
}

static bool is_too_large(const struct feed_scan *self) {
    return self->rules->kind == FEED_SET &&
           (self->members.live_count > MEMBERS_MAX || self->members.live_bytes > MEMBERS_BYTES_MAX);
}

static bool apply(struct feed_scan *self, struct range *const *ranges, size_t count,
                  struct error *err) {
    for (size_t i = 0; i < count; i++) {
        const struct feed_notes *notes = ranges[i]->decoded;
        if (!members_apply(&self->members, notes, is_undoable(self, ranges[i]), err)) return false;
        if (!is_undoable(self, ranges[i]) && notes->count)
            self->seal = (struct checkpoint){ranges[i]->to, true, ranges[i]->hash};
        self->noted_count += notes->count + ranges[i]->children.count;
    }
    return true;
}

/* History changes an item many times over, and only its last state is worth a write. */
static bool absorb(void *context, struct range *const *ranges, size_t count) {
    struct feed_scan *self = context;
    if (self->rules->kind != FEED_SET || self->is_cancelled || is_too_large(self) ||
        is_undoable(self, ranges[count - 1]) || now_ms(self) - self->saved_ms >= SAVE_EVERY_MS ||
        arena_size(&self->members.arena) > self->saved_bytes + UNSAVED_BYTES_MAX)
        return false;
    self->has_absorbed = apply(self, ranges, count, &(struct error){0});
    INVARIANT(self->has_absorbed); /* Only writing an undo row can fail. */
    return true;
}

static bool commit(void *context, struct range *const *ranges, size_t count, struct error *err) {
    struct feed_scan *self = context;
    const struct checkpoint *seal = &self->seal;
    if (self->is_cancelled) return failure(err, ERROR_FAULT, "the keeper is stopping");
    if (!apply(self, ranges, count, err)) return false;
    if (is_too_large(self))
        return failure(
            err, ERROR_FAULT,
            "it has outgrown the limit of %d items or %d MiB; narrow it with a `when` or "
            "a `remove`",
            MEMBERS_MAX, MEMBERS_BYTES_MAX >> 20);
    if ((seal->has_hash && !feed_rows_seal(&self->scan.cursor, seal->block, &seal->hash, err)) ||
        !members_save(&self->members, err))
        return false;
    self->seal.has_hash = self->has_absorbed = false;
    self->saved_ms = now_ms(self);
    self->saved_bytes = arena_size(&self->members.arena);
    return true;
}

static void show_progress(void *context, struct range *const *ranges, size_t count,
                          const struct scan_progress *progress) {
    (void)ranges, (void)count;
    struct feed_scan *self = context;
    if (!progress) return;
    self->reached = progress->block;
    if (now_ms(self) < self->progress_at_ms) return;
    self->progress_at_ms = now_ms(self) + PROGRESS_EVERY_MS;
    log_info("%s is catching up: block %" PRId64 " of %" PRId64, self->rules->name, progress->block,
             self->head);
}

static bool rewind_members(void *context, int64_t block, struct error *err) {
    const struct feed_scan *self = context;
    return members_rewind(&self->scan.cursor, block, err);
}

/* A set goes by all that decides its items, so that it is read anew when any of that changes. */
static const char *name_of_set(struct feed_scan *self) {
    struct arena *arena = &self->arena;
    struct buffer text = {.arena = arena};
    buffer_printf(&text, "%s %" PRId64, feed_digest(arena, self->profile, self->rules),
                  self->profile->manifest->deploy_block);
    for (size_t i = 0; i < self->filter.address_count; i++)
        hex_append(&text, BYTES_OF(self->filter.addresses[i].bytes));
    for (size_t i = 0; i < self->initial_children.count; i++)
        hex_append(&text, BYTES_OF(self->initial_children.items[i].address.bytes));
    return arena_printf(arena, "set %s %016" PRIx64, self->rules->name,
                        (uint64_t)fingerprint_of(bytes_of_buffer(&text)));
}

bool feed_scan_init(struct feed_scan *self, const struct feed_rules *rules, const char *action_id,
                    struct scope *scope, struct state *state, struct rpc *rpc, struct error *err) {
    const struct profile *profile = scope->profile;
    *self = (struct feed_scan){profile, .rules = rules};
    struct arena *arena = &self->arena;
    size_t count = scope->identity->module_count;
    struct module *modules = ARENA_NEW(arena, struct module, count);
    for (size_t i = 0; i < count; i++)
        modules[i] = (struct module){arena_strdup(arena, scope->identity->modules[i].name),
                                     scope->identity->modules[i].address};
    self->identity = (struct identity){"", modules, count};
    self->filter = filter_add(arena, feed_filter(arena, profile, rules, &self->identity), NULL, 0);

    bool has_children = feed_follows_children(rules);
    bool ok = !has_children || scan_initial_children(arena, &self->initial_children, scope, err);
    scan_init(&self->scan, &(struct scan_options){
                               .state = state,
                               .rpc = rpc_clone(rpc),
                               .consumer = {.name = action_id ? arena_strdup(arena, action_id)
                                                              : name_of_set(self),
                                            .context = self,
                                            .decoder = self,
                                            .filter = give_filter,
                                            .decode = decode,
                                            .commit = commit,
                                            .absorb = absorb,
                                            .committed = show_progress,
                                            .rewind = rewind_members,
                                            .find_children = has_children ? find_children : NULL,
                                            .is_factory = is_factory},
                               .deploy_block = profile->manifest->deploy_block,
                               .slot_ms = profile->manifest->chain.slot_ms,
                           });
    return ok;
}

void feed_scan_free(struct feed_scan *self) {
    scan_free(&self->scan);
    rpc_destroy(self->scan.options.rpc);
    members_free(&self->members);
    arena_free(&self->scratch);
    arena_free(&self->arena);
}

static bool load(struct feed_scan *self, struct error *err) {
    struct scan *scan = &self->scan;
    if (scan->loaded) return true;
    self->seal.has_hash = self->has_absorbed = false;
    scan->loaded = scan_load(scan, err) && members_load(&self->members, &scan->cursor, err);
    return scan->loaded;
}

bool feed_scan_distance(struct feed_scan *self, int64_t *out, int64_t head, struct error *err) {
    const struct cursor *cursor = &self->scan.cursor;
    bool has_children = feed_follows_children(self->rules);
    if (!load(self, err)) return false;
    if (cursor->exists)
        self->reached = has_children ? MIN(cursor->block, cursor->children_block) : cursor->block;
    else if (self->rules->kind == FEED_LOGS && !has_children)
        self->reached = head;
    else
        self->reached = self->scan.options.deploy_block;
    *out = head - self->reached;
    return true;
}

static bool claim_logs(struct feed_scan *self, struct error *err) {
    const struct scan_options *options = &self->scan.options;
    struct claim claim = {0};
    if (self->has_halted) return failure(err, ERROR_FAULT, "the keeper is halted");
    bool ok = self->rules->kind != FEED_LOGS || !options->state->key.live ||
              feed_rows_claim(options->state, options->rpc, &self->scratch, &claim,
                              options->consumer.name, err);
    if (claim.has_moved) self->scan.loaded = false;
    self->holder = claim.holder;
    self->has_halted = claim.has_halted;
    return ok;
}

/* The claim comes again after a first start, which another wallet may have made too. */
static bool open_cursor(struct feed_scan *self, const struct header *head, struct error *err) {
    struct scan *scan = &self->scan;
    if (!claim_logs(self, err) || (!self->holder && !load(self, err))) return false;
    if (self->holder) return true;
    if (scan->cursor.exists) return scan_add_children(scan, &self->initial_children, err);
    int64_t first = scan->options.deploy_block;
    if (self->rules->kind == FEED_LOGS)
        first = self->includes_first_head ? MAX(first, head->number - self->rules->confirmations)
                                          : START_AFTER_HEAD;
    scan_start(scan, first, head);
    return scan_save(scan, COMMIT_DURABLE, err) && open_cursor(self, head, err);
}

/* Going back is always safe, so a head below the cursor counts as a reorg. Where no checkpoint is
 * left on the chain, a set is read anew. */
static bool follow_reorg(struct feed_scan *self, const struct header *head, struct error *err) {
    struct scan *scan = &self->scan;
    struct cursor known = scan->cursor;
    struct checkpoint fork;
    struct hash found;
    if (!known.has_hash) return true;
    enum cursor_check check = head->number < known.block
                                  ? CURSOR_REPLACED
                                  : reorg_check(&known, scan->options.rpc, &found, head, err);
    if (check != CURSOR_REPLACED) return check == CURSOR_ON_CHAIN;
    known.block = MIN(known.block, head->number + 1);
    if (!reorg_find_fork(&known, scan->options.rpc, &fork, err)) return false;
    scan->loaded = false;
    if (!fork.has_hash) fork.block = MAX(MIN(fork.block, head->number) - 1, 0);
    bool ok = fork.has_hash || self->rules->kind == FEED_LOGS
                  ? scan_rewind(scan, &fork, err)
                  : feed_rows_erase(scan->options.state, known.consumer, err);
    return ok && open_cursor(self, head, err);
}

bool feed_scan_is_full(const struct feed_scan *self) {
    const struct members *members = &self->members;
    if (self->rules->kind != FEED_LOGS) return false;
    size_t waiting = members->live_count;
    for (size_t i = 0; i < members->count && waiting >= WAITING_LOGS_MAX; i++)
        waiting -= members->items[i]->cells && members->items[i]->mined_block;
    return waiting >= WAITING_LOGS_MAX || members->live_bytes > MEMBERS_BYTES_MAX;
}

/* Logs are read in the shortest steps, so that they stop soon after the limit. */
static enum scan_result take_steps(struct feed_scan *self, const struct feed_goal *goal,
                                   struct error *err) {
    int64_t deadline_ms = now_ms(self) + goal->duration_ms;
    enum scan_result result = SCAN_UNFINISHED;
    while (result == SCAN_UNFINISHED && !feed_scan_is_full(self)) {
        struct scan_goal step = {goal->head, goal->head,
                                 .is_new_block = self->scan.cursor.block < goal->head.number,
                                 self->rules->kind == FEED_LOGS ? 0 : goal->duration_ms};
        result = scan_step(&self->scan, &step, err);
        if (now_ms(self) >= deadline_ms || rpc_is_stopping(self->scan.options.rpc)) break;
    }
    prefetch_rest(self->scan.prefetch); /* It may be long until this feed's next turn. */
    if (self->has_absorbed && self->scan.loaded && !scan_save(&self->scan, COMMIT_RELAXED, err))
        return SCAN_FAILED;
    return result;
}

enum feed_result feed_scan_read(struct feed_scan *self, const struct feed_goal *goal,
                                struct error *err) {
    enum scan_result result = SCAN_CHAIN_CHANGED;
    arena_reset(&self->scratch);
    self->head = goal->head.number;
    self->progress_at_ms = now_ms(self) + PROGRESS_EVERY_MS;
    for (int tries = 0; result == SCAN_CHAIN_CHANGED && tries < CHAIN_CHANGES_MAX; tries++) {
        bool is_checked = goal->is_on_chain && tries == 0 && self->scan.loaded;
        if (!open_cursor(self, &goal->head, err) ||
            (!self->holder && !is_checked && !follow_reorg(self, &goal->head, err)))
            return FEED_FAILED;
        if (self->holder) return FEED_ELSEWHERE;
        result = take_steps(self, goal, err);
    }
    if (result == SCAN_CAUGHT_UP) return FEED_CAUGHT_UP;
    if (result != SCAN_UNFINISHED) return FEED_FAILED;
    return feed_scan_is_full(self) ? FEED_FULL : FEED_UNFINISHED;
}
