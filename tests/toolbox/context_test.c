#include "context/context.h"
#include "crowd.h"

static char keys[20000];

static void assert_done(go_ctx *ctx, int error) {
    assert_int_equal(go_ctx_err(ctx), error);
    assert_int_equal(go_try_recv(go_ctx_done(ctx), NULL), error ? -EPIPE : -EAGAIN);
}

// Gives the child, which is then all that keeps the parent.
static go_ctx *extend(go_ctx *parent, int kind) {
    go_ctx *child = kind % 3 == 0   ? go_ctx_with_cancel(parent)
                    : kind % 3 == 1 ? go_ctx_with_value(parent, &keys[kind % sizeof keys], keys)
                                    : go_ctx_with_timeout(parent, GO_HOUR - kind * GO_US);
    go_ctx_release(parent);
    return child;
}

static go_ctx *child_of(go_ctx *parent, int kind) {
    return extend(go_ctx_retain(parent), kind);
}

TEST(the_background_context_is_never_done, PLAIN_THREAD | RUN_ONCE) {
    assert_non_null(go_background());
    for (int i = 0; i < 2; i++) {
        go_ctx *ctx = i ? go_background() : NULL;
        go_ctx_cancel(ctx);
        go_ctx_release(go_ctx_retain(ctx));
        go_ctx_release(ctx);
        assert_int_equal(go_ctx_err(ctx), 0);
        assert_null(go_ctx_done(ctx));
        assert_null(go_ctx_value(ctx, keys));
        assert_false(go_ctx_deadline(ctx, &(go_time){0}));
    }
}

TEST(when_cancel_returns_all_descendants_are_done) {
    go_ctx *tree[200] = {go_ctx_with_cancel(NULL)};
    for (int i = 1; i < 200; i++)
        tree[i] = child_of(tree[(i - 1) / 3], i / 2);
    for (int i = 0; i < 200; i++)
        assert_done(tree[i], 0);
    go_ctx_cancel(tree[0]);
    for (int i = 0; i < 200; i++) {
        assert_done(tree[i], -ECANCELED);
        go_ctx_release(tree[i]);
    }
}

TEST(cancelling_a_child_spares_the_parent_which_forgets_it) {
    go_ctx *parent = go_ctx_with_cancel(NULL);
    for (int kind = 0; kind < 3; kind++) {
        go_ctx *child = child_of(parent, kind);
        go_ctx_cancel(child);
        assert_done(child, kind == 1 ? 0 : -ECANCELED);
        go_ctx_release(child);
        assert_done(parent, 0);
    }
    const struct goro_context *inside = goro_handle_object(parent);
    assert_true(goro_list_empty(&inside->children.to_cancel));
    assert_int_equal(inside->children.members, 0);
    go_ctx_release(parent);
}

static go_ctx *root;

static void derive_until_cancelled(int index) {
    for (int i = 0, error = 0; !error; i++) {
        if (index == 0 && i == 300)
            go_ctx_cancel(root);
        error = go_ctx_err(root);
        go_ctx *child = extend(child_of(root, i), 0);
        if (error)
            assert_done(child, error);
        if (i >= 100 + 20 * index && index != 0)
            go_recv(go_ctx_done(child), NULL);
        go_ctx_release(child);
    }
}

TEST(a_child_made_during_or_after_a_cancel_inherits_the_error) {
    for (int round = 0; round < 20; round++) {
        root = go_ctx_with_cancel(NULL);
        run_crowd(derive_until_cancelled);
        go_ctx_release(root);
    }
    go_ctx *late = extend(go_ctx_with_timeout(NULL, 0), 0);
    assert_done(late, -ETIMEDOUT);
    go_ctx_release(late);
}

