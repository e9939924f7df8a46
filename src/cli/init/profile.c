#include "cli/init/profile.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { NAME_BYTES_KEPT = 48 };

static const char HEADER[] =
    "# What keepwatch does for %s. Addresses are in manifest.json, and settings in .env.\n"
    "name: %s\n"
    "core: %s # Its address keys the stored state.\n"
    "\n"
    "contracts:\n";

static const char ACTIONS_HEADER[] =
    "\n"
    "# Addresses that must never be the gas wallet. A key that the manifest lacks is skipped.\n"
    "privileged: [manifest.deployer]\n"
    "\n"
    "# The keeper's calls, in order of preference. Uncomment those that anyone may make, replace\n"
    "# the zeros with real arguments, and try them with `keepwatch keeper once`. Useful keys:\n"
    "#   when: %s.isDue()   a condition on views, beside or instead of `every`\n"
    "#   expected: [NotDue]   errors or \"revert strings\" that only mean \"not now\"\n"
    "#   bounty: result   what the call pays in wei, if it returns that\n"
    "actions:\n";

static const char ANNOUNCE_HEADER[] =
    "\n"
    "# The relay's texts. Delete what should not be announced, or add a condition: `when: x > 0`.\n"
    "# Filters shape a value: {amount | ether}, {amount | units(6)}, {owner | short}.\n"
    "announce:\n";

static bool is_among(struct arena *arena, const char *name, const char *words) {
    size_t index;
    return text_list_find(&index, text_split(arena, words), name);
}

/* A file's name can hold anything. */
static char *as_word(struct arena *arena, const char *name) {
    char *word = arena_printf(arena, "%s%.*s", isalpha((unsigned char)*name) ? "" : "Contract",
                              NAME_BYTES_KEPT, name);
    for (char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at)) *at = '_';
    return word;
}

const char *init_profile_key(struct arena *arena, const char *contract) {
    char *key = as_word(arena, contract);
    /* As in Vault to vault, and ERCVault to ercVault. */
    for (char *at = key; isupper(*at) && (at == key || !islower(at[1])); at++)
        *at = (char)tolower(*at);
    bool is_taken = is_among(arena, key,
                             "and or not if range true false null manifest block tx log args "
                             "wallet item result chainId deployBlock deployer");
    return is_taken ? arena_printf(arena, "%sContract", key) : key;
}

/* A call picks its overload by its arguments, and a literal can fit two. So each further function
 * of the same name and arity is declared on a later shelf: an ABI of its own. */
static size_t shelf_of(const struct abi *abi, const struct abi_item *item) {
    size_t shelf = 0;
    for (const struct abi_item *other = abi->items; other < item; other++)
        shelf += item->kind == ABI_FUNCTION && other->kind == ABI_FUNCTION &&
                 other->inputs->size == item->inputs->size && strcmp(other->name, item->name) == 0;
    return shelf;
}

static void append_contracts(struct buffer *out, const char *key, const struct abi *abi) {
    buffer_printf(out, "  %s:\n    address: manifest.%s\n    abi:\n", key, key);
    for (size_t shelf = 0, left = abi->count; left; shelf++) {
        if (shelf)
            buffer_printf(out, "  %s_%zu: # Overloads, called as %s_%zu(%s).name(...).\n    abi:\n",
                          key, shelf + 1, key, shelf + 1, key);
        for (size_t i = 0; i < abi->count; i++) {
            if (shelf_of(abi, &abi->items[i]) != shelf) continue;
            buffer_printf(out, "      - %s\n", abi_signature_text(out->arena, &abi->items[i]));
            left--;
        }
    }
}

static void append_zero(struct buffer *out, const struct abi_type *type);

static void append_zeros(struct buffer *out, const struct abi_type *type, const char *brackets) {
    buffer_char(out, brackets[0]);
    for (size_t i = 0; i < type->size; i++) {
        if (i) buffer_puts(out, ", ");
        append_zero(out, type->element ? type->element : type->fields[i].type);
    }
    buffer_char(out, brackets[1]);
}

