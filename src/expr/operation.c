#include "expr/operation.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "expr/print.h"
#include "expr/tick.h"

enum {
    NUMBER = KIND_BIT(VALUE_NUMBER),
    BOOL = KIND_BIT(VALUE_BOOL),
    ADDRESS = KIND_BIT(VALUE_ADDRESS),
    BYTES = KIND_BIT(VALUE_BYTES),
    TEXT = KIND_BIT(VALUE_TEXT),
    LIST = KIND_BIT(VALUE_LIST),
    ANYTHING = NUMBER | BOOL | ADDRESS | BYTES | TEXT | LIST | KIND_BIT(VALUE_RECORD),
};

enum { LESS = 1, SAME = 2, MORE = 4 };
enum { PLACES_MAX = 255, SHORT_HEAD_BYTES = 6, SHORT_TAIL_BYTES = 4, SHORT_CHARACTERS = 12 };

static const int64_t LAST_SECOND_OF_9999 = 253402300799;

static struct number number_at(const struct application *call, size_t index) {
    return call->operands[index].number;
}

/* Leaves *out alone if the operand is not given. */
static bool integer_at(const struct application *call, int64_t *out, size_t index, int64_t min,
                       int64_t max) {
    return index >= call->count || number_to_integer(out, number_at(call, index), min, max) ||
           failure(call->err, ERROR_FAULT,
                   "%s needs a whole number from %" PRId64 " to %" PRId64 ", not %s",
                   call->operation->name, min, max,
                   value_text(call->arena, &call->operands[index], PRINT_FULL));
}

static bool give_number(struct value *out, struct number number) {
    *out = value_of_number(number);
    return true;
}

static bool calculate(const struct application *call, struct value *out) {
    out->kind = VALUE_NUMBER;
    return number_calculate(call->arena, &out->number, number_at(call, 0),
                            (char)call->operation->variant, number_at(call, 1), call->err);
}

static bool compare(const struct application *call, struct value *out) {
    int order = number_compare(number_at(call, 0), number_at(call, 1));
    *out = value_of_bool(call->operation->variant & (order < 0 ? LESS : order > 0 ? MORE : SAME));
    return true;
}

static bool equal(const struct application *call, struct value *out) {
    bool is_same = value_equal(call->operands, call->operands + 1);
    *out = value_of_bool(is_same == (call->operation->variant == SAME));
    return true;
}

static bool invert(const struct application *call, struct value *out) {
    *out = value_of_bool(!call->operands->truth);
    return true;
}

static bool negate(const struct application *call, struct value *out) {
    return give_number(out, number_negate(number_at(call, 0)));
}

static bool element(const struct application *call, struct value *out) {
    const struct value *list = call->operands;
    int64_t index;
    if (!number_to_integer(&index, number_at(call, 1), 0, (int64_t)list->count - 1))
        return failure(call->err, ERROR_FAULT, "a list of %zu has no element %s", list->count,
                       value_text(call->arena, &call->operands[1], PRINT_FULL));
    *out = list->items[index];
    return true;
}

/* Every range is the start of this list, so one in each job's condition costs no memory. */
static const struct value *counting_numbers(int64_t count) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct arena arena;
    static struct value numbers[RANGE_MAX];
    static int64_t filled;
    pthread_mutex_lock(&lock);
    for (; filled < count; filled++)
        numbers[filled] = value_of_number(number_of_integer(&arena, filled));
    pthread_mutex_unlock(&lock);
    return numbers;
}

static bool range(const struct application *call, struct value *out) {
    int64_t count = 0;
    if (!integer_at(call, &count, 0, 0, RANGE_MAX)) return false;
    *out = (struct value){VALUE_LIST, .items = counting_numbers(count), .count = (size_t)count};
    return true;
}

static bool to_address(const struct application *call, struct value *out) {
    uint8_t word[WORD_BYTES];
    if (!number_to_word(word, number_at(call, 0), 8UL * ADDRESS_BYTES, false))
        return failure(call->err, ERROR_FAULT, "that number is no address");
    *out = value_of_address((const struct address *)(word + WORD_BYTES - ADDRESS_BYTES));
    return true;
}

static bool hash(const struct application *call, struct value *out) {
    struct hash result = keccak256(call->operands->bytes);
    *out = value_of_bytes(
        (struct bytes){arena_copy(call->arena, result.bytes, WORD_BYTES), WORD_BYTES});
    return true;
}

