#include "profile/cron.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

enum {
    MINUTE_S = 60,
    HOUR_S = 3600,
    DAY_S = 86400,
    SUNDAY_LAST = 7,
    NAME_BYTES = 3,
    SHORTEST_MONTH_DAYS = 28,
    YEARS_APART_MAX = 41, /* February 29 can take 40 years to meet its weekday again. */
};

static const struct field {
    const char *title;
    int min;
    int max;
    const char *names; /* From `min` on. */
} FIELDS[CRON_FIELD_COUNT] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, SUNDAY_LAST, "sunmontuewedthufrisat"},
};

static const char *const SHORTHANDS[][2] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool take(const char **at, char sign) {
    if (**at != sign) return false;
    ++*at;
    return true;
}

/* -1 if no number follows. */
static long take_number(const char **at) {
    char *end;
    if (!isdigit((unsigned char)**at)) return -1;
    long number = strtol(*at, &end, 10);
    *at = end;
    return number;
}

static long take_value(const char **at, const struct field *field) {
    for (const char *name = field->names; *name; name += NAME_BYTES) {
        if (strncasecmp(*at, name, NAME_BYTES) != 0) continue;
        *at += NAME_BYTES;
        return field->min + (name - field->names) / NAME_BYTES;
    }
    return take_number(at);
}

static bool refuse_syntax(const struct field *field, const char *at, struct error *err) {
    if (*at == '?') return failure(err, ERROR_USAGE, "? is not standard; write *");
    if (*at && strchr("LlWw#", *at) && !isalpha((unsigned char)at[1]))
        return failure(err, ERROR_USAGE,
                       "L, W and # are not standard; list the days, or add a `when`");
    return failure(err, ERROR_USAGE,
                   "expected *, numbers from %d to %d%s, ranges, steps or a list of these",
                   field->min, field->max, *field->names ? " or names of three letters" : "");
}

/* One item of a field's list. */
static bool take_range(const char **at, uint64_t *allowed, const struct field *field,
                       struct error *err) {
    long first = field->min, last = field->max, step = 1;
    bool is_range = true;
    if (!take(at, '*')) {
        first = last = take_value(at, field);
        is_range = take(at, '-');
        if (is_range) last = take_value(at, field);
    }
    if (first < field->min || last < field->min || first > field->max || last > field->max)
        return refuse_syntax(field, *at, err);
    if (field == &FIELDS[CRON_WEEKDAY] && first > 0 && last == 0) last = SUNDAY_LAST;
    if (first > last)
        return failure(err, ERROR_USAGE, "a range cannot run backwards; write two ranges");
    if (take(at, '/')) {
        step = take_number(at);
        if (!is_range)
            return failure(err, ERROR_USAGE,
                           "a step needs * or a range before it, such as %ld-%d/2", first,
                           field->max);
        if (step < 1 || step > field->max + 1)
            return failure(err, ERROR_USAGE,
                           "a step counts within its own field, so it is 1 to %d; for a longer "
                           "span, use `every`",
                           field->max + 1);
    }
    for (long value = first; value <= last; value += step) *allowed |= UINT64_C(1) << value;
    return true;
}

static bool parse_field(uint64_t *allowed, const struct field *field, const char *at,
                        struct error *err) {
    do {
        if (!take_range(&at, allowed, field, err)) return false;
    } while (take(&at, ','));
    return !*at || refuse_syntax(field, at, err);
}

/* Unlike text_split, it leaves commas alone. */
static struct text_list split_fields(struct arena *arena, const char *text) {
    struct text_list words = {0};
    struct buffer plain = {.arena = arena};
    for (struct bytes rest = bytes_of_text(text); rest.size;) {
        int32_t code_point = text_next(&rest);
        text_append_code_point(&plain, code_point == L'\u00A0' ? ' ' : code_point);
    }
    char *rest = buffer_text(&plain);
    for (char *word; (word = strsep(&rest, " \t\r\n"));)
        if (*word) text_list_add(arena, &words, word);
    return words;
}

bool cron_parse(struct arena *arena, struct cron *out, const char *text, struct error *err) {
    struct text_list words = split_fields(arena, text);
    for (size_t i = 0; words.count == 1 && i < COUNT_OF(SHORTHANDS); i++)
        if (strcasecmp(words.items[0], SHORTHANDS[i][0]) == 0)
            words = split_fields(arena, SHORTHANDS[i][1]);
    if (strchr(text, '='))
        return failure(err, ERROR_USAGE,
                       "a time zone cannot be given; write the five fields in UTC");
    if (words.count != CRON_FIELD_COUNT)
        return failure(err, ERROR_USAGE,
                       "expected five fields (minute, hour, day, month, weekday), found %zu%s",
                       words.count,
                       words.count > CRON_FIELD_COUNT ? "; leave out seconds and years" : "");
    *out = (struct cron){.takes_either_day =
                             *words.items[CRON_DAY] != '*' && *words.items[CRON_WEEKDAY] != '*'};
    for (size_t i = 0; i < CRON_FIELD_COUNT; i++)
        if (!parse_field(&out->allowed[i], &FIELDS[i], words.items[i], err))
            return failure_in(err, "the %s \"%.40s\"", FIELDS[i].title, words.items[i]);
    out->allowed[CRON_WEEKDAY] |= out->allowed[CRON_WEEKDAY] >> SUNDAY_LAST;
    return cron_next(out, 0) != CRON_NEVER ||
           failure(err, ERROR_USAGE, "that date never comes, as none of its months has such a day");
}

static bool allows(const struct cron *cron, enum cron_field field, int64_t value) {
    return cron->allowed[field] >> value & 1;
}

/* How many days from this one on have no slot, as far as one look tells. */
static int days_to_skip(const struct cron *cron, int64_t time) {
    struct tm date;
    gmtime_r(&(time_t){time}, &date);
    if (!allows(cron, CRON_MONTH, date.tm_mon + 1))
        return date.tm_mday < SHORTEST_MONTH_DAYS ? SHORTEST_MONTH_DAYS - date.tm_mday : 1;
    bool day = allows(cron, CRON_DAY, date.tm_mday),
         weekday = allows(cron, CRON_WEEKDAY, date.tm_wday);
    return !(cron->takes_either_day ? day || weekday : day && weekday);
}

int64_t cron_next(const struct cron *cron, int64_t after) {
    if (after >= CRON_NEVER) return CRON_NEVER;
    int64_t time = after < 0 ? 0 : after - after % MINUTE_S + MINUTE_S;
    int64_t end = time + (int64_t)YEARS_APART_MAX * 366 * DAY_S;
    while (time < end && time < CRON_NEVER) {
        int64_t days = days_to_skip(cron, time);
        if (days)
            time += days * DAY_S - time % DAY_S;
        else if (!allows(cron, CRON_HOUR, time % DAY_S / HOUR_S))
            time += HOUR_S - time % HOUR_S;
        else if (!allows(cron, CRON_MINUTE, time % HOUR_S / MINUTE_S))
            time += MINUTE_S;
        else
            return time;
    }
    return CRON_NEVER;
}
