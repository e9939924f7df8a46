#include "profile/announce.h"

#include <math.h>
#include <string.h>

#include "profile/rules.h"

enum {
    LINK_BYTES_MAX = 500,
    FACT_BYTES_MAX = 1024,
    /* Anyone may have written what a child's views reach, and one that runs into the node's
     * time-out would stop the cursor for good. */
    CHILD_VIEW_GAS = 10000000,
};

struct filter_builder {
    struct arena *arena;
    const struct identity *identity;
    struct address *addresses;
    size_t address_count;
    struct hash *topics;
    size_t topic_count;
};

static void add_source(struct filter_builder *filter, struct event_source source) {
    if (!source.event) return;
    size_t i = 0;
    while (i < filter->topic_count && !hash_equal(&filter->topics[i], &source.event->hash)) i++;
    if (i == filter->topic_count)
        *ARENA_PUSH(filter->arena, filter->topics, filter->topic_count) = source.event->hash;
    if (!source.contract->address) return;
    const struct address *address =
        &filter->identity->modules[source.contract->address->index].address;
    for (i = 0; i < filter->address_count; i++)
        if (address_equal(&filter->addresses[i], address)) return;
    *ARENA_PUSH(filter->arena, filter->addresses, filter->address_count) = *address;
}

struct log_filter announce_filter(struct arena *arena, const struct profile *profile,
                                  const struct identity *identity, enum wanted_logs wanted) {
    const struct profile_rules *rules = profile->rules;
    struct filter_builder filter = {arena, .identity = identity};
    if (wanted == LOGS_ALL && !rules->entry_count) return (struct log_filter){0};
    for (size_t i = 0; wanted == LOGS_ALL && i < rules->entry_count; i++)
        add_source(&filter, rules->entries[i].source);
    for (size_t i = 0; i < rules->origin_count; i++) add_source(&filter, rules->origins[i].source);
    return (struct log_filter){filter.addresses, filter.address_count, filter.topics,
                               filter.topic_count};
}

bool announce_is_factory(const struct profile *profile, const struct child *child) {
    for (size_t i = 0; i < profile->rules->origin_count; i++) {
        struct event_source source = profile->rules->origins[i].source;
        if (source.event && strcmp(source.contract->name, child->kind) == 0) return true;
    }
    return false;
}

bool announce_has_children(const struct profile *profile) {
    return profile->rules->origin_count > 0;
}

/* Facts are stored as they print: a contract's text in hex, and the profile's own after a "=". */
static void put_fact(struct buffer *out, const struct fact *fact, const struct value *value) {
    if (value->kind == VALUE_NUMBER && value->number.divisor) return; /* It would be rounded. */
    const char *text = value_text(out->arena, value, PRINT_EXACT);
    bool is_own = value->kind == VALUE_TEXT && !value->foreign;
    if (strlen(text) > FACT_BYTES_MAX) return;
    json_put_text(out, fact->key, is_own ? arena_printf(out->arena, "=%s", text) : text);
}

static bool read_fact(struct arena *arena, struct value *out, const struct fact *fact,
                      const char *text) {
    *out = (struct value){.kind = fact->expr->type->kind};
    switch (out->kind) {
    case VALUE_NUMBER: return number_parse(arena, &out->number, text);
    case VALUE_ADDRESS: return hex_parse_exact(out->address.bytes, ADDRESS_BYTES, text);
    case VALUE_BOOL: out->truth = strcmp(text, "true") == 0; return true;
    default:
        out->foreign = out->kind == VALUE_TEXT && *text != '=';
        out->bytes = bytes_of_text(text + (*text == '='));
        return *text == '=' || hex_parse(arena, &out->bytes, text);
    }
}

/* A fact that is not stored is evaluated when it is needed. */
static void recall_facts(struct frame *frame, const struct child_kind *kind, const char *json) {
    const cJSON *stored =
        json && kind->fact_count ? json_parse(frame->arena, json, strlen(json)) : NULL;
    for (size_t i = 0; i < kind->fact_count; i++) {
        const char *text = json_text(stored, kind->facts[i].key);
        struct value value = {0};
        if (text && read_fact(frame->arena, &value, &kind->facts[i], text))
            frame_set_local(frame, kind->facts[i].expr->index, &value);
    }
}

