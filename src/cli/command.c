#include "cli/command.h"

#include <stdio.h>

#include "base/log.h"
#include "keeper/bill.h"

void print_identity(struct printer *out, const struct setup *setup, const struct identity *identity,
                    int64_t block, bool accepted) {
    struct arena *arena = &out->arena;
    const char *revision = *identity->revision ? identity->revision : "none";
    if (out->form == FORM_LOG) {
        print_line(out, "Deployment", "revision %s, %s: %s", revision,
                   accepted ? "accepted" : "not accepted", identity_modules_text(arena, identity));
        return;
    }
    struct fields fields =
        fields_keep(arena, FIELDS(INTEGER_FIELD("block", block),
                                  WORDS_FIELD("node", rpc_endpoint_name(setup->rpc))));
    fields_add(arena, &fields, identity_fields(arena, setup, identity, accepted));
    print_result(out, "identity", "Network", "chain {chainId} at block {block}, from {node}",
                 fields);
    print_result(out, NULL, "Deployment", "{deployment}", fields);
    print_result(out, NULL, "Profile", "{profile}", fields);
    for (size_t i = 0; i < identity->module_count; i++)
        print_line(out, arena_printf(arena, "  %s", identity->modules[i].name), "%s",
                   address_text(arena, &identity->modules[i].address));
    print_line(out, "Revision", "%s", revision);
    print_line(out, "Acceptance",
               accepted ? "accepted" : "not accepted; live use needs `keepwatch accept`");
    print_result(out, NULL, "Store", "{store}", fields);
}

void print_bill(struct printer *out, const struct preview_options *options,
                struct settings *settings) {
    struct bill bill;
    struct error err;
    if (bill_estimate(&out->arena, &bill, options, settings, &err))
        print_result(
            out, "calls", "Calls", "{detail}",
            FIELDS(TEXT_FIELD("detail", bill.text), INTEGER_FIELD("calls", bill.calls_per_day)));
    else
        log_warning("the calls a day could not be counted: %s", err.message);
}

void print_store(struct printer *out, const struct setup *setup) {
    print_result(out, "store", "Store", "{store}",
                 FIELDS(TEXT_FIELD("store", store_place_name(&out->arena, &setup->place)),
                        BOOL_FIELD("exists", setup->store)));
}

struct fields post_fields(struct printer *out, const struct post *post, struct fields more) {
    struct fields fields = fields_keep(&out->arena, FIELDS(TEXT_FIELD("key", post->key),
                                                           INTEGER_FIELD("block", post->block),
                                                           TEXT_FIELD("event", post->event)));
    fields_add(&out->arena, &fields, more);
    return fields;
}

void print_rewound(struct printer *out, const struct rewound *rewound) {
    print_result(out, "rewind", NULL, "Back at block {block}; posts withdrawn: {withdrawn}",
                 FIELDS(INTEGER_FIELD("block", rewound->block),
                        INTEGER_FIELD("withdrawn", rewound->withdrawn_count)));
    for (size_t i = 0; i < rewound->listed_count; i++) {
        const struct withdrawal *item = &rewound->withdrawals[i];
        const char *fate = item->was_sent ? "already sent, and will not be repeated" : "not sent";
        print_result(
            out, "withdrawn", NULL, "  block {block}  {event}  {key}  {fate}",
            post_fields(out, &item->post,
                        FIELDS(BOOL_FIELD("sent", item->was_sent), WORDS_FIELD("fate", fate))));
    }
}

bool output_check(struct error *err) {
    return !ferror(stdout) || failure(err, ERROR_FAULT, "could not write all results to stdout");
}

bool block_parse(int64_t *out, const char *text) {
    wei block;
    if (!wei_parse(&block, text, UNIT_WEI) || block < 0 || block > INT64_MAX / 2) return false;
    *out = (int64_t)block;
    return true;
}
