#include <inttypes.h>

#include "profile/fixture.h"
#include "profile/rules.h"

static const char MANIFEST[] =
    "{\"chainId\": 1, \"job\": \"" JOB_ADDRESS "\", \"big\": 526108113121399541651328,"
    " \"nested\": {\"fee\": \"0x64\", \"odd key\": [3, \"4\"]}, \"pools\": [{\"id\": 5, \"on\": "
    "true}],"
    " \"none\": null, \"unused\": \"0xB64231a7a23efe2531C46B2d35A54BaC7Fed58Cc\"}";

/* A scope whose only announcement is the template. */
static const struct profile *with_template(const char *template) {
    return fixture_load(
        arena_printf(&test_arena,
                     "name: a\ncore: job\ncontracts:\n  job:\n    address: manifest.job\n    abi:\n"
                     "    - function one() view returns (uint256 amount)\n"
                     "    - function two() view returns (bool ok, int24[2] ticks)\n"
                     "    - function at(uint8) view returns (uint256)\n"
                     "    - function at(address) view returns (uint256)\n"
                     "    - function at((uint8, bool)) view returns (uint256)\n"
                     "    - event Done()\n"
                     "announce:\n- event: job.Done\n  text: |\n    %s\n",
                     template),
        MANIFEST, "");
}

static enum eval render(struct scope *scope, const char **out) {
    struct rendering rendering = {0};
    enum eval outcome =
        template_render(&(struct frame){&scope->evaluator, .arena = &test_arena}, &rendering,
                        scope->profile->rules->entries->text, PRINT_FULL, &test_error);
    *out = rendering.text;
    return outcome;
}

static void assert_renders(struct scope *scope, const char *expected) {
    const char *text;
    assert_ok(render(scope, &text) == EVAL_DONE);
    assert_string_equal(text, expected);
}

