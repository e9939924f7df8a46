#include "profile/profile.h"

#include <string.h>

#include "profile/rules.h"

bool action_has_interval(const struct action *action) {
    return action->every.seconds || action->every.blocks;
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
