#include "scan/breadth.h"

#include <math.h>

enum {
    LOGS_PER_QUERY = 500, /* About what the pace lets one reply hold. */
    REST_MIN = 4,
    DOUBLINGS_MAX = 8,
};

bool breadth_is_by_topic(const struct breadth *breadth, size_t queries) {
    return queries > 1 && breadth->rest == 0;
}

void breadth_served_by_address(struct breadth *breadth) {
    if (breadth->rest > 0) breadth->rest--;
}

bool breadth_served_by_topic(struct breadth *breadth, size_t queries, struct topic_yield yield) {
    double ranges = fmax(yield.range_share, (double)yield.own_logs / LOGS_PER_QUERY);
    double by_topic = fmax(1, (double)yield.foreign_logs / LOGS_PER_QUERY);
    if (yield.foreign_logs > yield.own_logs && by_topic > (double)queries * ranges) {
        breadth_give_up_topics(breadth);
        return false;
    }
    if (breadth->rest == 0) breadth->setbacks = 0;
    return true;
}

void breadth_give_up_topics(struct breadth *breadth) {
    if (breadth->rest > 0) return; /* Ranges that were out together count once. */
    breadth->rest = (int64_t)REST_MIN << breadth->setbacks;
    if (breadth->setbacks < DOUBLINGS_MAX) breadth->setbacks++;
}