/* A log as one of the profile's entries sees it. */
struct matched_log {
    struct frame frame;
    struct abi_value decoded;
    struct value arguments;
    struct value child;
};

enum match { MATCH_OTHER, MATCH_BROKEN, MATCH_FOUND };

static enum match match_log(struct scope *scope, struct arena *arena, struct matched_log *out,
                            struct event_source source, const struct evm_log *log,
                            const struct child *emitter, struct error *err) {
    if (!source.event || !log->topic_count || !hash_equal(log->topics, &source.event->hash))
        return MATCH_OTHER;
    const struct expr *own = source.contract->address;
    if (own ? !address_equal(&log->address, scope_address(scope, source.contract))
            : !emitter || strcmp(emitter->kind, source.contract->name) != 0)
        return MATCH_OTHER;
    if (!abi_decode_log(arena, &out->decoded, source.event, log, err)) return MATCH_BROKEN;
    out->arguments = value_of_abi(arena, &out->decoded);
    out->child = value_of_address(&log->address);
    out->frame =
        (struct frame){&scope->evaluator, arena, log,
                       .inputs = {[INPUT_ARGUMENTS] = &out->arguments, [INPUT_CHILD] = &out->child},
                       .view_gas = own ? 0 : CHILD_VIEW_GAS};
    if (!own)
        recall_facts(&out->frame, rules_child_kind(scope->profile->rules, source.contract),
                     emitter->facts);
    return MATCH_FOUND;
}

/* The link and the plot are extras: if they cannot be had, the post goes without. */
static enum eval add_extras(struct frame *frame, struct announcement *out,
                            const struct announce_entry *entry, struct error *err) {
    struct rendering link;
    struct value plot;
    enum eval linked =
        entry->link ? template_render(frame, &link, entry->link, PRINT_URL, err) : EVAL_FAILED;
    if (linked == EVAL_UNANSWERED) return linked;
    if (linked == EVAL_DONE && text_is_link(link.text) && strlen(link.text) <= LINK_BYTES_MAX)
        out->link = link.text;
    enum eval plotted = entry->plot ? expr_eval(frame, &plot, entry->plot, err) : EVAL_FAILED;
    if (plotted == EVAL_DONE) {
        out->value = number_to_double(plot.number);
        out->value_name = entry->plot_name;
        out->has_value = isfinite(out->value);
    }
    return eval_join(linked == EVAL_FAILED ? EVAL_DONE : linked,
                     plotted == EVAL_FAILED ? EVAL_DONE : plotted);
}

static enum eval word_entry(struct frame *frame, struct announcement *out,
                            const struct announce_entry *entry, struct error *err) {
    struct rendering text, brief = {0};
    enum eval outcome = template_render(frame, &text, entry->text, PRINT_FULL, err);
    if (outcome == EVAL_DONE && text.is_long)
        outcome = template_render(frame, &brief, entry->text, PRINT_BRIEF, err);
    if (!eval_has_failed(outcome)) outcome = eval_join(outcome, add_extras(frame, out, entry, err));
    if (outcome != EVAL_DONE) return outcome;
    out->kind = ANNOUNCE_POST;
    out->text = text.text;
    out->brief = brief.text;
    out->to = entry->to;
    return EVAL_DONE;
}

static void mark_undecodable(struct arena *arena, struct announcement *out, const char *event,
                             const struct error *err) {
    *out = (struct announcement){ANNOUNCE_UNDECODABLE, event,
                                 .text = text_printable(arena, err->message)};
}

