#include "profile/fixture.h"
#include "profile/job.h"
#include "profile/rules.h"

#define HEAD                                                                                       \
    "name: a\ncore: job\ncontracts:\n  job:\n    address: manifest.job\n"                          \
    "    abi: [function work(uint256), function due() view returns (bool), error NotDue(), event " \
    "Done()]\n"
#define ACTION HEAD "actions:\n- name: work\n  call: job.work(1)\n"

TEST(errors_give_the_line_and_what_was_meant) {
    static const char *const ROWS[][2] = {
        {HEAD "acions: []", "profile.yaml:7: unknown key acions; did you mean actions?"},
        {HEAD "name: b", ":7: the key name is already on line 1"},
        {HEAD "reads:\n\ta: 1", ":8: "},
        {HEAD "reads:\n\ta: 1", "indent with spaces"},
        {HEAD "reads:\n  a:\u00A01\n  b: 2", "no-break space"},
        {HEAD "---\nname: b", ":8: a second document"},
        {"name: a\ncore: job", ":1: the key contracts is missing"},
        {HEAD "params: {max_gas: 1}", ":7: max_gas is a built-in setting"},
        {HEAD "params: {RPC_URL_FILE: a}", "is a built-in setting"},
        {HEAD "params: {MIN: 1 eth}", "did you mean ether?"},
        {HEAD "reads: {block: 1}", "the name block already has a meaning"},
        {HEAD "reads: {a: b, b: 1}", "unknown name b"},
        {HEAD "  lens: {abi: function f(uint7)}", ":7: "},
        {HEAD "  lens: {abi: missing.json}", "/missing.json"},
        {HEAD "announce:\n- event: job.Dne\n  text: a",
         ":8: the abi of job has no event Dne; did you mean Done?"},
        {HEAD "announce:\n- event: job.Done\n  text: {tx.hash}",
         ":9: text: expected one value, found keys and values; put quotes"},
        {HEAD "hint: é\r\nannounce:\r\n- event: job.Done\r\n  text: № #{log.index}",
         ":10: YAML reads a #"},
        {HEAD "announce: {event: job.Done, text: a, link: example.org}", "link: expected such as"},
        {HEAD "let: {me: wallet}\nannounce: {event: job.Done, text: '{me}'}",
         ":8: me needs the keeper's wallet"},
        {HEAD "  lens: {abi: [function f(uint a, uint b)]}", "a comma ends \"function f(uint a\""},
        {HEAD "  lens: {abi: Lens (1).json}", "cannot read"},
        {HEAD "actions:\n  work: {call: job.work(1)}", "actions: expected a list"},
        {ACTION "  enabled: no", "write false"},
        {ACTION "  overdue: soon", "overdue"},
        {ACTION "  overdue: 5 blocks", "overdue"},
        {ACTION "  gas: 100", "gas"},
        {ACTION "  max_fee: 200", "gwei"},
        {ACTION "  expected: [job.notDue]", "did you mean NotDue?"},
        {ACTION "  when:", ":10: when has no value"},
        {ACTION "  when: !job.due()", ":10: a value cannot start with !"},
        {ACTION "  when: 1", "expected true or false"},
        {ACTION "  every: 1.5h", "expected such as 30s"},
        {ACTION "  every:", "every has no value"},
        {ACTION "  expected: [NotDeu]", "did you mean NotDue?"},
        {ACTION "  bounty: result", "unknown name result"},
        {ACTION "  data: 0x", "either call, or to and data"},
        {ACTION "- {name: work, call: job.work(2)}", ":10: there is an action work already"},
        {ACTION "- {name: b, call: job.due()}", "is a view"},
        {ACTION "- {name: b, to: job, data: 'if(job.due(), 0x01, 0x02)'}", "list the selectors"},
        {ACTION "- {name: b, for_each: ['if(job.due(), 0x01, 0x02)'], to: job, data: item}",
         "list the selectors"},
        {ACTION "- {name: b, to: job, data: 0x, selectors: [0x12]}", "the selector \"0x12\""},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        assert_fails(fixture_load(ROWS[i][0], JOB_MANIFEST, ""), ROWS[i][1]);
        assert_int_equal(test_error.kind, ERROR_USAGE);
    }
}

TEST(documents_are_limited) {
    struct buffer deep = {.arena = &test_arena}, bomb = {.arena = &test_arena};
    buffer_puts(&deep, "a: ");
    for (int i = 0; i < 100000; i++) buffer_char(&deep, '[');
    assert_fails(fixture_load(buffer_text(&deep), JOB_MANIFEST, ""), "more than 32 deep");
    buffer_puts(&bomb, "a0: &a0 [1]\n");
    for (int i = 0; i < 25; i++)
        buffer_printf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i + 1, i + 1, i, i);
    assert_fails(fixture_load(buffer_text(&bomb), JOB_MANIFEST, ""), "more than 500000 values");
}

