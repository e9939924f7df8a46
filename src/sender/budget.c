#include "sender/budget.h"

#include "base/clock.h"

enum { PERIOD_MS = MS_PER_DAY / BUDGET_PERIODS_A_DAY };

int64_t budget_period(int64_t wall_ms) {
    return wall_ms / PERIOD_MS;
}

struct spend budget_join(struct spend first, struct spend second) {
    return (struct spend){first.period, wei_max(first.net + second.net, -WEI_MAX),
                          wei_max(first.peak + second.net, second.peak)};
}

struct spend budget_add(struct spend spend, wei net) {
    return budget_join(spend, (struct spend){.net = net});
}

wei budget_spent(const struct spend *periods, size_t count, int64_t wall_ms) {
    struct spend day = {0};
    for (size_t i = 0; i < count; i++)
        if (periods[i].period >= budget_period(wall_ms - MS_PER_DAY))
            day = budget_join(day, periods[i]);
    return day.peak;
}
