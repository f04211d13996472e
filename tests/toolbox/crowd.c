#include "crowd.h"

#include "memory/pool.h"

struct member {
    void (*run)(int index);
    int index;
    go_waitgroup *finished;
};

static void *run_member(void *argument) {
    struct member *member = argument;
    member->run(member->index);
    go_wg_done(member->finished);
    return NULL;
}

void run_crowd(void (*member)(int index)) {
    go_waitgroup finished = {0};
    struct member members[CROWD];
    pthread_t threads[CROWD_THREADS];
    go_wg_add(&finished, CROWD);
    for (int i = 0; i < CROWD; i++)
        members[i] = (struct member){member, i, &finished};
    for (int i = 0; i < CROWD_THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_member, &members[CROWD_GOROUTINES + i]), 0);
    for (int i = 0; i < CROWD_GOROUTINES; i++)
        go(run_member, &members[i]);
    go_wg_wait(&finished);
    for (int i = 0; i < CROWD_THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

struct census {
    enum goro_goroutine_state reason;
    int count;
};

static bool count_one(struct goro_goroutine *g, void *argument) {
    struct census *census = argument;
    census->count += load_relaxed(&g->state) == census->reason;
    return true;
}

int count_waiting(enum goro_goroutine_state reason) {
    struct census census = {reason, 0};
    goro_each_goroutine(count_one, &census);
    return census.count;
}

go_ctx *brief_context(int round) {
    return go_ctx_with_timeout(NULL, round % 16 * 3 * GO_US);
}
