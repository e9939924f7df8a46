/* The keeper's part of the status page's data. The query says which jobs and transactions are in
 * view, and only those are sent. */
#pragma once

#include "monitor/monitor.h"

MUST_USE bool keeper_page_add(struct snapshot *snapshot, struct fields *out, struct error *err);
