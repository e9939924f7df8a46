#include "profile/interval.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT_MAX = 1000000000 };

static const struct {
    const char *words[4];
    int64_t seconds; /* 0 for blocks. */
} UNITS[] = {
    {{"s", "sec", "second", "seconds"}, 1}, {{"m", "min", "minute", "minutes"}, 60},
    {{"h", "hour", "hours"}, 3600},         {{"d", "day", "days"}, 86400},
    {{"w", "week", "weeks"}, 604800},       {{"block", "blocks"}, 0},
};

bool interval_parse(struct interval *out, const char *text) {
    char *unit;
    int64_t count = strtoll(text, &unit, 10);
    unit += strspn(unit, " \t");
    size_t size = strcspn(unit, " \t\r\n");
    if (count <= 0 || count > COUNT_MAX || unit[size + strspn(unit + size, " \t\r\n")])
        return false;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        for (size_t j = 0; j < COUNT_OF(UNITS[i].words) && UNITS[i].words[j]; j++) {
            const char *word = UNITS[i].words[j];
            if (strlen(word) != size || strncmp(word, unit, size) != 0) continue;
            *out = (struct interval){count * UNITS[i].seconds, UNITS[i].seconds ? 0 : count};
            return true;
        }
    }
    return false;
}
