// A hedged request: ask three replicas, take the first answer or a timeout, and leave nothing running.
#include <goro.h>
#include <stdio.h>

struct replica {
    const char *name;
    go_duration latency;
};

enum { REPLICAS = 3 };

// It may outlive the request, so it has its own references.
static void ask(struct replica replica, go_ctx *ctx, go_chan(const char *) answers) {
    go_defer(go_ctx_release, ctx);
    go_defer(go_chan_release, answers);
    if (go_select(go_on_timeout(replica.latency), go_on_done(ctx)) == 0)
        go_send(answers, replica.name); // there is room for every answer, so a late one never blocks
}

static const char *first_answer(const struct replica replicas[REPLICAS], go_duration timeout) {
    go_ctx *ctx = go_ctx_with_timeout(go_background(), timeout);
    go_defer(go_ctx_release, ctx);
    go_defer(go_ctx_cancel, ctx); // stops the losers
    go_chan(const char *) answers = go_chan_make(const char *, REPLICAS);
    go_defer(go_chan_release, answers);

    for (int i = 0; i < REPLICAS; i++)
        go(ask, replicas[i], go_ctx_retain(ctx), go_chan_retain(answers));
    const char *answer;
    return go_recv_ctx(answers, ctx, &answer) == 0 ? answer : "none in time";
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    struct replica replicas[REPLICAS] = {{"east", GO_MINUTE}, {"west", 10 * GO_MS}, {"north", GO_HOUR}};
    printf("first answer: %s\n", first_answer(replicas, 30 * GO_SECOND));
    replicas[1].latency = GO_HOUR;
    printf("first answer: %s\n", first_answer(replicas, 20 * GO_MS));
    printf("%ld goroutines leaked\n", go_leak_check(10 * GO_SECOND));
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
