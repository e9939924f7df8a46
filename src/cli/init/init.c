/* `keepwatch init`: makes the files in memory, checks that they load, then writes all or none. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/init/bind.h"
#include "cli/init/chain.h"
#include "cli/init/profile.h"
#include "profile/load.h"
#include "profile/manifest.h"

enum { ANVIL_CHAIN_ID = 31337, GETH_DEV_CHAIN_ID = 1337 };
enum file_id { FILE_PROFILE, FILE_MANIFEST, FILE_ENV, FILE_COUNT };

static const char *const FILE_NAMES[] = {"profile.yaml", "manifest.json", ".env"};
static const char MANIFEST_PREFIX[] = "manifest.";

static const char ENV_TEXT[] =
    "# keepwatch's settings. The URL and the key are secrets: keep this file out of git.\n"
    "RPC_URL='%s'\n"
    "DEPLOYMENT=manifest.json\n"
    "PROFILE=profile.yaml\n"
    "%s\n"
    "# Nothing is signed or published until this is false and `keepwatch accept` has passed.\n"
    "DRY_RUN=true\n"
    "\n"
    "# The keeper's gas wallet. Give it a key that nothing else uses.\n"
    "# KEEPER_PRIVATE_KEY=\n"
    "%s\n"
    "# Where the relay posts: webhook, x, telegram, discord, slack, bluesky or mastodon.\n"
    "# RELAY_PUBLISH=true\n"
    "# PUBLISH_TO=discord\n"
    "# DISCORD_WEBHOOK_URL=\n";

static const char ENV_DEVELOPMENT_TEXT[] =
    "\n"
    "# A development node finalizes nothing while it is idle. Remove this for a real network.\n"
    "FINALITY=0\n";

struct entry {
    const char *key; /* NULL for the core. */
    struct address address;
};

struct init {
    const struct invocation *invocation;
    struct arena *arena;
    struct entry *entries; /* The manifest's addresses. */
    size_t entry_count;
    const char *core_key;
    const char *deployer;
    struct init_deployment core;
    bool is_deployed; /* The core's address is known, so there is a manifest and a .env. */
    struct init_binding binding;
    struct init_limits limits;
    const char *texts[FILE_COUNT];
};

static bool read_addresses(struct init *init, struct error *err) {
    const char *option = init->invocation->options[OPTION_ADDRESS];
    struct text_list items = text_split(init->arena, option ? option : "");
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i], *equals = strchr(item, '=');
        struct entry *entry = ARENA_PUSH(init->arena, init->entries, init->entry_count);
        if (equals) entry->key = arena_copy(init->arena, item, (size_t)(equals - item));
        if (!address_parse(&entry->address, equals ? equals + 1 : item, err))
            return failure_in(err, "%s", "--address");
    }
    return true;
}

/* The entry without a name, or with the core's. */
static const struct address *given_core(const struct init *init) {
    for (size_t i = 0; i < init->entry_count; i++) {
        const struct entry *entry = &init->entries[i];
        if (!entry->key || (init->core_key && strcmp(entry->key, init->core_key) == 0))
            return &entry->address;
    }
    return NULL;
}

static bool looks_like_proxy(const struct abi *abi) {
    bool tells_upgrades = false;
    for (size_t i = 0; i < abi->count; i++) {
        if (abi->items[i].kind == ABI_FUNCTION) return false;
        tells_upgrades |= strstr(abi->items[i].name, "Upgraded") != NULL;
    }
    return tells_upgrades;
}

static bool draft_from_source(struct init *init, struct error *err) {
    const struct invocation *invocation = init->invocation;
    if (invocation->arguments.count != 1)
        return failure(err, ERROR_USAGE,
                       "give one ABI, artifact or broadcast file, or a built-in --profile to copy; "
                       "see keepwatch init --help");
    struct init_source source;
    struct init_choice choice = {invocation->options[OPTION_CONTRACT], given_core(init)};
    if (!init_source_read(init->arena, &source, invocation->arguments.items[0], choice, err))
        return false;
    if (looks_like_proxy(&source.abi))
        log_warning("%s looks like a proxy, whose own ABI has no calls; give the implementation's "
                    "ABI or --contract, and the proxy's --address",
                    text_printable(init->arena, source.name));
    init->core_key = init_profile_key(init->arena, source.name);
    const struct address *address = given_core(init);
    if (!address && !source.has_address)
        return failure(err, ERROR_USAGE, "%s holds no address; add --address", source.path);
    /* Another address is a proxy's, say, and the file knows nothing of its deployment. */
    if (source.has_address && (!address || address_equal(address, &source.address)))
        init->core = (struct init_deployment){source.address, source.chain_id,
                                              .deploy_block = source.deploy_block};
    else
        init->core.address = *address;
    init->is_deployed = true;
    init->deployer = source.deployer;
    init->texts[FILE_PROFILE] = init_profile_text(init->arena, source.name, &source.abi);
    return true;
}

