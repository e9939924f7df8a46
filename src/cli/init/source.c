#include "cli/init/source.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/init/foundry.h"
#include "cli/init/json_file.h"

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

static bool read_broadcast(struct arena *arena, struct init_source *out, const cJSON *broadcast,
                           struct init_choice choice, struct error *err) {
    const char *path;
    const cJSON *artifact;
    return init_foundry_read(arena, out, &path, broadcast, choice, err) &&
           init_json_read(arena, &artifact, path, err) &&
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
    const char *implementation = init_json_address_text(arena, contract, "Implementation");
    if (implementation)
        log_warning("the explorer takes this contract for a proxy; its calls and events are in the "
                    "ABI of %s",
                    implementation);
    return read_abi(arena, &out->abi, abi, out->path, err);
}

/* hardhat-deploy keeps the chain's id in a file beside its records. */
static bool read_chain_file(struct arena *arena, struct init_source *out, struct error *err) {
    const char *path = arena_printf(arena, "%s.chainId", init_folder_of(arena, out->path));
    char *text;
    if (access(path, F_OK) != 0) return true;
    if (!init_json_text(arena, &text, path, err)) return false;
    out->chain_id = init_json_number(json_parse(arena, text, strlen(text)), 0);
    return true;
}

/* hardhat-deploy adds the address and the receipt to an artifact. */
static bool read_artifact(struct arena *arena, struct init_source *out, const cJSON *json,
                          struct error *err) {
    if (!out->name) out->name = json_text(json, "contractName");
    out->has_address = init_json_address(&out->address, json, "address");
    const cJSON *receipt = json_member(json, "receipt");
    struct address created; /* Unknown where a factory made the contract. */
    bool is_of_another = init_json_address(&created, receipt, "contractAddress") &&
                         !address_equal(&created, &out->address);
    if (out->has_address && !is_of_another)
        out->deploy_block = init_json_number(json_member(receipt, "blockNumber"), -1);
    out->deployer = init_json_address_text(arena, receipt, "from");
    if (out->has_address && !out->chain_id && !read_chain_file(arena, out, err)) return false;
    const cJSON *metadata_abi = json_member(json_member(json, "output"), "abi");
    return read_abi(arena, &out->abi, metadata_abi ? metadata_abi : json, out->path, err);
}

static bool is_chosen(const cJSON *entry, const char *name, struct init_choice choice) {
    if (choice.name)
        return strcasecmp(choice.name, name) == 0 || strcmp(choice.name, entry->string) == 0;
    struct address address;
    return !choice.address || !init_json_address(&address, entry, "address") ||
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
    out->chain_id = init_json_number(json_member(json, "chainId"), 0);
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
    if (!init_json_read(arena, &json, path, err) || !read_any(arena, out, json, choice, err))
        return false;
    const char *file = path + strlen(init_folder_of(arena, path));
    if (!out->name || !*out->name) out->name = arena_copy(arena, file, strcspn(file, "."));
    return true;
}
