#include "chain/chains.h"

#include <inttypes.h>
#include <string.h>

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"

enum {
    NAME_BYTES_MAX = 64,
    COIN_BYTES_MAX = 16,
    EXPLORER_BYTES_MAX = 200,
    SLOT_MS_MAX = 3600 * 1000,
};

const char CHAIN_FACTS[] =
    "name, coin, explorer, slotMs, blockTime, billing, l1Fee, minTipGwei, blockNumber";

static bool refuse(const char *expected, const char *text, struct error *err) {
    return failure(err, ERROR_USAGE, "expected %s, found \"%.80s\"", expected, text);
}

static bool read_label(struct arena *arena, const char **out, const char *text, size_t size_max,
                       struct error *err) {
    if (!*text || strlen(text) > size_max || strcmp(text, text_printable(arena, text)) != 0)
        return refuse(arena_printf(arena, "one line of 1 to %zu bytes", size_max), text, err);
    *out = text;
    return true;
}

/* It becomes the start of links, so it has no query, fragment or password. */
static bool read_explorer(struct arena *arena, const char **out, const char *text,
                          struct error *err) {
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyz0123456789-._~:/%[]";
    const char *lower = text_lower(arena, text);
    size_t size = strlen(text);
    while (size && text[size - 1] == '/') size--;
    if (*text && (!text_is_link(lower) || size <= strlen("https:/") || size > EXPLORER_BYTES_MAX ||
                  lower[strspn(lower, ALLOWED)]))
        return refuse("an address such as https://etherscan.io, or \"\" for none", text, err);
    *out = *text ? arena_copy(arena, text, size) : NULL;
    return true;
}

static bool read_slot(int64_t *out, const char *text, struct error *err) {
    wei number;
    if (!wei_parse(&number, text, UNIT_WEI) || number < 0 || number > SLOT_MS_MAX)
        return refuse("whole milliseconds from 0 to 3600000", text, err);
    *out = (int64_t)number;
    return true;
}

static bool read_tip(wei *out, const char *text, struct error *err) {
    wei amount;
    if (!wei_parse(&amount, text, UNIT_GWEI) || amount < 0)
        return refuse("gwei such as 25 or 0.05", text, err);
    *out = amount;
    return true;
}

/* `choices` are in the order of their enum. */
static bool read_choice(struct arena *arena, size_t *out, const char *choices, const char *text,
                        struct error *err) {
    return text_list_find(out, text_split(arena, choices), text) ||
           refuse(arena_printf(arena, "one of %s", choices), text, err);
}

bool chain_set(struct arena *arena, struct chain *chain, const char *fact, const char *text,
               struct error *err) {
    text = text_trim(arena, text, strlen(text));
    if (!strcmp(fact, "name")) return read_label(arena, &chain->name, text, NAME_BYTES_MAX, err);
    if (!strcmp(fact, "coin")) return read_label(arena, &chain->coin, text, COIN_BYTES_MAX, err);
    if (!strcmp(fact, "explorer")) return read_explorer(arena, &chain->explorer, text, err);
    if (!strcmp(fact, "slotMs")) return read_slot(&chain->slot_ms, text, err);
    if (!strcmp(fact, "minTipGwei")) return read_tip(&chain->tip_min, text, err);
    size_t choice;
    if (!strcmp(fact, "billing")) {
        if (!read_choice(arena, &choice, "gasUsed, gasLimit", text, err)) return false;
        chain->billing = (enum billing)choice;
    } else if (!strcmp(fact, "blockTime")) {
        if (!read_choice(arena, &choice, "detect, slots, steps, clock, uneven", text, err))
            return false;
        chain->block_time = (enum block_time)choice;
    } else if (!strcmp(fact, "l1Fee")) {
        if (!read_choice(arena, &choice, "detect, none, op, scroll, mantle", text, err))
            return false;
        chain->l1_fee = (enum l1_fee)choice;
    } else {
        INVARIANT(!strcmp(fact, "blockNumber"));
        if (!read_choice(arena, &choice, "l1, own", text, err)) return false;
        chain->block_number = (enum block_number)choice;
    }
    return true;
}

struct chain chain_find(struct arena *arena, int64_t id) {
    const char *key = arena_printf(arena, "%" PRId64, id);
    struct chain chain = {.name = arena_printf(arena, "chain %s", key), .coin = "coins"};
    struct arena scratch = {0};
    const char *table = embedded_text("src/chain/chains.json");
    const cJSON *entry = json_member(json_parse(&scratch, table, strlen(table)), key);
    struct error err;
    for (const cJSON *fact = entry ? entry->child : NULL; fact; fact = fact->next) {
        if (!strcmp(fact->string, "sources")) continue;
        const char *text = cJSON_IsString(fact) ? fact->valuestring : json_print(&scratch, fact);
        INVARIANT(chain_set(arena, &chain, fact->string, text, &err));
    }
    arena_free(&scratch);
    return chain;
}

const char *chain_amount(struct arena *arena, const struct chain *chain, wei amount) {
    return arena_printf(arena, "%s %s", wei_text(arena, amount, UNIT_ETHER), chain->coin);
}
