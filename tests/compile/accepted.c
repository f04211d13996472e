// Every macro, in the ways people write it. This file must compile without a warning, as C and as C++.
#include <goro.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct point {
    int x, y;
} point;

struct large {
    char bytes[100];
};

struct flags {
    unsigned small : 3;
    long wide : 40;
};

enum colour { RED, GREEN };
struct incomplete;

void none(void);
void number(long n);
void text(const char *s);
void mixed(int n, const char *name, go_chan(int) out);
void by_value(point p, double weight);
void by_pointer(const point *p, struct incomplete *handle);
void paint(enum colour colour);
void callback(void (*function)(void));
void twelve(int, long, char, short, float, double, long double, void *, point, unsigned, bool, size_t);
long double precise(int n);
int task(int n);

void calls(go_chan(int) ch, struct flags flags, const int qualified, void (*pointer)(long), int i) {
    point p = {1, 2};
    char buffer[8] = "text";
    go(none);
    go(&none);
    go(pointer, i++);
    go(*pointer, qualified);
    go(number, flags.small);
    go(number, flags.wide);
    go(number, errno);
    go(number, task(1) + 1);
    go(text, buffer);
    go(text, 0);
    go(text, NULL);
    go(mixed, 1, "name", go_chan_retain(ch));
    go(by_value, p, 1);
    go(by_pointer, &p, NULL);
    go(paint, GREEN);
    go(callback, none);
    go(twelve, 1, 2, 3, 4, 5, 6, 7, &p, p, 10, true, 12);
    go(precise, 1);
    go(printf, "%s %f\n", "text", 1.5);
    go(printf, "text\n");
    go(execl, "a", "b", (char *)NULL);
    go(write, 1, buffer, 4);
    GORO_COUNTER_BEGIN
    go(number, go_recover(NULL, number, go_recover(NULL, none)));
    GORO_COUNTER_END
    go(exit, (char)3);

#ifdef __cplusplus
    go_options options = {"name", 0};
#else
    go_options options = {.name = "name"};
#endif
    go_with(&options, number, 1);
    go_with(NULL, none);
}

void channels(go_ctx *ctx, int i) {
    go_chan(int) numbers = go_chan_make(int, 0);
    go_chan(point) points = go_chan_make(point, sizeof(point));
    go_chan(struct large) larges = go_chan_make_with(struct large, 1, free);
    go_chan(const char *) texts = go_chan_make(const char *, i++);
    go_chan(void *) pointers = go_chan_make(void *, 1);
    go_chan(go_chan(int)) nested = go_chan_make(go_chan(int), 1);
    go_chan(void (*)(void)) functions = go_chan_make(void (*)(void), 1);
    go_defer(go_chan_release, numbers);
    go_defer(go_close, numbers);
    go_defer(go_chan_release, (void *)numbers);
    go_defer(go_chan_release, NULL);
    go_defer(&go_close, functions);
    go(go_len, nested);
    go_key_new(go_chan_release);
    go_chan_release(NULL);
    go_chan_release(go_chan_retain(go_chan_make(int, go_len(numbers))));
    go_chan_release((void *)go_chan_retain(numbers));

    point p = {1, 2};
    struct large large = {{0}};
    void *pointer;
    bool ok;
    go_send(numbers, i++);
    go_send(numbers, 'c');
    go_send(numbers, go_try_send(numbers, 1));
    go_send(points, p);
    go_send(larges, large);
    go_send(texts, "text");
    go_send(texts, NULL);
    go_send(pointers, &p);
    go_send(nested, numbers);
    go_send(functions, none);
    go_recv(numbers, &i);
    go_recv(numbers, &i + go_try_recv(numbers, &i));
    go_send_ctx(numbers, NULL, go_select(go_on_timeout(go_select(go_on_default()))));
    go_select(go_on_done(NULL), go_on_deadline(0), go_on_deadline(1), go_on_deadline(INT64_MAX),
              go_on_deadline(i));
    go_recv(pointers, &pointer);
    go_recv(pointers, NULL);
    go_recv(nested, &numbers);
    if (go_try_send(numbers, 1) && go_try_recv(points, &p) == -EAGAIN && go_len(numbers) < go_cap(numbers))
        i = go_send_ctx(numbers, ctx, 1) + go_recv_ctx(numbers, ctx, &i);
    go_range (inner, nested)
        go_range (value, inner)
            i += value;
    go_range (unused, numbers) {
    }

    switch (go_select(go_on_recv(numbers, &i), go_on_recv(points, &p, &ok), go_on_recv(texts, NULL, NULL),
                      go_on_send(numbers, i++), go_on_send(points, p), go_on_send_ptr(larges, &large),
                      go_on_done(ctx), go_on_timeout(GO_MS), go_on_deadline(go_now()), go_on_default())) {
    case 0: {
        go_defer(none);
        break;
    }
    default:
        go_select();
    }
}

int others(go_ctx *ctx, int *array, size_t length, size_t index) {
    go_waitgroup wg = {0};
    go_once once = {0};
    go_group *group = go_group_new(ctx, 0);
    go_wg_go(&wg, number, 1);
    go_once_do(&once, none);
    go_group_go(group, task, 1);
    go_timer_detach(go_after_func(GO_SECOND, text, "late"));
    go_at(array, length, index++) = 1;
    errno = go_once_do_ctx(&once, ctx, none);
    return go_group_try_go(group, task, 2) ? -errno : go_at(array, 4, 2);
}

#ifndef __cplusplus
void matrix(int n, double (*rows)[n]);

void only_in_c(go_chan(point) points, go_chan(int) numbers, int n, void *untyped, _Atomic int *atomic) {
    double rows[n][n];
    int array[1];
    go(matrix, n, rows);
    go(number, *atomic);
    go(by_value, ((point){1, 2}), 1);
    go_with(&(go_options){.name = "name"}, none);
    go_with((&(go_options){.name = "name", .stack_size = 1 << 20}), none);
    go_send(points, (point){.x = 1, .y = 2});
    go_recv(points, untyped);
    go_recv(numbers, array);
    go_select((go_case){.kind = GO_CASE_DEFAULT, .object = NULL}, go_on_recv(numbers, &(int){0}));
    go_select(go_on_send(points, (point){1, 2}), go_on_send_ptr(points, &(point){1, 2}));
}
#endif