TEST(manifests_load_as_people_save_them) {
    static const char *const SAME[] = {
        "{\"chainId\":10,\"deployBlock\":255,\"job\":\"" JOB_ADDRESS "\"}",
        "\xEF\xBB\xBF\t{\r\n\t\"chainId\": \"10\",\r\n\t\"deployBlock\": \"0xFF\",\r\n\t\"job\": "
        "\" " JOB_ADDRESS " \"\r\n}\r\n\t\r\n",
        "{\"chain_id\":\"0xa\",\"DeployBlock\":255.0,\"Job\":"
        "\"0xb64231a7a23efe2531c46b2d35a54bac7fed58cc\"}",
        "{\"old\":{\"chainId\":1,\"deployBlock\":2,\"job\":3},\"periphery\":{},\"bought\":"
        "526108113121399541651328,"
        "\"values\":[1,\"2\"],\"note\":\"\\ud83d\\ude80 a\\/b "
        "\\\\ud83d\",\"chainId\":10,\"deployBlock\":255,\"job\":\"" JOB_ADDRESS "\"}",
    };
    for (size_t i = 0; i < COUNT_OF(SAME); i++) {
        const struct profile *profile = fixture_load(HEAD, SAME[i], "");
        assert_ok(profile);
        assert_int_equal(profile->manifest->chain_id, 10);
        assert_int_equal(profile->manifest->deploy_block, 255);
        assert_string_equal(address_text(&test_arena, &profile->core), JOB_ADDRESS);
    }
    assert_fails(fixture_load(HEAD, "{\n// mainnet\n\"chainId\": 1}", ""), "JSON has no comments");
    assert_fails(fixture_load(HEAD, "{}", ""), "needs a chainId");
    assert_fails(fixture_load(HEAD, "{\"chainId\": 1.5}", ""), "expected a whole number");
    assert_fails(fixture_load(HEAD, "{\"chainId\": 1,\n\"job\": \"0x1234\"}", ""),
                 "manifest.json:2: job: ");
}

static const char *calldata(const char *param, const char *env) {
    const char *text = arena_printf(
        &test_arena, HEAD "params: {AMOUNT: %s}\nactions: [{name: a, call: job.work(AMOUNT)}]",
        param);
    const struct profile *profile = fixture_load(text, JOB_MANIFEST, env);
    if (!profile) return NULL;
    struct job job = {profile->actions, .scope = fixture_scope(profile)};
    struct evm_call call;
    assert_ok(job_call(&job, &call, &test_error) == EVAL_DONE);
    return hex_text(&test_arena, call.data);
}

TEST(a_setting_overrides_a_param_in_its_unit) {
    assert_string_equal(calldata("2 gwei", ""), DATA("work(uint256)", 2000000000));
    assert_string_equal(calldata("2 gwei", "AMOUNT=0.5"), DATA("work(uint256)", 500000000));
    assert_string_equal(calldata("2 gwei", "AMOUNT=3 gwei"), DATA("work(uint256)", 3000000000));
    assert_string_equal(calldata("2", "AMOUNT=0"), DATA("work(uint256)", 0));
    assert_fails(calldata("2 gwei", "AMOUNT=1 ether"),
                 "AMOUNT is \"1 ether\"; expected a plain number such as 0.5, in gwei");
    assert_fails(calldata("2 gwei", "AMOUNT=0,5"), "AMOUNT is \"0,5\"");
    assert_fails(calldata("2 gwei", "AMOUNT=-1"), "cannot be negative");
    assert_fails(calldata("true", "AMOUNT=maybe"), "expected true or false");
}

TEST(the_actions_setting_chooses_but_keeps_the_order) {
    static const char TEXT[] =
        ACTION "- {name: rest, enabled: false, every: 100 blocks, call: job.work(2)}";
    const struct profile *profile = fixture_load(TEXT, JOB_MANIFEST, "");
    assert_ok(profile);
    assert_true(profile->actions[0].enabled && !profile->actions[1].enabled);
    assert_int_equal(profile->actions[1].every.blocks, 100);
    profile = fixture_load(TEXT, JOB_MANIFEST, "ACTIONS=rest");
    assert_ok(profile);
    assert_true(!profile->actions[0].enabled && profile->actions[1].enabled);
    assert_fails(fixture_load(TEXT, JOB_MANIFEST, "ACTIONS=wrok"), "did you mean work?");
}

TEST(a_refusal_is_an_error_or_else_a_revert_string) {
    const struct profile *profile =
        fixture_load(ACTION "  expected: [NotDue, NotDue(), job.NotDue, 'NotDeu', Paused, not due]",
                     JOB_MANIFEST, "");
    assert_ok(profile);
    assert_string_equal(text_join(&test_arena, profile->actions->rules->expected, "|"),
                        "NotDue|NotDue|NotDue|NotDeu|Paused|not due");
}

