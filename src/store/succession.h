/* Whether a standby may replace a state's last leader, and what it must then assume. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum process_fate { PROCESS_UNKNOWN, PROCESS_ALIVE, PROCESS_DEAD };

/* Names the set of processes whose ids this one can look up; "" if it cannot tell. */
const char *process_machine(struct arena *arena);
/* Known only on the same machine. An id that has been used again passes for alive. */
enum process_fate process_fate(struct arena *arena, const char *machine, int64_t pid);

struct predecessor {
    bool resigned;
    enum process_fate process;
    bool connected; /* Its database session is still there. */
    bool lease_runs;
    bool server_restarted;
    bool promised;     /* It has just resigned in favour of another standby. */
    bool has_standbys; /* Of another deployment, which keep their wallet between two leaders. */
};

enum succession {
    SUCCESSION_WAIT,
    SUCCESSION_CLEAR,
    SUCCESSION_IN_DOUBT, /* It may be alive, and finish a send that it had committed. */
};

enum succession succession_decide(struct predecessor last);
