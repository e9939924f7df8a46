#include "cli/init/source.h"

#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum { SOURCE_BYTES_MAX = 64 << 20 }; /* An artifact can hold its syntax tree. */

static bool read_json(struct arena *arena, const cJSON **out, const char *path, struct error *err) {
    char *text;
    if (!file_read_text(arena, &text, path, SOURCE_BYTES_MAX, err)) return false;
    if (json_count_values(bytes_of_text(text)) > JSON_VALUES_MAX)
        return failure(err, ERROR_USAGE, "%s has more than %d JSON values", path, JSON_VALUES_MAX);
    *out = json_parse(arena, text, strlen(text));
    return *out || failure(err, ERROR_USAGE,
                           "%s is not JSON; give an ABI, a Foundry or Hardhat artifact, or a "
                           "Foundry broadcast",
                           path);
}

static bool read_abi(struct arena *arena, struct abi *abi, const cJSON *json, const char *path,
                     struct error *err) {
    if (!abi_add_json(arena, abi, json, err)) return failure_in(err, "%s", path);
    return abi->count || failure(err, ERROR_USAGE, "%s declares no function or event", path);
}

static bool parse_address(struct address *out, const cJSON *object, const char *key) {
    return hex_parse_exact(out->bytes, ADDRESS_BYTES, json_text(object, key));
}

/* A broadcast lies in <project>/broadcast/<script>/<chain>/, and an artifact in <project>/out/ or
 * whatever foundry.toml calls that folder. */
static bool find_artifact(struct arena *arena, const char **out, const char *broadcast,
                          const char *name, struct error *err) {
    struct buffer pattern = {.arena = arena};
    for (const char *at = broadcast; at < basename(broadcast); at++)
        buffer_printf(&pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
    buffer_printf(&pattern, "../../../*/*.sol/%s.json", name);
    glob_t found = {0};
    size_t count = glob(buffer_text(&pattern), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    *out = count == 1 ? arena_strdup(arena, found.gl_pathv[0]) : NULL;
    globfree(&found);
    return *out || failure(err, ERROR_USAGE,
                           "a broadcast holds no ABI, and its project has %zu artifacts named %s; "
                           "run `forge build`, or give the artifact itself with --address",
                           count, name);
}

static bool is_creation(const cJSON *transaction) {
    const char *kind = json_text(transaction, "transactionType");
    return kind && strncmp(kind, "CREATE", strlen("CREATE")) == 0 &&
           json_text(transaction, "contractName");
}

static bool pick_creation(struct arena *arena, struct init_source *out, const cJSON *broadcast,
                          const char *contract, const struct address *address, struct error *err) {
    struct text_list all = {0};
    size_t matches = 0;
    const cJSON *transaction;
    cJSON_ArrayForEach(transaction, json_member(broadcast, "transactions")) {
        struct address created, sender;
        if (!is_creation(transaction) || !parse_address(&created, transaction, "contractAddress"))
            continue;
        const char *name = json_text(transaction, "contractName");
        text_list_add(arena, &all,
                      arena_printf(arena, "%s at %s", name, address_text(arena, &created)));
        if (contract ? strcasecmp(contract, name) != 0
                     : address && !address_equal(address, &created))
            continue;
        matches++;
        out->name = name;
        if (parse_address(&sender, json_member(transaction, "transaction"), "from"))
            out->deployer = address_text(arena, &sender);
        if (matches == 1 || (address && address_equal(address, &created))) out->address = created;
    }
    if (all.count == 0) return failure(err, ERROR_USAGE, "%s creates no named contract", out->path);
    return matches == 1 || (matches && address) ||
           failure(err, ERROR_USAGE,
                   "pick one of the broadcast's contracts with --contract or --address: %s",
                   text_join(arena, all, ", "));
}

/* The script's first block: no later than any of its contracts. */
static int64_t first_block(const cJSON *receipts) {
    int64_t first = -1, number;
    const cJSON *receipt;
    cJSON_ArrayForEach(receipt, receipts) {
        if (!hex_parse_quantity(&number, json_text(receipt, "blockNumber"))) continue;
        if (first < 0 || number < first) first = number;
    }
    return first;
}

static int64_t whole_number(const cJSON *json, int64_t otherwise) {
    double value = cJSON_GetNumberValue(json);
    return value >= 0 && value < 0x1p53 ? (int64_t)value : otherwise;
}

static bool read_broadcast(struct arena *arena, struct init_source *out, const cJSON *broadcast,
                           const char *contract, const struct address *address, struct error *err) {
    out->has_address = true;
    out->chain_id = whole_number(json_member(broadcast, "chain"), 0);
    out->deploy_block = first_block(json_member(broadcast, "receipts"));
    const char *path;
    const cJSON *artifact;
    return pick_creation(arena, out, broadcast, contract, address, err) &&
           find_artifact(arena, &path, out->path, out->name, err) &&
           read_json(arena, &artifact, path, err) &&
           read_abi(arena, &out->abi, artifact, path, err);
}

bool init_source_read(struct arena *arena, struct init_source *out, const char *path,
                      const char *contract, const struct address *address, struct error *err) {
    *out = (struct init_source){.path = path, .deploy_block = -1};
    const cJSON *json;
    if (!read_json(arena, &json, path, err)) return false;
    if (json_member(json, "transactions"))
        return read_broadcast(arena, out, json, contract, address, err);
    out->name = contract ? contract : json_text(json, "contractName");
    if (!out->name) out->name = arena_copy(arena, basename(path), strcspn(basename(path), "."));
    /* hardhat-deploy adds the address to an artifact. */
    out->has_address = parse_address(&out->address, json, "address");
    return read_abi(arena, &out->abi, json, path, err);
}
