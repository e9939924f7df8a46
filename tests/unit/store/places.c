#include "places.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum { PATIENCE_MS = 60000, POLL_MS = 10 };

const struct state_key TEST_KEEPER = {SERVICE_KEEPER, true,
                                      "0x00000000000000000000000000000000000000Aa"};
const struct state_key TEST_RELAY = {SERVICE_RELAY, true, ""};

static struct {
    const char *folder;
    int port;
    pid_t pid;
    int database_count;
} server;

struct store_place test_neighbour(struct store_place place, int64_t chain_id, int number) {
    place.chain_id = chain_id;
    place.deployment = arena_printf(&test_arena, "%" PRId64 "-0x%040x", chain_id, number);
    return place;
}

struct store_place test_sqlite_place(void) {
    const char *folder = arena_printf(&test_arena, "%s/state/keepwatch", test_folder());
    return test_neighbour((struct store_place){.folder = folder, .lease_s = 60}, 1, 1);
}

static int free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    INVARIANT(listener >= 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    close(listener);
    return ntohs(address.sin_port);
}

static const char *url_of(const char *database) {
    return arena_printf(&test_arena, "postgres://tester:Swordfish-4711@127.0.0.1:%d/%s",
                        server.port, database);
}

static void start_server(void) {
    server.pid = fork();
    if (server.pid == 0) {
        execl("tests/support/postgres-server", "postgres-server", server.folder,
              arena_printf(&test_arena, "%d", server.port), "-F", NULL);
        _exit(1);
    }
    while (PQping(url_of("postgres")) != PQPING_OK) {
        assert_int_equal(waitpid(server.pid, NULL, WNOHANG), 0);
        clock_system()->sleep_ms(clock_system(), POLL_MS);
    }
}

static void stop_server(void) {
    kill(server.pid, SIGINT);
    waitpid(server.pid, NULL, 0);
}

void test_restart_postgres(void) {
    stop_server();
    start_server();
}

struct store_place test_postgres_place(void) {
    if (!server.folder) {
        server.folder = test_folder();
        server.port = free_port();
        /* The server may run as another user, who must be able to reach its folder. */
        chmod(arena_printf(&test_arena, "%s/..", server.folder), S_IRWXU | S_IXOTH);
        start_server();
        atexit(stop_server);
    }
    const char *name = arena_printf(&test_arena, "db%d", ++server.database_count);
    PGconn *admin = PQconnectdb(url_of("postgres"));
    PGresult *result = PQexec(admin, arena_printf(&test_arena, "CREATE DATABASE %s", name));
    assert_int_equal(PQresultStatus(result), PGRES_COMMAND_OK);
    PQclear(result);
    PQfinish(admin);
    struct store_place place = test_sqlite_place();
    place.database_url = url_of(name);
    return place;
}

struct store *test_open(struct store_place place) {
    struct store *store;
    assert_ok(store_open(&store, &place, STORE_CREATE, &test_error));
    return store;
}

void test_exec(struct store *store, const char *sql) {
    assert_ok(store_exec(store, sql, SQL_NO_VALUES, &test_error));
}

struct sql_value test_cell(struct store *store, const char *sql) {
    struct sql_rows rows;
    assert_ok(store_query(store, &test_arena, &rows, sql, SQL_NO_VALUES, &test_error));
    assert_true(rows.count > 0);
    return rows.items[0][0];
}

void test_await_lead(struct state *out, struct store *store, const struct state_key *key) {
    int64_t end_ms = clock_steady_ms() + PATIENCE_MS;
    while (!state_lead(out, store, key, &test_error)) {
        assert_ok(clock_steady_ms() < end_ms);
        clock_system()->sleep_ms(clock_system(), POLL_MS);
    }
}

int test_frozen_child(void (*body)(struct store_place), struct store_place place) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", true);
        body(place);
        raise(SIGSTOP);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    return child;
}

void test_kill(int pid) {
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}
