/* Empty stores of both kinds. The PostgreSQL server starts at first need, and ends with the test.
 */
#pragma once

#include "store/records.h"
#include "testing.h"

extern const struct state_key TEST_KEEPER, TEST_RELAY;

struct store_place test_sqlite_place(void);
/* In a database of its own. */
struct store_place test_postgres_place(void);
/* Another deployment in the same folder or database. */
struct store_place test_neighbour(struct store_place place, int64_t chain_id, int number);
void test_restart_postgres(void);

struct store *test_open(struct store_place place);
void test_exec(struct store *store, const char *sql);
/* The first cell of the first row. */
struct sql_value test_cell(struct store *store, const char *sql);
/* Tries again while another holds the state. */
void test_await_lead(struct state *out, struct store *store, const struct state_key *key);
/* Runs `body` in a child process, which then stops itself (SIGSTOP). Gives its id. */
int test_frozen_child(void (*body)(struct store_place), struct store_place place);
void test_kill(int pid);
