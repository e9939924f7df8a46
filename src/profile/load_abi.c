/* A contract's `abi`: signatures and JSON files. */
#include <string.h>

#include "base/file.h"
#include "profile/loader.h"

enum { ABI_FILE_BYTES_MAX = 64 << 20, ALL_ABIS_BYTES_MAX = 512 << 20 };

static bool add_file(struct loader *loader, struct abi *abi, const struct document *node) {
    struct arena scratch = {0};
    const char *path = node->text, *slash = strrchr(node->file, '/');
    if (*path != '/' && slash)
        path = arena_printf(&scratch, "%.*s/%s", (int)(slash - node->file), node->file, path);
    char *text;
    bool ok = file_read_text(&scratch, &text, path, ABI_FILE_BYTES_MAX, loader->err) &&
              (abi_add_json_text(loader->arena, abi, text, loader->err) ||
               failure_in(loader->err, "%s", path));
    arena_free(&scratch);
    return ok;
}

/* A path can have brackets too, as in "Job (1).json". */
static bool is_signature(const char *text) {
    const char *extension = strrchr(text, '.');
    return strcspn(text, "({") < strcspn(text, "/") &&
           !(extension && strcasecmp(extension, ".json") == 0);
}

static bool add_lines(struct loader *loader, struct abi *abi, struct document_list lines) {
    for (size_t i = 0; i < lines.count; i++) {
        const struct document *line = &lines.items[i];
        if (line->kind != DOCUMENT_SCALAR)
            return document_failure(line, loader->err,
                                    "abi: expected a signature such as \"function work()\", or the "
                                    "path of a JSON file");
        if (!(is_signature(line->text)
                  ? abi_add_signature(loader->arena, abi, line->text, loader->err)
                  : add_file(loader, abi, line)))
            return document_failure(line, loader->err, "%s", loader->err->message);
    }
    struct abi *errors = &loader->rules->errors;
    for (size_t i = 0; i < abi->count; i++)
        if (abi->items[i].kind == ABI_ERROR)
            *ARENA_PUSH(loader->arena, errors->items, errors->count) = abi->items[i];
    return true;
}

static struct document_list lines_of(const struct document *contract) {
    return document_items(document_get(contract, "abi"));
}

static bool same_lines(struct document_list loaded, struct document_list lines) {
    if (loaded.count != lines.count) return false;
    for (size_t i = 0; i < lines.count; i++)
        if (!lines.items[i].text || strcmp(loaded.items[i].text, lines.items[i].text) != 0)
            return false;
    return true;
}

bool load_abi(struct loader *loader, struct document_list entries, size_t index) {
    struct profile_rules *rules = loader->rules;
    struct contract *contracts = &rules->contracts[rules->contract_count - 1 - index];
    struct document_list lines = lines_of(&entries.items[index]);
    /* Contracts of one kind, such as many vaults, share what was read for the first. */
    size_t first = 0;
    while (first < index && !same_lines(lines_of(&entries.items[first]), lines)) first++;
    struct abi *abi = &contracts[index].abi;
    if (first < index) { /* With items of its own, which are told apart by their address. */
        *abi = contracts[first].abi;
        abi->items = arena_copy(loader->arena, abi->items, abi->count * sizeof *abi->items);
    } else if (!add_lines(loader, abi, lines)) {
        return false;
    }

    /* A shared ABI counts each time, since the profile's digest spells it out each time. */
    size_t total_bytes = 0;
    for (size_t i = 0; i < rules->contract_count; i++)
        total_bytes += rules->contracts[i].abi.memory_bytes;
    return total_bytes <= ALL_ABIS_BYTES_MAX ||
           document_failure(&entries.items[index], loader->err,
                            "the ABIs of all contracts take over %d MiB of memory; list only the "
                            "signatures that the profile uses",
                            ALL_ABIS_BYTES_MAX >> 20);
}
