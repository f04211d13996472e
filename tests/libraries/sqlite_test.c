// SQLite holds a connection's pthread mutex across a callback, unless it is told that one thread uses it.
#include "callers.h"

#include <sqlite3.h>

static void execute(sqlite3 *database, const char *sql) {
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
}

static long query(sqlite3 *database, const char *sql) {
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    long value = sqlite3_column_int64(statement, 0);
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    return value;
}

static void double_late(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    wait_and_keep_thread();
    sqlite3_result_int64(context, 2 * sqlite3_value_int64(values[0]));
}

// Every connection is to the same database, which is in memory.
static sqlite3 *open_connection(int locking) {
    sqlite3 *database;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | locking;
    assert_int_equal(sqlite3_open_v2("/database", &database, flags, "memdb"), SQLITE_OK);
    assert_int_equal(
        sqlite3_create_function(database, "double_late", 1, SQLITE_UTF8, NULL, double_late, NULL, NULL),
        SQLITE_OK);
    return database;
}

static sqlite3 *shared;

static void sum_on(sqlite3 *database) {
    assert_int_equal(query(database, "SELECT sum(double_late(column1)) FROM (VALUES (1), (2), (3))"), 12);
}

static void sum_on_shared(int index) {
    (void)index;
    sum_on(shared);
}

TEST(a_function_waits_on_a_shared_connection) {
    shared = open_connection(SQLITE_OPEN_FULLMUTEX);
    run_callers(sum_on_shared);
    assert_int_equal(sqlite3_close(shared), SQLITE_OK);
}

static _Atomic int refused;

static int wait_while_busy(void *context, int attempts) {
    (void)attempts;
    bool *was_refused = context;
    if (!*was_refused) {
        wait_and_keep_thread();
        *was_refused = true;
        refused++;
    }
    go_sleep(GO_MS);
    return true;
}

static void add_one(int index) {
    (void)index;
    bool was_refused = false;
    sqlite3 *database = open_connection(SQLITE_OPEN_NOMUTEX);
    assert_int_equal(sqlite3_busy_handler(database, wait_while_busy, &was_refused), SQLITE_OK);
    execute(database, "BEGIN IMMEDIATE; UPDATE counter SET value = value + 1; COMMIT");
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

static void commit_once_all_are_refused(void) {
    assert_eventually(refused == CALLERS);
    execute(shared, "COMMIT");
}

TEST(busy_handlers_wait_for_their_turn) {
    shared = open_connection(SQLITE_OPEN_FULLMUTEX);
    execute(shared, "CREATE TABLE counter AS SELECT 0 AS value; BEGIN EXCLUSIVE");
    go_waitgroup committer = {0};
    go_wg_go(&committer, commit_once_all_are_refused);
    run_callers(add_one);
    go_wg_wait(&committer);
    assert_int_equal(query(shared, "SELECT value FROM counter"), CALLERS);
    assert_int_equal(sqlite3_close(shared), SQLITE_OK);
}

static void sum_alone(void) {
    sqlite3 *database = open_connection(SQLITE_OPEN_NOMUTEX);
    sum_on(database);
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
}

TEST(a_finished_query_holds_no_thread, RUN_ONCE) {
    assert_holds_no_thread_after(sum_alone);
}