TEST(a_first_child_that_races_with_the_cancel_is_done_too) {
    for (int round = 0; round < 5000; round++) {
        go_ctx *parent = go_ctx_with_timeout(NULL, GO_HOUR);
        go_waitgroup canceller = {0};
        go_wg_go(&canceller, go_ctx_cancel, parent);
        for (volatile int delay = round * 7 % 5000; delay > 0; delay--) {
        }
        go_ctx *child = go_ctx_with_cancel(parent);
        go_wg_wait(&canceller);
        assert_done(child, -ECANCELED);
        go_ctx_release(child);
        go_ctx_release(parent);
    }
}

TEST(expiry_gives_a_timeout_and_is_never_early, PLAIN_THREAD) {
    go_time deadline = go_now() + 2 * GO_MS, reported;
    go_ctx *ctx = go_ctx_with_deadline(NULL, deadline);
    assert_true(go_ctx_deadline(ctx, &reported));
    assert_int_equal(reported, deadline);
    go_recv(go_ctx_done(ctx), NULL);
    assert_true(go_now() >= deadline);
    assert_done(ctx, -ETIMEDOUT);
    go_ctx_release(ctx);
}

TEST(a_past_deadline_has_expired_and_a_huge_one_does_not_wrap) {
    const int64_t times[] = {INT64_MIN, -1, 0, INT64_MAX - 1, INT64_MAX};
    for (size_t i = 0; i < 10; i++) {
        go_ctx *ctx = (i % 2 ? go_ctx_with_deadline : go_ctx_with_timeout)(NULL, times[i / 2]);
        if (times[i / 2] > 0)
            go_sleep(GO_MS);
        assert_done(ctx, times[i / 2] > 0 ? 0 : -ETIMEDOUT);
        go_ctx_release(ctx);
    }
}

TEST(a_child_cannot_outlast_its_parent) {
    go_time deadline = go_now() + GO_MS, reported;
    go_ctx *child = extend(extend(go_ctx_with_deadline(NULL, deadline), 1), 2);
    assert_true(go_ctx_deadline(child, &reported));
    assert_int_equal(reported, deadline);
    assert_false(((struct goro_context *)goro_handle_object(child))->has_timer);
    go_recv(go_ctx_done(child), NULL);
    assert_done(child, -ETIMEDOUT);
    go_ctx_release(child);
}

TEST(the_first_cancel_or_expiry_fixes_the_error) {
    go_ctx *parent = go_ctx_with_cancel(NULL), *expired = go_ctx_with_timeout(parent, GO_US);
    go_recv(go_ctx_done(expired), NULL);
    go_ctx_cancel(expired);
    go_ctx_cancel(parent);
    assert_done(expired, -ETIMEDOUT);
    go_ctx *too_late = go_ctx_with_timeout(parent, -1);
    assert_done(too_late, -ECANCELED);

    go_ctx *raced = go_ctx_with_timeout(NULL, GO_MS);
    go_ctx_cancel(raced);
    int error = go_ctx_err(raced);
    assert_stays(go_ctx_err(raced) == error);
    go_ctx *all[] = {parent, expired, too_late, raced};
    for (int i = 0; i < 4; i++)
        go_ctx_release(all[i]);
}

static void use_a_deep_chain(void) {
    long goroutines = go_count();
    go_ctx *top = go_ctx_with_cancel(NULL), *bottom = go_ctx_retain(top);
    for (int i = 0; i < 100000; i++)
        bottom = extend(bottom, i);
    assert_int_equal(go_count(), goroutines);
    assert_ptr_equal(go_ctx_value(bottom, &keys[1]), keys);
    assert_done(bottom, 0);
    go_ctx_cancel(top);
    assert_done(bottom, -ECANCELED);
    go_ctx_release(top);
    go_ctx_release(bottom);
}

TEST(a_chain_100000_deep_needs_no_goroutine_and_no_recursion, RUN_ONCE) {
    go_waitgroup on_a_small_stack = {0};
    go_wg_go(&on_a_small_stack, use_a_deep_chain);
    go_wg_wait(&on_a_small_stack);
}

enum { LARGE = 5000 };
enum ending { BY_CANCEL, BY_EXPIRY, BY_RELEASE, ENDINGS };