enum eval announce_word(struct scope *scope, struct arena *arena, struct announcement *out,
                        const struct evm_log *log, const struct child *emitter, struct error *err) {
    const struct profile_rules *rules = scope->profile->rules;
    bool decoded = false;
    *out = (struct announcement){0};
    for (size_t i = 0; i < rules->entry_count; i++) {
        const struct announce_entry *entry = &rules->entries[i];
        struct matched_log seen;
        enum match match = match_log(scope, arena, &seen, entry->source, log, emitter, err);
        if (match == MATCH_BROKEN && !decoded)
            mark_undecodable(arena, out, entry->source.event->name, err);
        if (match != MATCH_FOUND) continue;
        decoded = true;
        *out = (struct announcement){.event = entry->source.event->name, .arguments = seen.decoded};
        bool holds;
        enum eval outcome = expr_holds(&seen.frame, &holds, entry->when, err);
        if (outcome == EVAL_DONE && !holds) continue;
        if (outcome == EVAL_DONE) outcome = word_entry(&seen.frame, out, entry, err);
        if (outcome != EVAL_FAILED) return outcome;
        mark_undecodable(arena, out, out->event, err);
        break;
    }
    return EVAL_DONE;
}

/* A fact that fails is left out: the child is still followed, and only texts that need it fail. */
static enum eval learn_facts(struct evaluator *evaluator, struct arena *arena, struct child *child,
                             const struct child_kind *kind, struct error *err) {
    struct value address = value_of_address(&child->address);
    struct frame frame = {evaluator, arena, .inputs[INPUT_CHILD] = &address,
                          .view_gas = CHILD_VIEW_GAS};
    struct buffer json = {.arena = arena};
    enum eval outcome = EVAL_DONE;
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < kind->fact_count && !eval_has_failed(outcome); i++) {
        struct value value;
        enum eval learnt = expr_eval(&frame, &value, kind->facts[i].expr, err);
        if (learnt == EVAL_DONE) put_fact(&json, &kind->facts[i], &value);
        if (learnt != EVAL_FAILED) outcome = eval_join(outcome, learnt);
    }
    json_close(&json, '}');
    child->facts = buffer_text(&json);
    return outcome;
}

static enum eval follow_origin(struct frame *frame, struct child_list *out,
                               const struct child_origin *origin, struct error *err) {
    bool holds;
    struct value found;
    enum eval outcome = expr_holds(frame, &holds, origin->when, err);
    if (!holds) return outcome;
    outcome = expr_eval(frame, &found, origin->address, err);
    if (outcome != EVAL_DONE) return outcome;
    struct value addresses = value_as_list(&found);
    for (size_t i = 0; i < addresses.count && !eval_has_failed(outcome); i++) {
        if (address_is_zero(&addresses.items[i].address)) continue;
        struct child *child = ARENA_PUSH(frame->arena, out->items, out->count);
        *child = (struct child){origin->kind->contract->name, addresses.items[i].address, NULL};
        outcome = eval_join(outcome,
                            learn_facts(frame->evaluator, frame->arena, child, origin->kind, err));
    }
    return outcome;
}

enum eval announce_find_children(struct scope *scope, struct arena *arena, struct child_list *out,
                                 const struct evm_log *log, const struct child *emitter,
                                 struct error *err) {
    const struct profile_rules *rules = scope->profile->rules;
    enum eval outcome = EVAL_DONE;
    *out = (struct child_list){0};
    for (size_t i = 0; i < rules->origin_count && !eval_has_failed(outcome); i++) {
        const struct child_origin *origin = &rules->origins[i];
        struct matched_log seen;
        enum match match = match_log(scope, arena, &seen, origin->source, log, emitter, err);
        if (match == MATCH_BROKEN) return EVAL_FAILED;
        if (match == MATCH_FOUND)
            outcome = eval_join(outcome, follow_origin(&seen.frame, out, origin, err));
    }
    return outcome;
}

enum eval announce_initial_children(struct scope *scope, struct child_list *out,
                                    struct error *err) {
    const struct profile_rules *rules = scope->profile->rules;
    struct frame frame = scope_frame(scope);
    enum eval outcome = EVAL_DONE;
    *out = (struct child_list){0};
    for (size_t i = 0; i < rules->origin_count && !eval_has_failed(outcome); i++)
        if (!rules->origins[i].source.event)
            outcome = eval_join(outcome, follow_origin(&frame, out, &rules->origins[i], err));
    return outcome;
}
