#include "cli/init/source.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum { FILE_BYTES_MAX = 64 << 20 }; /* An artifact can hold its syntax tree. */

static bool read_json(struct arena *arena, const cJSON **out, const char *path, struct error *err) {
    char *text;
    if (!file_read_text(arena, &text, path, FILE_BYTES_MAX, err)) return false;
    *out = json_parse(arena, text, strlen(text));
    if (*out) return true;
    if (!text[strspn(text, " \t\r\n")]) return failure(err, ERROR_USAGE, "%s is empty", path);
    if (json_count_values(bytes_of_text(text)) > JSON_VALUES_MAX)
        return failure(err, ERROR_USAGE, "%s has more than %d JSON values", path, JSON_VALUES_MAX);
    return failure(err, ERROR_USAGE,
                   "%s is not JSON, which has no comments, single quotes or trailing commas; give "
                   "an ABI, an artifact or the record of a deployment, as its tool wrote it",
                   path);
}

/* A number, or one in decimal or hex text, as tools and their versions differ. */
static int64_t number_or(const cJSON *json, int64_t otherwise) {
    double value = cJSON_GetNumberValue(json);
    const char *text = cJSON_GetStringValue(json);
    if (text) {
        char *end;
        value = strtod(text, &end);
        if (end == text || *end) return otherwise;
    }
    return value >= 0 && value < 0x1p53 ? (int64_t)value : otherwise;
}

static bool member_address(struct address *out, const cJSON *object, const char *key) {
    return hex_parse_exact(out->bytes, ADDRESS_BYTES, json_text(object, key));
}

/* The member's address with its checksum, or NULL. */
static const char *member_address_text(struct arena *arena, const cJSON *object, const char *key) {
    struct address address;
    return member_address(&address, object, key) ? address_text(arena, &address) : NULL;
}

/* The path up to and with its last slash. */
static const char *folder_of(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return arena_copy(arena, path, slash ? (size_t)(slash + 1 - path) : 0);
}

/* Some tools put an ABI's JSON into a string. */
static bool read_abi(struct arena *arena, struct abi *abi, const cJSON *json, const char *path,
                     struct error *err) {
    const char *text = cJSON_IsString(json) ? json->valuestring : json_text(json, "abi");
    if (!(text ? abi_add_json_text(arena, abi, text, err) : abi_add_json(arena, abi, json, err)))
        return failure_in(err, "%s", path);
    return abi->count || failure(err, ERROR_USAGE,
                                 "%s declares no function or event; for a proxy, give the "
                                 "implementation's ABI and the proxy's --address",
                                 path);
}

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
    const char *folder = folder_of(arena, broadcast);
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
        member_address(&creation.address, entry, address_key))
        *ARENA_PUSH(arena, all->items, all->count) = creation;
}