static void look_in_between(go_chan(char) first, go_chan(char) last, bool *seen) {
    go_recv(first, NULL);
    *seen = go_try_recv(last, NULL) == -EAGAIN;
    go_recv(last, NULL);
}

// Whether another goroutine ran between the end of the first context of many and that of the last.
static bool gives_way(enum ending ending) {
    static go_ctx *all[LARGE];
    all[0] = go_ctx_with_timeout(NULL, GO_MINUTE);
    for (int i = 1; i < LARGE; i++)
        all[i] = go_ctx_with_cancel(all[ending == BY_RELEASE ? i - 1 : 0]);
    go_chan(char) top = go_chan_retain(go_ctx_done(all[0]));
    go_chan(char) bottom = go_chan_retain(go_ctx_done(all[LARGE - 1]));
    bool seen = false;
    go_waitgroup observer = {0};
    go_wg_go(&observer, look_in_between, ending == BY_RELEASE ? bottom : top,
             ending == BY_RELEASE ? top : bottom, &seen);
    await_waiting(GORO_WAIT_RECEIVE, 1);

    if (ending == BY_CANCEL)
        go_ctx_cancel(all[0]);
    else if (ending == BY_EXPIRY)
        go_wg_wait(&observer);
    for (int i = 0; i < LARGE; i++) {
        assert_int_equal(go_ctx_err(all[i]), ((int[]){-ECANCELED, -ETIMEDOUT, 0}[ending]));
        go_ctx_release(all[i]);
    }
    go_wg_wait(&observer);
    go_chan_release(top);
    go_chan_release(bottom);
    return seen;
}

CHILD(ends_large_trees) {
    for (enum ending ending = 0; ending < ENDINGS; ending++)
        for (int round = 0; !gives_way(ending); round++)
            assert_true(round < 100);
}

// A seeded run draws the next goroutine wherever one could be preempted, so the tree need not outlast a
// slice.
TEST(the_end_of_a_large_tree_lets_other_goroutines_run, RUN_ONCE) {
    assert_outcome(run_child(ends_large_trees, "GORO_SEED=1"), 0, "");
}

TEST(a_large_tree_may_be_released_while_it_expires, PLAIN_THREAD) {
    static go_ctx *children[LARGE];
    go_ctx *parent = go_ctx_with_timeout(NULL, 5 * GO_MS);
    for (int i = 0; i < LARGE; i++)
        children[i] = extend(child_of(parent, i), i / 3);
    go_ctx_release(parent);
    for (int i = 0; i < LARGE; i++) {
        go_recv(go_ctx_done(children[i]), NULL);
        assert_done(children[i], -ETIMEDOUT);
        go_ctx_release(children[i]);
    }
    assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
}

static void watch_for_errors(int index) {
    for (int i = 0; i < 100; i++) {
        go_ctx *ctx = brief_context(i + index);
        while (!go_ctx_err(ctx))
            go_yield();
        assert_done(ctx, -ETIMEDOUT);
        go_ctx_release(ctx);
    }
}

TEST(once_the_error_is_visible_the_channel_is_closed) {
    run_crowd(watch_for_errors);
}

enum { TREE_SIZE = 255 };
static go_ctx *tree[TREE_SIZE];

static void assert_subtree_done(int top) {
    for (int first = top, last = top; first < TREE_SIZE; first = 2 * first + 1, last = 2 * last + 2)
        for (int i = first; i <= last; i++)
            assert_int_equal(go_ctx_err(tree[i]), -ECANCELED);
}

static void cancel_parts_of_the_tree(int index) {
    for (int i = 0; i < 20; i++) {
        int top = (index * 7 + i * 13) % 31;
        go_ctx *passing = child_of(tree[TREE_SIZE - 1 - top], i);
        go_ctx_cancel(tree[top]);
        go_ctx_release(passing);
        assert_subtree_done(top);
    }
}

