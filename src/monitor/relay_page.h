/* The relay's part of the status page's data: its queues, the posts that wait for an operator, and
 * one page of posts with what became of each. */
#pragma once

#include "monitor/monitor.h"

MUST_USE bool relay_page_add(struct snapshot *snapshot, struct fields *out, struct error *err);
