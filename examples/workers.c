// Three workers select on a job channel and a context, and exit when it is cancelled.
#include <goro.h>
#include <stdio.h>

static void worker(int number, go_ctx *ctx, go_chan(int) jobs) {
    enum { JOB, CANCELLED };
    for (int job; go_select(go_on_recv(jobs, &job), go_on_done(ctx)) != CANCELLED;)
        printf("job %d is done\n", job);
    printf("worker %d stops\n", number);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_ctx *ctx = go_ctx_with_cancel(go_background());
    go_defer(go_ctx_release, ctx);
    go_chan(int) jobs = go_chan_make(int, 0);
    go_defer(go_chan_release, jobs);

    go_waitgroup workers = {0};
    for (int number = 1; number <= 3; number++)
        go_wg_go(&workers, worker, number, ctx, jobs);
    for (int job = 1; job <= 6; job++)
        go_send(jobs, job);
    go_ctx_cancel(ctx);
    go_wg_wait(&workers);

    printf("%ld goroutines leaked\n", go_leak_check(10 * GO_SECOND));
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
