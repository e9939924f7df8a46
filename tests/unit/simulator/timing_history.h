/* One history of `keepwatch keeper run` on one of several kinds of chain, with missed slots,
 * outages, uneven blocks, wrong clocks and kills. Its two jobs have no guard, and neither may ever
 * be mined before its time. Once the trouble ends, both must run. */
#pragma once

void sim_timing_history(void);