TEST(templates_give_these_texts) {
    static const char *const ROWS[][2] = {
        {"{1 + 2 * 3 - -4 / 8} {(1 + 2) * 3} {10 - 3 - 2} {1 / 3 * 3}", "7.5 9 5 1"},
        {"{0.25 ether} {1 ether | ether} {2 gwei + 1 | gwei} {1 day} {1e-3}",
         "250000000000000000 1 2.000000001 86400 0.001"},
        {"{1234567 | units(6) | sig(3)} {1.005 | round(2)} {7 / 2 | floor} {7 / 2 | ceil}",
         "1.23 1.01 3 4"},
        {"{1000001 | units(6) | sig(3)} {3 ether / 2 + 0.5 | floor | ether} {1.999 | round(2)} "
         "{(1.999 | round(2)) + 1}",
         "1.00 1.5 2.00 3"},
        {"{0x612e63 | ascii}{0x6f6d | ascii}", "a.c om"},
        {"{-3 | abs} {3 | min(2)} {3 | max(2)} {-7 | mod(3)}", "3 2 3 2"},
        {"{1 < 2 and not 2 <= 1} {2 >= 2 or 1 / 0 > 1} {false and 1 / 0 > 1} {1 != 1}",
         "true true false false"},
        {"{1 ether | ether > 0.5} {if(1 > 2, 'a', \"}\")} {{x}}", "true } {x}"},
        {"{job} {job | short}", JOB_ADDRESS " 0xb642…58Cc"},
        {"{job == '0xb64231a7a23efe2531c46b2d35a54bac7fed58cc'} {0xff + 1}", "true 256"},
        {"{0x4c454e530000 | ascii} {0x41ff | ascii} {0x01 | short}", "LENS A? 0x01"},
        {"{manifest.big} {manifest.nested.fee + 1} {manifest.nested['odd key'][1]}",
         "526108113121399541651328 101 4"},
        {"{manifest.pools[0].id} {manifest.none | default(7)} {manifest.no.more | default('x')}",
         "5 7 x"},
        {"{range(3)} {range(12) | length} {[1, true]} {range(12)}",
         "[0, 1, 2] 12 (1, true) [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, and 2 more]"},
        {"{block.number} {block.timestamp | date} {1 / 0 | default(9)}",
         "100 2027-01-15T08:00:00Z 9"},
        {"{1\u00A0+\u00A02}", "3"},
        {"{address(0xdead)}", "0x000000000000000000000000000000000000dEaD"},
        {"{bytes2(258)} {bytes4('ab')} {bytes1(0xabcd)} {bytes('a')}",
         "0x0102 0x61620000 0xab 0x61"},
        {"{uint256(0xff)} {int8(0xff)} {int256(0xff)} {int24(bytes32(5))}", "255 -1 255 5"},
        {"{address(bytes32(job))} {address(uint160(job)) == job}", JOB_ADDRESS " true"},
        {"{bytes4(keccak256('transfer(address,uint256)'))} {encode(job.one())}",
         "0xa9059cbb 0x901717d1"},
        {"{encode(bytes32(0)) | length} {encode(bytes(0x01), 1) | length}", "32 128"},
        {"{146380 | tick_price | ether}", "0.000000439658235746"},
        {"{-350010 + 10 | tick_price(36, true) | units(24) | sig(12)}", "0.000631615963799"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_renders(fixture_scope(with_template(ROWS[i][0])), ROWS[i][1]);
}

TEST(mistakes_are_found_at_load) {
    static const char *const ROWS[][2] = {
        {"{jop}", "profile.yaml:15: unknown name jop; did you mean job?"},
        {"{job.onw()}", "no function onw; did you mean one?"},
        {"{job.two().okay}", "job.two() has no field okay; did you mean ok?"},
        {"{job.one(1)}", "do not fit one()"},
        {"{job.at(true)}", "do not fit at(uint8) or at(address)"},
        {"{job.one() and true}", "expected true or false, but job.one() is a number"},
        {"{job == 1}", "expected an address, but 1 is a number"},
        {"{1 | ehter}", "did you mean ether?"},
        {"{1 | units}", "units takes 1 in brackets, not 0"},
        {"{true | short}", "short needs an address or bytes or a text"},
        {"{1 | ether + 2 | ether}", "write (x | ether) + y"},
        {"{1 eth}", "unknown unit eth; did you mean ether?"},
        {"{true && true}", "write and"},
        {"{wallet}", "wallet needs the keeper's wallet"},
        {"{job.one}", "job.f(), with its brackets"},
        {"{one()}", "a call is contract.f() or contract(address).f()"},
        {"{min(1, 2)}", "write x | min"},
        {"{range(2).length}", "write range(2) | length"},
        {"{10**18}", "as 1e18"},
        {"{event.amount}", "the argument's name alone"},
        {"{1 = 1}", "compare with =="},
        {"{(1}", "expected ) before"},
        {"{1", "expected } at the end"},
        {"1}", "write }} for a brace"},
        {"{manifest.bigg}", "has no key bigg; the nearest is big"},
        {"{manifest.unused}", "manifest.json:1: unused: "},
        {"{manifest.job.one()}", "name its contract"},
        {"{if(false, [[], [1]], [['a'], []])[0][0] + 1}", "neither choice"},
        {"{bytes1(256)}", "256 does not fit bytes1"},
        {"{uint8(0.5)}", "0.5 does not fit uint8"},
        {"{bytes32(0x01)}", "write bytes32(uint256(x))"},
        {"{bytes33(0)}", "bytes33 is no contract"},
        {"{encode(1, 0x01)}", "cast it, as in bytes32(x) or bytes(x)"},
        {"{encode([])}", "cannot tell the type"},
        {"{balance(1)}", "expected an address"},
        {"{job.two()[2]}", "has the fields [0] to [1]"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) assert_fails(with_template(ROWS[i][0]), ROWS[i][1]);
}

TEST(a_value_out_of_range_fails_and_is_not_made_up) {
    static const char *const ROWS[][2] = {
        {"{1 / (2 - 2)}", "1 / (2 - 2): division by zero"},
        {"{range(2)[2]}", "a list of 2 has no element 2"},
        {"{887273 | tick_price}", "from -887272 to 887272"},
        {"{1 | units(0.5)}", "needs a whole number"},
        {"{job.at(256)}", "256 does not fit uint8"},
        {"{range(100001)}", "from 0 to 100000"},
        {"{1e200 * 1e200 * 1e200 * 1e200 * 1e200 * 1e200 * 1e200}", "more than 4096 bits"},
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *text;
        assert_int_equal(render(fixture_scope(with_template(ROWS[i][0])), &text), EVAL_FAILED);
        assert_contains(test_error.message, ROWS[i][1]);
    }
}

TEST(a_range_is_not_built_anew_for_each_job) {
    struct scope *scope = fixture_scope(with_template("{range(10000)}"));
    struct frame frame = {&scope->evaluator, .arena = &test_arena};
    struct value first, second;
    const struct expr *range = scope->profile->rules->entries->text->operands[0];
    assert_ok(expr_eval(&frame, &first, range, &test_error) == EVAL_DONE);
    assert_ok(expr_eval(&frame, &second, range, &test_error) == EVAL_DONE);
    assert_ptr_equal(first.items, second.items);
}

TEST(views_are_decoded_and_overloads_told_apart) {
    struct scope *scope =
        fixture_scope(with_template("{job.one()} {job.one().amount} {job.two().ticks[1]} "
                                    "{job.at(job.one())} {job.at([1, true])}"));
    const char *text;
    assert_int_equal(render(scope, &text), EVAL_PENDING);
    fixture_answer(scope, DATA("one()"), DATA("", 7));
    fixture_answer(scope, DATA("two()"), DATA("", 1, 5, -6));
    fixture_answer(scope, DATA("at(uint8)", 7), DATA("", 8));
    fixture_answer(scope, DATA("at((uint8,bool))", 1, 1), DATA("", 9));
    assert_renders(scope, "7 7 -6 8 9");
    fixture_answer(scope, DATA("two()"), DATA("", 2, 5, -6));
    assert_int_equal(render(scope, &text), EVAL_FAILED);
    assert_contains(test_error.message,
                    "job.two() at " JOB_ADDRESS " did not return (bool,int24[2])");
}

/* Whether the template asks for more while job.one() is still pending. */
static bool asks_ahead(const char *template) {
    struct scope *scope = fixture_scope(with_template(template));
    struct evm_call call = {.to = scope->profile->core};
    assert_true(hex_parse(&test_arena, &call.data, DATA("one()")));
    struct rpc_call *first =
        (struct rpc_call *)reader_call(scope->evaluator.reader, NULL, &call, 0, true);
    assert_ok(reader_fetch(scope->evaluator.reader, &test_error));
    first->status = RPC_PENDING;
    const char *text;
    assert_int_equal(render(scope, &text), EVAL_PENDING);
    first->status = RPC_OK;
    return reader_find(scope->evaluator.reader, RPC_PENDING);
}

TEST(and_asks_ahead_while_if_waits) {
    assert_true(asks_ahead("{job.one() > 0 and job.at(1) > 0}"));
    assert_true(asks_ahead("{job.one() + job.at(1)}"));
    assert_false(asks_ahead("{if(job.one() > 0, job.at(1), 0)}"));
    assert_false(asks_ahead("{false and job.at(1) > 0 or job.one() > 0}"));
}

TEST(a_revert_on_the_side_that_does_not_matter_is_ignored) {
    struct scope *scope =
        fixture_scope(with_template("{job.one() > 0 and job.two().ok} {job.at(1) | default(5)}"));
    fixture_answer(scope, DATA("two()"), NULL);
    fixture_answer(scope, DATA("at(uint8)", 1), NULL);
    const char *text;
    assert_int_equal(render(scope, &text), EVAL_PENDING);
    fixture_answer(scope, DATA("one()"), DATA("", 0));
    assert_renders(scope, "false 5");
}

/* Writes a random sum with as few brackets as precedence allows, and gives its value. */
static int64_t random_sum(struct buffer *out, uint64_t *seed, int depth) {
    int64_t sum = 0;
    for (uint64_t term = 0, terms = 1 + test_random(seed) % 3; term < terms; term++) {
        bool subtracts = test_random(seed) % 2;
        int64_t product = 1;
        buffer_puts(out, subtracts ? "-" : term ? " + " : "");
        for (uint64_t factor = 0, factors = 1 + test_random(seed) % 2; factor < factors; factor++) {
            int64_t digit = (int64_t)(test_random(seed) % 10);
            bool nests = depth && digit < 4;
            buffer_printf(out, nests ? "%s(" : "%s%" PRId64, factor ? "*" : "", digit);
            product *= nests ? random_sum(out, seed, depth - 1) : digit;
            if (nests) buffer_char(out, ')');
        }
        sum += subtracts ? -product : product;
    }
    return sum;
}

TEST(random_arithmetic_agrees_with_c) {
    uint64_t seed = 2;
    for (int i = 0; i < 200; i++) {
        struct buffer text = {.arena = &test_arena};
        buffer_char(&text, '{');
        int64_t expected = random_sum(&text, &seed, 2);
        buffer_char(&text, '}');
        assert_renders(fixture_scope(with_template(buffer_text(&text))),
                       arena_printf(&test_arena, "%" PRId64, expected));
    }
}

TEST(nesting_is_limited) {
    static const char *const PIECES[] = {"(", "[", "-", "not ", "1+"};
    for (size_t i = 0; i < COUNT_OF(PIECES); i++) {
        struct buffer text = {.arena = &test_arena};
        for (int j = 0; j < 3000; j++) buffer_puts(&text, PIECES[i]);
        assert_fails(with_template(arena_printf(&test_arena, "{%s%s}", buffer_text(&text),
                                                i == 3 ? "true" : "1")),
                     "64 deep");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_give_these_texts),
        cmocka_unit_test(mistakes_are_found_at_load),
        cmocka_unit_test(a_value_out_of_range_fails_and_is_not_made_up),
        cmocka_unit_test(a_range_is_not_built_anew_for_each_job),
        cmocka_unit_test(views_are_decoded_and_overloads_told_apart),
        cmocka_unit_test(and_asks_ahead_while_if_waits),
        cmocka_unit_test(a_revert_on_the_side_that_does_not_matter_is_ignored),
        cmocka_unit_test(random_arithmetic_agrees_with_c),
        cmocka_unit_test(nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