static bool units(const struct application *call, struct value *out) {
    int64_t places = call->operation->variant;
    return integer_at(call, &places, 1, 0, PLACES_MAX) &&
           give_number(out, number_shift(number_at(call, 0), -(int)places));
}

static bool significant(const struct application *call, struct value *out) {
    int64_t digits = 0;
    return integer_at(call, &digits, 1, 1, PLACES_MAX) &&
           give_number(out, number_round_significant(call->arena, number_at(call, 0), (int)digits));
}

static bool round_places(const struct application *call, struct value *out) {
    int64_t places = 0;
    enum rounding rounding = (enum rounding)call->operation->variant;
    return integer_at(call, &places, 1, 0, PLACES_MAX) &&
           give_number(out, number_round(call->arena, number_at(call, 0), (int)places, rounding));
}

static bool absolute(const struct application *call, struct value *out) {
    struct number number = number_at(call, 0);
    return give_number(out, number.size < 0 ? number_negate(number) : number);
}

static bool extreme(const struct application *call, struct value *out) {
    bool second_is_less = number_compare(number_at(call, 0), number_at(call, 1)) > 0;
    return give_number(out, number_at(call, second_is_less == (call->operation->variant == LESS)));
}

static bool modulo(const struct application *call, struct value *out) {
    struct arena *arena = call->arena;
    struct number a = number_at(call, 0), b = number_at(call, 1), step;
    return number_calculate(arena, &step, a, '/', b, call->err) &&
           number_calculate(arena, &step, number_round(arena, step, 0, ROUND_DOWN), '*', b,
                            call->err) &&
           number_calculate(arena, &step, a, '-', step, call->err) && give_number(out, step);
}

static bool price_at_tick(const struct application *call, struct value *out) {
    int64_t tick = 0, scale = UNIT_ETHER;
    bool of_currency0 = call->count > 2 && call->operands[2].truth;
    return integer_at(call, &tick, 0, -TICK_MAX, TICK_MAX) &&
           integer_at(call, &scale, 1, 0, PLACES_MAX) &&
           give_number(out, tick_price(call->arena, tick, (unsigned)scale, of_currency0));
}

static bool length(const struct application *call, struct value *out) {
    const struct value *value = call->operands;
    size_t count = value->kind == VALUE_LIST ? value->count : value->bytes.size;
    return give_number(out, number_of_integer(call->arena, (int64_t)count));
}

static bool shorten(const struct application *call, struct value *out) {
    const struct value *value = call->operands;
    struct buffer text = {.arena = call->arena};
    if (value->kind == VALUE_TEXT) {
        struct bytes rest = value->bytes;
        for (int i = 0; i < SHORT_CHARACTERS && rest.size; i++) text_next(&rest);
        buffer_append(&text, value->bytes.data, value->bytes.size - rest.size);
        if (rest.size) buffer_puts(&text, "…");
    } else {
        value_append(&text, value, PRINT_EXACT);
        if (text.size > SHORT_HEAD_BYTES + SHORT_TAIL_BYTES) {
            char tail[SHORT_TAIL_BYTES];
            memcpy(tail, text.data + text.size - sizeof tail, sizeof tail);
            text.size = SHORT_HEAD_BYTES;
            buffer_puts(&text, "…");
            buffer_append(&text, tail, sizeof tail);
        }
    }
    *out = value_of_text(bytes_of_buffer(&text), value->foreign);
    return true;
}

static bool ascii(const struct application *call, struct value *out) {
    struct bytes rest = call->operands->bytes;
    struct buffer text = {.arena = call->arena};
    while (rest.size && !rest.data[rest.size - 1]) rest.size--;
    while (rest.size) {
        int32_t code_point = text_next(&rest);
        text_append_code_point(&text, code_point >= ' ' && code_point <= '~' ? code_point : '?');
    }
    *out = value_of_text(bytes_of_buffer(&text), true);
    return true;
}

