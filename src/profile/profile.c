#include "profile/profile.h"

#include <stdlib.h>
#include <string.h>

#include "profile/rules.h"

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

bool action_has_interval(const struct action *action) {
    return action->every.seconds || action->every.blocks || action->cron;
}

const struct action *profile_action(const struct profile *profile, const char *name) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (strcmp(profile->actions[i].name, name) == 0) return &profile->actions[i];
    return NULL;
}

bool profile_mismatch(const struct profile *profile, struct error *err) {
    const char *hint = profile->rules->hint;
    return failure(err, ERROR_USAGE, "the profile %s does not match the deployment %s: %s%s%s",
                   profile->name, profile->manifest->name, err->message, hint ? ". " : "",
                   hint ? hint : "");
}
