// A prime sieve: a pipeline that grows by one goroutine for each prime, and winds down when its source
// closes.
#include <goro.h>
#include <stdio.h>

static void count_up_to(int limit, go_chan(int) out) {
    for (int n = 2; n <= limit; n++)
        go_send(out, n);
    go_close(out);
}

// Each channel is released by its receiver, once it has seen the close.
static void drop_multiples(int prime, go_chan(int) in, go_chan(int) out) {
    go_range (n, in)
        if (n % prime != 0)
            go_send(out, n);
    go_chan_release(in);
    go_close(out);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_chan(int) numbers = go_chan_make(int, 0);
    go(count_up_to, 100, numbers);

    printf("primes:");
    for (int prime; go_recv(numbers, &prime);) {
        printf(" %d", prime);
        go_chan(int) sifted = go_chan_make(int, 0);
        go(drop_multiples, prime, numbers, sifted);
        numbers = sifted;
    }
    printf("\n");
    go_chan_release(numbers);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
