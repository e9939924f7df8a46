#include "store/succession.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

enum { PROC_FILE_BYTES_MAX = 4096 };

const char *process_machine(struct arena *arena) {
    char *boot;
    struct stat ids;
    struct error ignored;
    if (!file_read_text(arena, &boot, "/proc/sys/kernel/random/boot_id", PROC_FILE_BYTES_MAX,
                        &ignored) ||
        stat("/proc/self/ns/pid", &ids) != 0)
        return "";
    return arena_printf(arena, "%.*s/%ju", (int)strcspn(boot, "\n"), boot, (uintmax_t)ids.st_ino);
}

/* Dead, but not yet collected by its parent. */
static bool is_zombie(struct arena *arena, int64_t pid) {
    char *status;
    struct error ignored;
    return file_read_text(arena, &status, arena_printf(arena, "/proc/%" PRId64 "/status", pid),
                          PROC_FILE_BYTES_MAX, &ignored) &&
           strstr(status, "\nState:\tZ");
}

enum process_fate process_fate(struct arena *arena, const char *machine, int64_t pid) {
    if (!*machine || strcmp(machine, process_machine(arena)) != 0) return PROCESS_UNKNOWN;
    bool gone = is_zombie(arena, pid) || (kill((pid_t)pid, 0) != 0 && errno == ESRCH);
    return gone ? PROCESS_DEAD : PROCESS_ALIVE;
}

enum succession succession_decide(struct predecessor last) {
    if (last.has_standbys || last.promised) return SUCCESSION_WAIT;
    if (last.resigned || last.process == PROCESS_DEAD) return SUCCESSION_CLEAR;
    if (!last.lease_runs) return SUCCESSION_IN_DOUBT;
    /* All that shows of a death on another machine is a session that has closed by itself. A reset
     * connection looks the same. */
    bool looks_dead = last.process == PROCESS_UNKNOWN && !last.connected && !last.server_restarted;
    return looks_dead ? SUCCESSION_IN_DOUBT : SUCCESSION_WAIT;
}