TEST(a_result_that_the_abi_leaves_out_is_ignored) {
    struct scope *scope = fixture_scope(fixture_load(ACTION, JOB_MANIFEST, ""));
    struct job job = {scope->profile->actions, .scope = scope};
    struct evm_call call;
    struct simulation simulation;
    assert_ok(job_call(&job, &call, &test_error) == EVAL_DONE);
    struct execution execution = {.call = call};
    fixture_fill(reader_execute(scope->evaluator.reader, &execution), DATA("", 7));
    assert_ok(job_simulate(&job, &simulation, &execution, &test_error) == EVAL_DONE);
}

TEST(an_announcement_can_be_off) {
    static const char TEXT[] =
        HEAD "params: {LOUD: false}\nannounce: {event: job.Done, enabled: LOUD, text: a}";
    assert_int_equal(fixture_load(TEXT, JOB_MANIFEST, "")->rules->entry_count, 0);
    assert_int_equal(fixture_load(TEXT, JOB_MANIFEST, "LOUD=true")->rules->entry_count, 1);
}

TEST(a_long_list_that_every_job_looks_into_is_decoded_once) {
    struct scope *scope = fixture_scope(
        fixture_load(HEAD "  list: {address: job, abi: 'function all() view returns (uint256[])'}\n"
                          "actions: [{name: a, for_each: range(100000), when: 'list.all()[item] == "
                          "7', call: job.work(item)}]",
                     JOB_MANIFEST, ""));
    int64_t *words = ARENA_NEW(&test_arena, int64_t, 2 + JOBS_MAX);
    words[0] = WORD_BYTES;
    words[1] = JOBS_MAX;
    words[2 + 1234] = 7;
    fixture_answer(scope, DATA("all()"), fixture_data("", 2 + JOBS_MAX, words));
    struct job *jobs;
    size_t count;
    assert_ok(jobs_of_action(scope, &jobs, &count, scope->profile->actions, &test_error) ==
              EVAL_DONE);
    assert_int_equal(count, JOBS_MAX);
    for (size_t i = 0; i < count; i++) {
        bool is_due;
        assert_ok(job_due(&jobs[i], &is_due, &test_error) == EVAL_DONE);
        assert_int_equal(is_due, i == 1234);
        assert_int_equal(scope->evaluator.large_result_count, 1);
    }
    assert_ok(job_name(&jobs[1234], &test_error) == EVAL_DONE);
    assert_string_equal(jobs[1234].name, "a[1234]");
}

static const char *digest(const char *text, const char *env) {
    const struct profile *profile = fixture_load(text, JOB_MANIFEST, env);
    assert_ok(profile);
    return profile->digest;
}

TEST(the_digest_binds_addresses_abi_checks_and_calls) {
    const char *plain = digest(ACTION, "");
    assert_string_equal(
        digest(ACTION "  when: job.due()\n  reason: later\nannounce: [{event: job.Done, text: a}]",
               ""),
        plain);
    assert_string_equal(digest(HEAD "actions: [{name: b, call: job . work( 0x01 )}]", ""), plain);
    assert_string_not_equal(digest(HEAD "actions: [{name: work, call: job.work(2)}]", ""), plain);
    assert_string_not_equal(digest(ACTION "checks: job.due()", ""), plain);
    assert_string_not_equal(digest(ACTION "reads: {a: job.due()}", ""), plain);

    static const char PARAMS[] =
        HEAD "params: {N: 1, AT: " JOB_ADDRESS "}\nactions: [{name: a, call: job(AT).work(N)}]";
    assert_string_equal(digest(PARAMS, "N=2"), digest(PARAMS, ""));
    assert_string_not_equal(digest(PARAMS, "AT=0x000000000000000000000000000000000000dEaD"),
                            digest(PARAMS, ""));
    /* A change here would void every stored acceptance. */
    assert_string_equal(plain,
                        "0xdf3835430a5dea8b45561ae8a0cf142941f17228a388b0c22242142f010456f8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_give_the_line_and_what_was_meant),
        cmocka_unit_test(documents_are_limited),
        cmocka_unit_test(manifests_load_as_people_save_them),
        cmocka_unit_test(a_setting_overrides_a_param_in_its_unit),
        cmocka_unit_test(the_actions_setting_chooses_but_keeps_the_order),
        cmocka_unit_test(a_refusal_is_an_error_or_else_a_revert_string),
        cmocka_unit_test(a_result_that_the_abi_leaves_out_is_ignored),
        cmocka_unit_test(an_announcement_can_be_off),
        cmocka_unit_test(a_long_list_that_every_job_looks_into_is_decoded_once),
        cmocka_unit_test(the_digest_binds_addresses_abi_checks_and_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