/* The manifest's key that holds a contract's address, or NULL. */
static const char *manifest_key(const struct document *address) {
    size_t size = strlen(MANIFEST_PREFIX);
    return address && !strncmp(address->text, MANIFEST_PREFIX, size) ? address->text + size : NULL;
}

static bool draft_from_built_in(struct init *init, const char *name, struct error *err) {
    struct arena *arena = init->arena;
    const char *text = embedded_text(arena_printf(arena, "profiles/%s.yaml", name));
    if (!text)
        return failure(err, ERROR_USAGE, "no profile %s is built in%s", name,
                       text_suggest(arena, name, source_built_in_names(arena, "profiles/")));
    const struct document *root;
    if (!document_parse(arena, &root, name, text, err)) return false;
    const struct document *core = document_get(root, "core");
    const struct document *contract = document_get(document_get(root, "contracts"), core->text);
    init->core_key = manifest_key(contract ? document_get(contract, "address") : core);
    INVARIANT(init->core_key);
    const struct address *address = given_core(init);
    if (!address && (init->entries || init->invocation->options[OPTION_RPC_URL]))
        return failure(err, ERROR_USAGE, "a manifest for %s needs --address %s=0x...", name,
                       init->core_key);
    if (address) init->core.address = *address;
    init->is_deployed = address;

    struct text_list paths = init->invocation->arguments;
    struct init_choice choice = {init->invocation->options[OPTION_CONTRACT], NULL};
    struct init_source *sources = ARENA_NEW(arena, struct init_source, paths.count);
    for (size_t i = 0; i < paths.count; i++)
        if (!init_source_read(arena, &sources[i], paths.items[i], choice, err)) return false;
    if (paths.count && !init_bind(arena, &init->binding, text, root, sources, paths.count, err))
        return false;
    init->texts[FILE_PROFILE] = paths.count ? init->binding.text : text;
    return true;
}

static void append_entry(struct buffer *out, const char *key, const char *address) {
    struct buffer quoted = {.arena = out->arena};
    json_put_text(&quoted, NULL, key);
    buffer_printf(out, ",\n  %s: \"%s\"", buffer_text(&quoted), address);
}

static const char *manifest_text(const struct init *init) {
    struct arena *arena = init->arena;
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "{\n  \"chainId\": %" PRId64 ",\n  \"deployBlock\": %" PRId64,
                  init->core.chain_id, init->core.deploy_block);
    append_entry(&out, init->core_key, address_text(arena, &init->core.address));
    const char *deployer = init->deployer;
    for (size_t i = 0; i < init->entry_count; i++) {
        const struct entry *entry = &init->entries[i];
        if (entry->key && strcmp(entry->key, "deployer") == 0) deployer = NULL;
        if (&entry->address != given_core(init))
            append_entry(&out, entry->key ? entry->key : init->core_key,
                         address_text(arena, &entry->address));
    }
    if (deployer) append_entry(&out, "deployer", deployer);
    buffer_puts(&out, "\n}\n");
    return buffer_text(&out);
}

static bool draft_deployment(struct init *init, struct error *err) {
    struct settings *settings = init->invocation->settings;
    const char *option = init->invocation->options[OPTION_RPC_URL];
    /* As a setting, it is checked and kept secret like any other. */
    if (option) settings_override(settings, "RPC_URL", option);
    struct text_list urls;
    if (!settings_list(settings, &urls, "RPC_URL", err)) return false;
    if (!urls.count) return failure(err, ERROR_USAGE, "add --rpc-url, or set RPC_URL");
    const char *joined = text_join(init->arena, urls, ",");
    if (strchr(joined, '\'')) return failure(err, ERROR_USAGE, "write a ' in the RPC URL as %%27");
    if (!init_chain_complete(init->arena, &init->core, settings, err)) return false;
    int64_t id = init->core.chain_id;
    bool is_development = id == ANVIL_CHAIN_ID || id == GETH_DEV_CHAIN_ID;
    struct chain chain = chain_find(init->arena, id);
    init->limits = init_limits_fit(init->arena, &init->core.fees, &chain);
    init->texts[FILE_MANIFEST] = manifest_text(init);
    init->texts[FILE_ENV] =
        arena_printf(init->arena, ENV_TEXT, joined, is_development ? ENV_DEVELOPMENT_TEXT : "",
                     init->limits.text);
    return true;
}

/* Lets a profile be checked without a deployment. */
static const char *stand_in_manifest(struct arena *arena, const struct document *root) {
    const struct document *contracts = document_get(root, "contracts");
    struct buffer out = {.arena = arena};
    buffer_puts(&out, "{\"chainId\": 1");
    for (size_t i = 0; i < contracts->count; i++) {
        const char *key = manifest_key(document_get(&contracts->items[i], "address"));
        if (key) append_entry(&out, key, address_text(arena, &(struct address){{1}}));
    }
    buffer_char(&out, '}');
    return buffer_text(&out);
}

