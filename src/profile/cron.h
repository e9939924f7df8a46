/* A calendar as Vixie cron reads it: five fields, in UTC. What other dialects would read
 * differently is refused. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum cron_field { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_FIELD_COUNT };

struct cron {
    uint64_t allowed[CRON_FIELD_COUNT]; /* A bit for each value. Sunday is 0. */
    bool takes_either_day;              /* Neither the day nor the weekday starts with a star. */
};

/* Also fails for a calendar that has no slot. */
MUST_USE bool cron_parse(struct arena *arena, struct cron *out, const char *text,
                         struct error *err);

/* The first slot after that time, in seconds since 1970. Past the year 9999, it is CRON_NEVER. */
int64_t cron_next(const struct cron *cron, int64_t after);
#define CRON_NEVER INT64_C(253402300800)
