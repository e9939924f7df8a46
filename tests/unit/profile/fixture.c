#include "profile/fixture.h"

#include "chain/mock_pool.h"
#include "profile/load.h"

const struct profile *fixture_load(const char *profile, const char *manifest, const char *env) {
    struct settings *settings = settings_create(&test_arena);
    const struct profile *loaded;
    const char *path =
        test_file("profile.env",
                  arena_printf(&test_arena, "PROFILE=%s\nDEPLOYMENT=%s\n%s",
                               strchr(profile, ':') ? test_file("profile.yaml", profile) : profile,
                               test_file("manifest.json", manifest), env));
    assert_ok(settings_add_file(settings, path, &test_error));
    return profile_load(&test_arena, &loaded, settings, &test_error) ? loaded : NULL;
}

struct scope *fixture_scope(const struct profile *profile) {
    mock_start(1, false);
    assert_ok(profile);
    struct reader *reader = reader_create(&test_arena, mock.rpc,
                                          &(struct header){.number = 100, .timestamp = 1800000000});
    const struct identity *identity;
    assert_ok(
        identity_resolve(&test_arena, &identity, profile, reader, LINKS_CHECKED, &test_error));
    return scope_create(&test_arena, profile, identity, reader, NULL);
}

void fixture_answer(struct scope *scope, const char *calldata, const char *result) {
    struct evm_call call = {.to = scope->profile->core};
    assert_true(hex_parse(&test_arena, &call.data, calldata));
    fixture_fill(reader_call(scope->evaluator.reader, NULL, &call, 0, true), result);
}

void fixture_fill(const struct rpc_call *question, const char *result) {
    struct rpc_call *answer = (struct rpc_call *)question;
    answer->status = result ? RPC_OK : RPC_REVERT;
    const char *json = arena_printf(&test_arena, "\"%s\"", result ? result : "");
    answer->result = json_parse(&test_arena, json, strlen(json));
}

const char *fixture_data(const char *signature, size_t count, const int64_t *words) {
    struct buffer data = {.arena = &test_arena};
    struct hash hash = keccak256(bytes_of_text(signature));
    buffer_append(&data, hash.bytes, *signature ? SELECTOR_BYTES : 0);
    for (size_t i = 0; i < count; i++) {
        uint8_t word[WORD_BYTES];
        assert_true(number_to_word(word, number_of_integer(&test_arena, words[i]), 256, true));
        buffer_append(&data, word, sizeof word);
    }
    return hex_text(&test_arena, bytes_of_buffer(&data));
}