static void append_zero(struct buffer *out, const struct abi_type *type) {
    static const uint8_t ZEROS[WORD_BYTES];
    switch (type->kind) {
    case ABI_UINT:
    case ABI_INT: buffer_puts(out, "0"); break;
    case ABI_BOOL: buffer_puts(out, "false"); break;
    case ABI_STRING: buffer_puts(out, "''"); break;
    case ABI_ADDRESS: hex_append(out, (struct bytes){ZEROS, ADDRESS_BYTES}); break;
    case ABI_FIXED_BYTES:
    case ABI_BYTES: hex_append(out, (struct bytes){ZEROS, type->size}); break;
    case ABI_ARRAY:
    case ABI_FIXED_ARRAY:
    case ABI_TUPLE: append_zeros(out, type, "[]"); break;
    }
}

static void append_action(struct buffer *out, const char *key, const struct abi *abi,
                          const struct abi_item *function) {
    size_t namesakes = 0, shelf = shelf_of(abi, function);
    for (const struct abi_item *other = abi->items; other < function; other++)
        namesakes += other->kind == ABI_FUNCTION &&
                     strncasecmp(other->name, function->name, NAME_BYTES_KEPT) == 0;
    buffer_printf(out, "  # - name: \"%.*s", NAME_BYTES_KEPT, function->name);
    if (namesakes) buffer_printf(out, "-%zu", namesakes + 1);
    buffer_printf(out, "\"\n  #   every: 1h\n  #   call: %s", key);
    if (shelf) buffer_printf(out, "_%zu(%s)", shelf + 1, key);
    buffer_printf(out, ".%s", function->name);
    append_zeros(out, function->inputs, "()");
    for (size_t i = 0; i < function->inputs->size; i++) {
        const struct abi_field *field = &function->inputs->fields[i];
        buffer_printf(out, "%s %s", i ? "," : " #",
                      *field->name ? field->name : field->type->canonical);
    }
    buffer_char(out, '\n');
}

static void append_announcement(struct buffer *out, const char *key, const char *title,
                                const struct abi *abi, const struct abi_item *event) {
    if (event->anonymous) {
        buffer_printf(out, "  # %s is anonymous, so its logs cannot be told from others.\n",
                      event->name);
        return;
    }
    /* Events that differ only in what is indexed share one entry, but maybe not their names. */
    bool is_overloaded = false, has_twin = false;
    for (const struct abi_item *other = abi->items; other < abi->items + abi->count; other++) {
        if (other == event || other->kind != ABI_EVENT || strcmp(other->name, event->name) != 0)
            continue;
        is_overloaded = true;
        if (!hash_equal(&other->hash, &event->hash)) continue;
        if (other < event) return;
        has_twin = true;
    }
    buffer_printf(out, "  - event: %s.%s\n    text: \"%s: %s", key,
                  is_overloaded ? event->canonical : event->name, title, event->name);
    for (size_t i = 0; i < event->inputs->size; i++) {
        const char *name = event->inputs->fields[i].name;
        buffer_printf(out, "%s%s%s", i ? ", " : " (", name, *name ? " " : "");
        if (!*name || has_twin || is_among(out->arena, name, "and or not tx args"))
            buffer_printf(out, "{args[%zu]}", i);
        else
            buffer_printf(out, "{%s}", name);
    }
    buffer_printf(out, "%s in {tx.hash | short}\"\n", event->inputs->size ? ")" : "");
}

char *init_profile_text(struct arena *arena, const char *contract, const struct abi *abi) {
    const char *key = init_profile_key(arena, contract), *title = as_word(arena, contract);
    const struct abi_item *end = abi->items + abi->count;
    struct buffer out = {.arena = arena};
    buffer_printf(&out, HEADER, title, key, key);
    append_contracts(&out, key, abi);
    buffer_printf(&out, ACTIONS_HEADER, key);
    for (const struct abi_item *item = abi->items; item < end; item++)
        if (item->kind == ABI_FUNCTION && item->mutability < ABI_VIEW)
            append_action(&out, key, abi, item);
    buffer_puts(&out, ANNOUNCE_HEADER);
    for (const struct abi_item *item = abi->items; item < end; item++)
        if (item->kind == ABI_EVENT) append_announcement(&out, key, title, abi, item);
    return buffer_text(&out);
}
