#include "signer/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"

enum { EXIT_POLL_MS = 2 };

/* Gives 0, or the errno. */
static int spawn(struct arena *arena, pid_t *out, const char *command, int output) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    char *words[] = {(char[]){"sh"}, (char[]){"-c"}, arena_strdup(arena, command), NULL};
    int cause =
        posix_spawn(out, "/bin/sh", &files, &attributes, words, settings_child_environment(arena));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

/* Until the pipe ends, `room` is full or the time is up. */
static size_t read_until(int pipe, uint8_t *data, size_t room, int64_t end_ms) {
    size_t size = 0;
    for (int64_t left_ms; size < room && (left_ms = end_ms - clock_steady_ms()) > 0;) {
        if (poll(&(struct pollfd){pipe, POLLIN, 0}, 1, (int)left_ms) <= 0) continue;
        ssize_t count = read(pipe, data + size, room - size);
        if (count <= 0) break;
        size += (size_t)count;
    }
    return size;
}

/* False if it had to be killed. */
static bool await_exit(pid_t child, int *status, int64_t end_ms) {
    for (; clock_steady_ms() < end_ms; poll(NULL, 0, EXIT_POLL_MS))
        if (waitpid(child, status, WNOHANG) != 0) return true;
    kill(-child, SIGKILL);
    waitpid(child, status, 0);
    return false;
}

bool process_output(struct arena *arena, struct bytes *out, const char *command, int64_t timeout_ms,
                    size_t bytes_max, struct error *err) {
    int ends[2], status = 0;
    pid_t child;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return failure(err, ERROR_FAULT, "it cannot be started: %s", strerror(errno));
    int cause = spawn(arena, &child, command, ends[1]);
    close(ends[1]);
    int64_t end_ms = clock_steady_ms() + timeout_ms;
    uint8_t *data = arena_alloc(arena, bytes_max + 1);
    *out = (struct bytes){data, cause ? 0 : read_until(ends[0], data, bytes_max + 1, end_ms)};
    close(ends[0]);
    if (cause) return failure(err, ERROR_FAULT, "it cannot be started: %s", strerror(cause));
    bool is_too_long = out->size > bytes_max;
    bool has_exited = await_exit(child, &status, is_too_long ? 0 : end_ms);
    if (is_too_long) return failure(err, ERROR_FAULT, "it printed over %zu bytes", bytes_max);
    if (!has_exited)
        return failure(err, ERROR_FAULT, "it did not end within %s",
                       clock_duration_text(arena, timeout_ms));
    return status == 0 ||
           failure(err, ERROR_FAULT, "it ended with %s %d; run it by hand to see why",
                   WIFEXITED(status) ? "status" : "signal",
                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}