static struct creations list_creations(struct arena *arena, const cJSON *broadcast) {
    struct creations all = {0};
    const cJSON *transaction, *inner;
    cJSON_ArrayForEach(transaction, json_member(broadcast, "transactions")) {
        const char *sender =
            member_address_text(arena, json_member(transaction, "transaction"), "from");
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
    if (!file_read_text(arena, &text, path, FILE_BYTES_MAX, &(struct error){0}) ||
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
        int64_t number = number_or(json_member(receipt, "blockNumber"), -1);
        if (number >= 0 && (first < 0 || number < first)) first = number;
    }
    return first;
}

/* Picks one of the contracts that a Foundry broadcast created, and reads its artifact. */
static bool read_broadcast(struct arena *arena, struct init_source *out, const cJSON *broadcast,
                           struct init_choice choice, struct error *err) {
    out->chain_id = number_or(json_member(broadcast, "chain"), 0);
    out->deploy_block = first_block(json_member(broadcast, "receipts"));
    struct creations all = list_creations(arena, broadcast);
    if (all.count == 0) return failure(err, ERROR_USAGE, "%s creates no contract", out->path);
    struct text_list artifacts = find_artifacts(arena, out->path);
    name_by_code(arena, all, artifacts);
    const char *path = NULL;
    const cJSON *artifact;
    return pick(arena, out, all, choice, err) &&
           pick_artifact(arena, &path, artifacts, out->name, err) &&
           read_json(arena, &artifact, path, err) &&
           read_abi(arena, &out->abi, artifact, path, err);
}

/* Etherscan's getabi gives the ABI as a string, and its getsourcecode a list of one contract.
 * Either may hold a complaint in the ABI's place. */
static bool read_explorer_reply(struct arena *arena, struct init_source *out, const cJSON *reply,
                                struct error *err) {
    const cJSON *result = json_member(reply, "result"), *contract = cJSON_GetArrayItem(result, 0);
    const cJSON *abi = contract ? json_member(contract, "ABI") : result;
    const char *text = cJSON_GetStringValue(abi);
    if (!text || text[strspn(text, " \t\r\n")] != '[') {
        const char *words = text ? text : json_text(reply, "message");
        return failure(err, ERROR_USAGE, "%s is an explorer's reply without an ABI: %s", out->path,
                       text_printable(arena, words ? words : "it gives no reason"));
    }
    if (!out->name) out->name = json_text(contract, "ContractName");
    const char *implementation = member_address_text(arena, contract, "Implementation");
    if (implementation)
        log_warning("the explorer takes this contract for a proxy; its calls and events are in the "
                    "ABI of %s",
                    implementation);
    return read_abi(arena, &out->abi, abi, out->path, err);
}

/* hardhat-deploy keeps the chain's id in a file beside its records. */
static bool read_chain_file(struct arena *arena, struct init_source *out, struct error *err) {
    const char *path = arena_printf(arena, "%s.chainId", folder_of(arena, out->path));
    char *text;
    if (access(path, F_OK) != 0) return true;
    if (!file_read_text(arena, &text, path, FILE_BYTES_MAX, err)) return false;
    out->chain_id = number_or(json_parse(arena, text, strlen(text)), 0);
    return true;
}

/* hardhat-deploy adds the address and the receipt to an artifact. */
static bool read_artifact(struct arena *arena, struct init_source *out, const cJSON *json,
                          struct error *err) {
    if (!out->name) out->name = json_text(json, "contractName");
    out->has_address = member_address(&out->address, json, "address");
    const cJSON *receipt = json_member(json, "receipt");
    struct address created; /* Unknown where a factory made the contract. */
    bool is_of_another = member_address(&created, receipt, "contractAddress") &&
                         !address_equal(&created, &out->address);
    if (out->has_address && !is_of_another)
        out->deploy_block = number_or(json_member(receipt, "blockNumber"), -1);
    out->deployer = member_address_text(arena, receipt, "from");
    if (out->has_address && !out->chain_id && !read_chain_file(arena, out, err)) return false;
    const cJSON *metadata_abi = json_member(json_member(json, "output"), "abi");
    return read_abi(arena, &out->abi, metadata_abi ? metadata_abi : json, out->path, err);
}

static bool is_chosen(const cJSON *entry, const char *name, struct init_choice choice) {
    if (choice.name)
        return strcasecmp(choice.name, name) == 0 || strcmp(choice.name, entry->string) == 0;
    struct address address;
    return !choice.address || !member_address(&address, entry, "address") ||
           address_equal(&address, choice.address);
}

/* hardhat-deploy's export and solc's --combined-json list artifacts by name, or by "file:name". */
static bool read_collection(struct arena *arena, struct init_source *out, const cJSON *json,
                            struct init_choice choice, struct error *err) {
    struct text_list keys = {0};
    const cJSON *entry, *chosen = NULL;
    size_t matches = 0;
    cJSON_ArrayForEach(entry, json_member(json, "contracts")) {
        const char *colon = strrchr(entry->string, ':'), *name = colon ? colon + 1 : entry->string;
        text_list_add(arena, &keys, text_printable(arena, entry->string));
        if (!is_chosen(entry, name, choice)) continue;
        matches++;
        chosen = entry;
        out->name = name;
    }
    if (matches != 1)
        return failure(err, ERROR_USAGE, "pick one of the contracts in %s with --contract: %s",
                       out->path, text_join(arena, keys, ", "));
    out->chain_id = number_or(json_member(json, "chainId"), 0);
    return read_artifact(arena, out, chosen, err);
}

static bool read_any(struct arena *arena, struct init_source *out, const cJSON *json,
                     struct init_choice choice, struct error *err) {
    if (json_member(json, "transactions")) return read_broadcast(arena, out, json, choice, err);
    out->name = choice.name;
    if (json_member(json, "abi")) return read_artifact(arena, out, json, err);
    if (cJSON_IsObject(json_member(json, "contracts")))
        return read_collection(arena, out, json, choice, err);
    if (json_member(json, "deployments"))
        return failure(err, ERROR_USAGE,
                       "%s is a broadcast to several chains; give the contract's artifact with "
                       "--address",
                       out->path);
    return json_member(json, "result") ? read_explorer_reply(arena, out, json, err)
                                       : read_artifact(arena, out, json, err);
}

bool init_source_read(struct arena *arena, struct init_source *out, const char *path,
                      struct init_choice choice, struct error *err) {
    *out = (struct init_source){.path = path, .deploy_block = -1};
    const cJSON *json;
    if (!read_json(arena, &json, path, err) || !read_any(arena, out, json, choice, err))
        return false;
    const char *file = path + strlen(folder_of(arena, path));
    if (!out->name || !*out->name) out->name = arena_copy(arena, file, strcspn(file, "."));
    return true;
}
