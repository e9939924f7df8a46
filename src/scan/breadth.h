/* Whether a range is asked for by its addresses, or by its topics alone. No I/O.
 *
 * Many addresses take many queries. Without them one query does, but it also brings the logs of
 * every stranger with the same events, and some providers refuse it. So topics are used for as long
 * as they prove cheaper, and tried again after ever longer rests. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is ready to try topics. */
struct breadth {
    int setbacks; /* In a row. */
    int64_t rest; /* Ranges still to be served by address. */
};

/* What a query by topic brought. */
struct topic_yield {
    size_t own_logs;
    size_t foreign_logs;
    double range_share; /* Its blocks, as a share of those that a range by address would cover. */
};

/* `queries` is how many it takes to ask for one range by address. */
bool breadth_is_by_topic(const struct breadth *breadth, size_t queries);
void breadth_served_by_address(struct breadth *breadth);
/* False if addresses would have been cheaper, which are then used. */
bool breadth_served_by_topic(struct breadth *breadth, size_t queries, struct topic_yield yield);
void breadth_give_up_topics(struct breadth *breadth);
