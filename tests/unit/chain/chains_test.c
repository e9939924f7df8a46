#include "chain/chains.h"

#include <stdlib.h>

#include "base/embedded.h"
#include "base/json.h"
#include "profile/manifest.h"
#include "testing.h"

static const struct chain *load(const char *members) {
    const struct manifest *manifest;
    const char *path = test_file("manifest.json", arena_printf(&test_arena, "{%s}", members));
    return manifest_load(&test_arena, &manifest, path, &test_error) ? &manifest->chain : NULL;
}

static const struct chain * override(const char *members) {
    return load(arena_printf(&test_arena, "\"chainId\": 137,\n\"keepwatchChain\": {%s}", members));
}

TEST(every_entry_loads_and_states_every_fact) {
    const char *text = embedded_text("src/chain/chains.json");
    const cJSON *table = json_parse(&test_arena, text, strlen(text));
    struct text_list facts = text_split(&test_arena, CHAIN_FACTS);
    assert_true(cJSON_GetArraySize(table) >= 20);
    for (const cJSON *entry = table->child; entry; entry = entry->next) {
        for (size_t i = 0; i < facts.count; i++)
            assert_non_null(json_member(entry, facts.items[i]));
        assert_true(cJSON_GetArraySize(json_member(entry, "sources")) > 0);
        assert_string_equal(chain_find(&test_arena, strtoll(entry->string, NULL, 10)).name,
                            json_text(entry, "name"));
    }
}

TEST(chains_have_their_own_rules) {
    assert_int_equal(chain_find(&test_arena, 143).billing, BILLING_GAS_LIMIT);
    assert_int_equal(chain_find(&test_arena, 534352).l1_fee, L1_FEE_SCROLL);
    assert_int_equal(chain_find(&test_arena, 5000).l1_fee, L1_FEE_MANTLE);
    assert_int_equal(chain_find(&test_arena, 8453).l1_fee, L1_FEE_OP);
    assert_int_equal(chain_find(&test_arena, 42161).block_number, BLOCK_NUMBER_L1);
    struct chain polygon = chain_find(&test_arena, 137);
    assert_string_equal(polygon.coin, "POL");
    assert_true(polygon.tip_min == 25000000000);
    assert_int_equal(polygon.l1_fee, L1_FEE_NONE);
    assert_int_equal(polygon.block_number, BLOCK_NUMBER_OWN);
}

TEST(an_unknown_chain_claims_no_coin_or_explorer) {
    const struct chain *chain = load("\"chainId\": 987654321");
    assert_ok(chain);
    assert_string_equal(chain->name, "chain 987654321");
    assert_string_equal(chain->coin, "coins");
    assert_null(chain->explorer);
    assert_int_equal(chain->billing, BILLING_GAS_USED);
    assert_int_equal(chain->l1_fee, L1_FEE_DETECT);
}

TEST(a_manifest_overrides_any_fact_and_keeps_the_rest) {
    const struct chain *chain = override(
        "\"name\": \"Mine\", \"Explorer\": \"https://scan.example/evm/\", \"slot_ms\": 500,"
        "\"billing\": \"GasLimit\", \"l1Fee\": \"scroll\", \"minTipGwei\": 0.05,"
        "\"blockNumber\": \"l1\", \"coin\": null");
    assert_ok(chain);
    assert_string_equal(chain->name, "Mine");
    assert_string_equal(chain->coin, "POL");
    assert_string_equal(chain->explorer, "https://scan.example/evm");
    assert_int_equal(chain->slot_ms, 500);
    assert_int_equal(chain->billing, BILLING_GAS_LIMIT);
    assert_int_equal(chain->l1_fee, L1_FEE_SCROLL);
    assert_true(chain->tip_min == 50000000);
    assert_int_equal(chain->block_number, BLOCK_NUMBER_L1);
    assert_null(override("\"explorer\": \"\"")->explorer);
}

TEST(a_wrong_override_is_named_with_its_line) {
    static const char *const CASES[][2] = {
        {"\"coinn\": \"X\"",
         "manifest.json:2: keepwatchChain: unknown key coinn; did you mean coin"},
        {"\"billing\": \"limit\"", "keepwatchChain.billing: expected one of gasUsed, gasLimit"},
        {"\"minTipGwei\": -1", "expected gwei"},
        {"\"slotMs\": 0.5", "expected whole milliseconds"},
        {"\"blockTime\": \"slots\", \"slotMs\": 0", "blockTime needs a slotMs"},
        {"\"blockTime\": \"steps\", \"slotMs\": 2", "blockTime needs a slotMs"},
        {"\"coin\": \"\"", "expected one line"},
        {"\"coin\": \"A\\nB\"", "expected one line"},
        {"\"coin\": [\"A\"]", "expected one value"},
        {"\"coin\": \"A\", \"COIN\": \"B\"", "coin is given twice"},
        {"\"explorer\": \"scan.example\"", "expected an address such as https://"},
        {"\"explorer\": \"https://\"", "expected an address such as https://"},
        {"\"explorer\": \"https://scan.example/?q=\"", "expected an address such as https://"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) assert_fails(override(CASES[i][0]), CASES[i][1]);
}

TEST(other_keys_stay_the_authors_own) {
    const struct chain *chain =
        load("\"chainId\": 1, \"chain\": {\"name\": 5, \"rpc\": []}, \"coin\": \"0x12\","
             "\"explorer\": \"etherscan\", \"keepwatchChain\": \"mainnet\"");
    assert_ok(chain);
    assert_string_equal(chain->coin, "ETH");
    assert_string_equal(chain->explorer, "https://etherscan.io");
    assert_string_equal(load("\"chainId\": 1, \"explorer\": \"https://scan.example\"")->explorer,
                        "https://scan.example");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_entry_loads_and_states_every_fact),
        cmocka_unit_test(chains_have_their_own_rules),
        cmocka_unit_test(an_unknown_chain_claims_no_coin_or_explorer),
        cmocka_unit_test(a_manifest_overrides_any_fact_and_keeps_the_rest),
        cmocka_unit_test(a_wrong_override_is_named_with_its_line),
        cmocka_unit_test(other_keys_stay_the_authors_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
