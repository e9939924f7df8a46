#include "keeper/budget.h"

#include "base/clock.h"

enum { PERIOD_MS = 10 * MS_PER_MINUTE };

int64_t budget_period(int64_t wall_ms) {
    return wall_ms / PERIOD_MS;
}

int64_t budget_oldest_period(int64_t wall_ms) {
    return budget_period(wall_ms - MS_PER_DAY);
}

struct spend budget_add(struct spend spend, wei net) {
    return (struct spend){spend.period, wei_max(spend.net + net, -WEI_MAX),
                          wei_max(spend.peak + net, 0)};
}

wei budget_spent(const struct spend *periods, size_t count, int64_t wall_ms) {
    wei spent = 0;
    for (size_t i = 0; i < count; i++)
        if (periods[i].period >= budget_oldest_period(wall_ms))
            spent = wei_max(spent + periods[i].net, periods[i].peak);
    return spent;
}