/* Only a built-in profile may need the operator's hand; anything else that does not load fails. */
static bool check_drafts(const struct init *init, struct error *err) {
    struct arena *arena = init->arena;
    if (!init->is_deployed && !init->binding.text) return true;
    struct manifest manifest = {.name = FILE_NAMES[FILE_MANIFEST]};
    const struct document *root;
    if (!document_parse(arena, &root, FILE_NAMES[FILE_PROFILE], init->texts[FILE_PROFILE], err))
        return false;
    const char *text =
        init->is_deployed ? init->texts[FILE_MANIFEST] : stand_in_manifest(arena, root);
    if (!document_parse(arena, &manifest.document, manifest.name, text, err)) return false;
    settings_override(init->invocation->settings, "ACTIONS", ""); /* It names another profile's. */
    const struct profile *profile;
    if (profile_compile(arena, &profile, root, &manifest, init->invocation->settings, err))
        return true;
    if (!init->invocation->options[OPTION_PROFILE]) return false;
    log_warning("edit the files before use, starting here: %s", err->message);
    return true;
}

static const char *path_of(const struct init *init, enum file_id file) {
    const char *folder = init->invocation->options[OPTION_DIR];
    return folder ? arena_printf(init->arena, "%s/%s", folder, FILE_NAMES[file]) : FILE_NAMES[file];
}

static bool cannot_write(const char *path, struct error *err) {
    if (errno == EEXIST)
        return failure(err, ERROR_USAGE,
                       "%s exists, and init overwrites nothing; name another folder with --dir",
                       path);
    return failure(err, ERROR_FAULT, "cannot write %s: %s", path, strerror(errno));
}

static bool write_new(const char *path, const char *text, mode_t mode, struct error *err) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0) return cannot_write(path, err);
    bool ok = dprintf(file, "%s", text) >= 0 || cannot_write(path, err);
    if (close(file) != 0) ok = cannot_write(path, err);
    if (!ok) unlink(path);
    return ok;
}

static bool write_drafts(const struct init *init, struct error *err) {
    const char *folder = init->invocation->options[OPTION_DIR];
    bool is_new = folder && mkdir(folder, 0777) == 0;
    if (folder && !is_new && errno != EEXIST) return cannot_write(folder, err);
    for (enum file_id file = 0; file < FILE_COUNT && init->texts[file]; file++) {
        mode_t mode = file == FILE_ENV ? 0600 : 0666;
        if (write_new(path_of(init, file), init->texts[file], mode, err)) continue;
        while (file > 0) unlink(path_of(init, --file));
        if (is_new) rmdir(folder);
        return false;
    }
    return true;
}

static void report_each(struct printer *out, const char *type, const char *label,
                        struct text_list texts) {
    for (size_t i = 0; i < texts.count; i++)
        print_result(out, type, label, "{text}", FIELDS(TEXT_FIELD("text", texts.items[i])));
}

static void report(const struct init *init) {
    struct printer *out = init->invocation->out;
    struct text_list paths = {0};
    for (enum file_id file = 0; file < FILE_COUNT && init->texts[file]; file++)
        text_list_add(init->arena, &paths, path_of(init, file));
    report_each(out, "abi", "ABI", init->binding.bound);
    report_each(out, "difference", "Differs", init->binding.differences);
    report_each(out, "file", "Wrote", paths);
    report_each(out, "limit", "Raised", init->limits.settings);
    printer_flush(out);
    if (init->limits.settings.count)
        log_info("gas on this chain is too dear for the default limits, so %s raises them; check "
                 "them before you turn DRY_RUN off",
                 path_of(init, FILE_ENV));
    const char *folder = init->invocation->options[OPTION_DIR];
    if (init->is_deployed)
        log_info("next, in %s: `keepwatch relay once` shows the texts, and `keepwatch keeper once` "
                 "the calls; neither sends anything",
                 folder ? folder : "this folder");
    else
        log_info("next: set PROFILE=%s", path_of(init, FILE_PROFILE));
}

bool command_init(const struct invocation *invocation, struct error *err) {
    struct init init = {invocation, invocation->arena, .core.deploy_block = -1};
    const char *built_in = invocation->options[OPTION_PROFILE];
    if (!read_addresses(&init, err) ||
        !(built_in ? draft_from_built_in(&init, built_in, err) : draft_from_source(&init, err)) ||
        (init.is_deployed && !draft_deployment(&init, err)) || !check_drafts(&init, err) ||
        !write_drafts(&init, err))
        return false;
    report(&init);
    return true;
}
