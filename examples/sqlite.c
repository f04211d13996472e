// Goroutines share one SQLite connection, and send rows to a channel from inside sqlite3_exec's callback.
//
// SQLite holds the connection's pthread mutex during the callback. A goroutine that blocks there stays on its
// thread, so the mutex is unlocked by the thread that locked it; the others wait for it without holding a P.
#include <goro.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static int send_row(void *rows, int columns, char **values, char **names) {
    (void)columns, (void)names;
    go_send((go_chan(long))rows, strtol(values[0], NULL, 10));
    return 0;
}

static void execute(sqlite3 *database, const char *sql, go_chan(long) rows) {
    char *error;
    if (sqlite3_exec(database, sql, send_row, rows, &error) != SQLITE_OK)
        go_panic("%s", error);
}

static void query_in_parallel(sqlite3 *database, go_chan(long) rows) {
    go_waitgroup queries = {0};
    for (int i = 0; i < 8; i++)
        go_wg_go(&queries, execute, database, "SELECT value FROM numbers", rows);
    go_wg_wait(&queries);
    go_close(rows);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    sqlite3 *database;
    if (sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX, NULL) !=
        SQLITE_OK)
        go_panic("%s", sqlite3_errmsg(database));
    go_defer(sqlite3_close, database);
    execute(database,
            "CREATE TABLE numbers AS WITH RECURSIVE up(value) AS"
            " (SELECT 1 UNION ALL SELECT value + 1 FROM up WHERE value < 100) SELECT value FROM up",
            NULL);

    go_chan(long) rows = go_chan_make(long, 0);
    go(query_in_parallel, database, rows);
    long count = 0, sum = 0;
    go_range (value, rows) {
        count++;
        sum += value;
    }
    go_chan_release(rows);
    printf("%ld rows add up to %ld\n", count, sum);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