static bool unlike(const struct application *call, struct value *out) {
    struct bytes word = call->operands[1].bytes;
    *out = call->operands[0];
    if (word.size == 0 || word.size > RESEMBLED_BYTES_MAX)
        return failure(call->err, ERROR_FAULT, "unlike needs a word of 1 to %d letters",
                       RESEMBLED_BYTES_MAX);
    return !text_resembles(out->bytes, word) ||
           failure(call->err, ERROR_FAULT, "a text could pass for %s",
                   value_text(call->arena, &call->operands[1], PRINT_FULL));
}

static bool date(const struct application *call, struct value *out) {
    int64_t seconds = 0;
    if (!integer_at(call, &seconds, 0, 0, LAST_SECOND_OF_9999)) return false;
    *out = value_of_text(bytes_of_text(clock_text(call->arena, seconds * MS_PER_SECOND)), false);
    return true;
}

static const struct operation OPERATORS[] = {
    {"+", calculate, '+', VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"-", calculate, '-', VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"*", calculate, '*', VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"/", calculate, '/', VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"<", compare, LESS, VALUE_BOOL, 2, {NUMBER, NUMBER}},
    {"<=", compare, LESS | SAME, VALUE_BOOL, 2, {NUMBER, NUMBER}},
    {">", compare, MORE, VALUE_BOOL, 2, {NUMBER, NUMBER}},
    {">=", compare, MORE | SAME, VALUE_BOOL, 2, {NUMBER, NUMBER}},
    {"==", equal, SAME, VALUE_BOOL, 2, {ANYTHING, ANYTHING}},
    {"!=", equal, LESS | MORE, VALUE_BOOL, 2, {ANYTHING, ANYTHING}},
    {"not", invert, 0, VALUE_BOOL, 1, {BOOL}},
    {"negate", negate, 0, VALUE_NUMBER, 1, {NUMBER}},
    {"index", element, 0, VALUE_ANY, 2, {LIST, NUMBER}},
};

static const struct operation FUNCTIONS[] = {
    {"range", range, 0, VALUE_LIST, 1, {NUMBER}},
    {"address", to_address, 0, VALUE_ADDRESS, 1, {NUMBER}},
    {"keccak256", hash, 0, VALUE_BYTES, 1, {BYTES | TEXT}},
};

static const struct operation FILTERS[] = {
    {"ether", units, UNIT_ETHER, VALUE_NUMBER, 1, {NUMBER}},
    {"gwei", units, UNIT_GWEI, VALUE_NUMBER, 1, {NUMBER}},
    {"units", units, 0, VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"sig", significant, 0, VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"round", round_places, ROUND_NEAREST, VALUE_NUMBER, 1, {NUMBER, NUMBER}},
    {"floor", round_places, ROUND_DOWN, VALUE_NUMBER, 1, {NUMBER, NUMBER}},
    {"ceil", round_places, ROUND_UP, VALUE_NUMBER, 1, {NUMBER, NUMBER}},
    {"abs", absolute, 0, VALUE_NUMBER, 1, {NUMBER}},
    {"min", extreme, LESS, VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"max", extreme, MORE, VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"mod", modulo, 0, VALUE_NUMBER, 2, {NUMBER, NUMBER}},
    {"tick_price", price_at_tick, 0, VALUE_NUMBER, 1, {NUMBER, NUMBER, BOOL}},
    {"length", length, 0, VALUE_NUMBER, 1, {LIST | BYTES | TEXT}},
    {"short", shorten, 0, VALUE_TEXT, 1, {ADDRESS | BYTES | TEXT}},
    {"ascii", ascii, 0, VALUE_TEXT, 1, {BYTES | TEXT}},
    {"unlike", unlike, 0, VALUE_TEXT, 2, {TEXT, TEXT}},
    {"date", date, 0, VALUE_TEXT, 1, {NUMBER}},
};

static const struct operation *find(const struct operation *table, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].name, name) == 0) return &table[i];
    return NULL;
}

const struct operation *operation_find(const char *name) {
    return find(OPERATORS, COUNT_OF(OPERATORS), name);
}

const struct operation *function_find(const char *name) {
    return find(FUNCTIONS, COUNT_OF(FUNCTIONS), name);
}

const struct operation *filter_find(const char *name) {
    return find(FILTERS, COUNT_OF(FILTERS), name);
}

struct text_list filter_names(struct arena *arena) {
    struct text_list names = {0};
    for (size_t i = 0; i < COUNT_OF(FILTERS); i++) text_list_add(arena, &names, FILTERS[i].name);
    return names;
}
