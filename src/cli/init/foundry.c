#include "cli/init/foundry.h"

#include <glob.h>
#include <string.h>

#include "base/text.h"
#include "cli/init/json_file.h"

struct creation {
    const char *name; /* NULL if unknown. */
    struct address address;
    const char *deployer;
    const char *init_code; /* NULL unless another contract made it. */
};

struct creations {
    struct creation *items;
    size_t count;
};

/* A broadcast lies in <project>/broadcast/<script>/<chain>/ or its dry-run/, and an artifact in
 * <project>/out/ or whatever foundry.toml calls that folder. */
static struct text_list find_artifacts(struct arena *arena, const char *broadcast) {
    const char *folder = init_folder_of(arena, broadcast);
    struct buffer pattern = {.arena = arena};
    for (const char *at = folder; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
    buffer_printf(&pattern, "%s../../../*/*.sol/*.json", strstr(folder, "/dry-run/") ? "../" : "");
    struct text_list paths = {0};
    glob_t found = {0};
    if (glob(buffer_text(&pattern), 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            text_list_add(arena, &paths, arena_strdup(arena, found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static const char *artifact_name(struct arena *arena, const char *path) {
    const char *file = strrchr(path, '/') + 1;
    return arena_copy(arena, file, strlen(file) - strlen(".json"));
}

static void add_creation(struct arena *arena, struct creations *all, const cJSON *entry,
                         const char *address_key, const char *deployer) {
    const char *kind = json_text(entry, "transactionType");
    struct creation creation = {json_text(entry, "contractName"), .deployer = deployer,
                                .init_code = json_text(entry, "initCode")};
    if (creation.name && !*creation.name) creation.name = NULL;
    if (kind && strncasecmp(kind, "CREATE", strlen("CREATE")) == 0 &&
        init_json_address(&creation.address, entry, address_key))
        *ARENA_PUSH(arena, all->items, all->count) = creation;
}

static struct creations list_creations(struct arena *arena, const cJSON *broadcast) {
    struct creations all = {0};
    const cJSON *transaction, *inner;
    cJSON_ArrayForEach(transaction, json_member(broadcast, "transactions")) {
        const char *sender =
            init_json_address_text(arena, json_member(transaction, "transaction"), "from");
        add_creation(arena, &all, transaction, "contractAddress", sender);
        cJSON_ArrayForEach(inner, json_member(transaction, "additionalContracts"))
            add_creation(arena, &all, inner, "address", sender);
    }
    return all;
}

static const char *without_0x(const char *hex) {
    return strncmp(hex, "0x", 2) == 0 ? hex + 2 : hex;
}

/* "" for an interface, or a file that is no artifact. */
static const char *read_bytecode(struct arena *arena, const char *path) {
    char *text;
    struct bytes member;
    if (!init_json_text(arena, &text, path, &(struct error){0}) ||
        !json_find_member(&member, bytes_of_text(text), "bytecode"))
        return "";
    const char *hex =
        json_text(json_parse(arena, (const char *)member.data, member.size), "object");
    return hex ? without_0x(hex) : "";
}

static bool lacks_name(const struct creation *creation) {
    return !creation->name && creation->init_code;
}

/* Older versions of Foundry do not name a contract that another made. Its init code is its
 * artifact's bytecode, followed by the constructor's arguments. */
static void name_by_code(struct arena *arena, struct creations all, struct text_list artifacts) {
    size_t unnamed = 0;
    for (size_t i = 0; i < all.count; i++) unnamed += lacks_name(&all.items[i]);
    struct arena scratch = {0};
    for (size_t file = 0; unnamed && file < artifacts.count; file++, arena_reset(&scratch)) {
        const char *code = read_bytecode(&scratch, artifacts.items[file]);
        size_t size = strlen(code);
        for (size_t i = 0; size && i < all.count; i++) {
            struct creation *creation = &all.items[i];
            if (!lacks_name(creation) || strncmp(without_0x(creation->init_code), code, size) != 0)
                continue;
            creation->name = artifact_name(arena, artifacts.items[file]);
            unnamed--;
        }
    }
    arena_free(&scratch);
}

static bool ask_for_choice(struct arena *arena, struct creations all, struct error *err) {
    struct text_list lines = {0};
    for (const struct creation *one = all.items; one < all.items + all.count; one++)
        text_list_add(
            arena, &lines,
            arena_printf(arena, "%s at %s",
                         one->name ? text_printable(arena, one->name) : "one without a name",
                         address_text(arena, &one->address)));
    return failure(err, ERROR_USAGE,
                   "pick one of the broadcast's contracts with --contract or --address: %s",
                   text_join(arena, lines, ", "));
}

/* With both a name and an address, the name gives the ABI: the address may be a proxy's. */
static bool pick(struct arena *arena, struct init_source *out, struct creations all,
                 struct init_choice choice, struct error *err) {
    const struct creation *named = NULL, *placed = NULL;
    size_t namesakes = 0;
    for (const struct creation *one = all.items; one < all.items + all.count; one++) {
        if (choice.address && address_equal(choice.address, &one->address)) placed = one;
        if (choice.name && !(one->name && strcasecmp(choice.name, one->name) == 0)) continue;
        named = one;
        namesakes++;
    }
    if (choice.address && !choice.name) named = placed;
    if (choice.address ? !named && !placed : namesakes != 1) return ask_for_choice(arena, all, err);
    const struct creation *chosen = placed ? placed : named;
    INVARIANT(chosen);
    out->name = named ? named->name : choice.name;
    out->has_address = true;
    out->address = chosen->address;
    out->deployer = chosen->deployer;
    return out->name ||
           failure(err, ERROR_USAGE,
                   "the broadcast does not name the contract at %s, and no artifact has its code; "
                   "give that as --address, and its name as --contract",
                   address_text(arena, &out->address));
}

static bool pick_artifact(struct arena *arena, const char **out, struct text_list artifacts,
                          const char *name, struct error *err) {
    size_t count = 0;
    for (size_t i = 0; i < artifacts.count; i++) {
        if (strcmp(artifact_name(arena, artifacts.items[i]), name) != 0) continue;
        *out = artifacts.items[i];
        count++;
    }
    return count == 1 ||
           failure(err, ERROR_USAGE,
                   "a broadcast holds no ABI, and its project has %zu artifacts named %s; "
                   "run `forge build`, or give the artifact itself with --address",
                   count, text_printable(arena, name));
}

/* The script's first block: no later than any of its contracts. */
static int64_t first_block(const cJSON *receipts) {
    int64_t first = -1;
    const cJSON *receipt;
    cJSON_ArrayForEach(receipt, receipts) {
        int64_t number = init_json_number(json_member(receipt, "blockNumber"), -1);
        if (number >= 0 && (first < 0 || number < first)) first = number;
    }
    return first;
}

bool init_foundry_read(struct arena *arena, struct init_source *out, const char **artifact,
                       const cJSON *broadcast, struct init_choice choice, struct error *err) {
    out->chain_id = init_json_number(json_member(broadcast, "chain"), 0);
    out->deploy_block = first_block(json_member(broadcast, "receipts"));
    struct creations all = list_creations(arena, broadcast);
    if (all.count == 0) return failure(err, ERROR_USAGE, "%s creates no contract", out->path);
    struct text_list artifacts = find_artifacts(arena, out->path);
    name_by_code(arena, all, artifacts);
    return pick(arena, out, all, choice, err) &&
           pick_artifact(arena, artifact, artifacts, out->name, err);
}
