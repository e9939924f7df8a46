/* One history of `keepwatch relay run`, with its scan and its outbox. First come reorgs, lagging
 * backends, lost requests and replies, failing commits, kills, and destinations that fail, refuse
 * or throttle. Then the faults stop, and every final event must have been posted once, in order. */
#pragma once

void sim_relay_history(void);
