#include "profile/rules.h"

#include <string.h>

const struct child_kind *rules_child_kind(const struct profile_rules *rules,
                                          const struct contract *contract) {
    for (size_t i = 0; i < rules->kind_count; i++)
        if (rules->kinds[i].contract == contract) return &rules->kinds[i];
    return NULL;
}

bool rules_is_link(const char *text) {
    return strstr(text, "https://") == text || strstr(text, "http://") == text;
}