TEST(concurrent_cancels_across_a_tree_each_finish_their_subtree) {
    for (int round = 0; round < 30; round++) {
        for (int i = 0; i < TREE_SIZE; i++)
            tree[i] = go_ctx_with_cancel(i ? tree[(i - 1) / 2] : NULL);
        run_crowd(cancel_parts_of_the_tree);
        for (int i = 0; i < TREE_SIZE; i++)
            go_ctx_release(tree[i]);
    }
}

static void release_on_seeing_the_cancel(int index) {
    for (int i = 0; i < 300; i++) {
        go_ctx *ctx = go_ctx_with_timeout(NULL, GO_HOUR);
        go(go_ctx_cancel, ctx);
        while (!go_ctx_err(ctx))
            go_yield();
        go_ctx_release(ctx);
        go_ctx *successor = extend(go_ctx_with_timeout(NULL, GO_HOUR), index);
        go_yield();
        assert_done(successor, 0);
        go_ctx_release(successor);
    }
}

TEST(a_context_may_be_released_once_its_cancel_has_taken_effect) {
    run_crowd(release_on_seeing_the_cancel);
}

static go_ctx *kept[CROWD];

static void derive_many_and_keep_one(int index) {
    for (int i = 0; i < 2000; i++) {
        go_ctx_release(kept[index]);
        kept[index] = child_of(root, i);
        if (i % 100 == 0)
            go_sleep(GO_US);
    }
}

TEST(children_keep_a_busy_parent_alive_and_the_last_release_cancels_it) {
    root = go_ctx_with_cancel(NULL);
    go_chan(char) done = go_chan_retain(go_ctx_done(root));
    run_crowd(derive_many_and_keep_one);
    go_ctx_release(root);
    for (int i = 0; i < CROWD; i++) {
        assert_int_equal(go_try_recv(done, NULL), -EAGAIN);
        go_ctx_release(kept[i]);
    }
    assert_int_equal(go_try_recv(done, NULL), -EPIPE);
    go_chan_release(done);
}

TEST(the_nearest_value_wins_and_survives_cancellation, RUN_ONCE) {
    enum { DEPTH = 600, KEYS = 97 };
    static go_ctx *chain[DEPTH];
    go_ctx *top = go_ctx_with_cancel(NULL);
    for (size_t i = 0; i < DEPTH; i++)
        chain[i] = go_ctx_with_value(i ? chain[i - 1] : top, &keys[i * i % KEYS], &chain[i]);
    go_ctx_cancel(top);
    void *expected[KEYS] = {0};
    for (size_t i = 0; i < DEPTH; i++) {
        expected[i * i % KEYS] = &chain[i];
        for (size_t key = 0; key < KEYS; key++)
            assert_ptr_equal(go_ctx_value(chain[i], &keys[key]), expected[key]);
        go_ctx_release(chain[i]);
    }
    go_ctx_release(top);
}

TEST(a_null_key_and_a_null_value_are_like_any_other, RUN_ONCE) {
    go_ctx *outer = go_ctx_with_value(NULL, NULL, keys), *inner = go_ctx_with_value(outer, NULL, NULL);
    assert_ptr_equal(go_ctx_value(outer, NULL), keys);
    assert_null(go_ctx_value(inner, NULL));
    assert_null(go_ctx_done(inner));
    go_ctx_release(outer);
    go_ctx_release(inner);
}

TEST(a_detached_context_keeps_only_the_values) {
    go_ctx *timed = go_ctx_with_timeout(NULL, GO_HOUR), *valued = child_of(timed, 1);
    go_ctx *detached = go_ctx_without_cancel(valued), *below = child_of(detached, 0);
    go_ctx_cancel(timed);
    go_ctx_release(timed);
    go_ctx_release(valued);
    assert_ptr_equal(go_ctx_value(detached, &keys[1]), keys);
    assert_false(go_ctx_deadline(detached, &(go_time){0}));
    assert_null(go_ctx_done(detached));
    assert_int_equal(go_ctx_err(detached), 0);
    assert_done(below, 0);
    go_ctx_release(detached);
    go_ctx_release(below);
}
