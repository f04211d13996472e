// Builds a program and moves its values.
//
// An actor sends only on pipes numbered above all those that it receives from, and every pipe has a receiver
// that drains it. So a program always ends, though most of its waits have no time limit: a lost wake-up
// hangs.
#include "generator.h"
#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 10, MAX_CASES = 40 };

// Each word of an element is the value's tag plus the word's position, so a torn copy shows.
struct element {
    uint32_t words[MAX_WORDS];
};

void fail_check(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    abort();
}

// Each member is in it one time in four.
static uint32_t draw_sparse_set(struct actor *actor) {
    uint64_t bits = goro_random(&actor->random);
    return (uint32_t)(bits & bits >> 32);
}

static uint32_t draw_member(struct actor *actor, uint32_t set) {
    for (uint32_t skipped = draw(actor, (uint32_t)__builtin_popcount(set)); skipped; skipped--)
        set &= set - 1;
    return (uint32_t)__builtin_ctz(set);
}

static struct element next_element(struct actor *actor, uint32_t pipe) {
    struct element element;
    for (uint32_t i = 0; i < MAX_WORDS; i++)
        element.words[i] = 1 + actor->index * MAX_VALUES + actor->next_sent[pipe] + i;
    return element;
}

static void note_sent(struct actor *actor, uint32_t pipe) {
    actor->program->pipes[pipe].sent[actor->index][actor->next_sent[pipe]++]++;
    actor->to_send--;
}

static void note_received(struct actor *actor, uint32_t index, const struct element *element, bool ok) {
    struct pipe *pipe = &actor->program->pipes[index];
    for (uint32_t i = 0; i < pipe->element_size / sizeof(uint32_t); i++)
        require(element->words[i] == (ok ? element->words[0] + i : 0));
    if (!ok) {
        require(pipe->closes_early || pipe->senders == 0);
        require(go_len(pipe->channel) == 0);
        actor->inputs &= ~(1U << index);
        return;
    }
    uint32_t sender = (element->words[0] - 1) / MAX_VALUES, number = (element->words[0] - 1) % MAX_VALUES;
    require(sender < actor->program->actor_count);
    require(number >= actor->next_received[index][sender]);
    actor->next_received[index][sender] = number + 1;
    __atomic_fetch_add(&pipe->received[sender][number], 1, __ATOMIC_RELAXED);
}

// Adds cases that can end the select without a value. Returns the new count.
static size_t add_escapes(struct actor *actor, go_case *cases, size_t count, go_ctx **context) {
    uint32_t escapes = !actor->program->is_quiet && draw(actor, 2) ? draw_sparse_set(actor) : 0;
    if (escapes & 1)
        cases[count++] = go_on_timeout(draw_moment(actor));
    if (escapes & 2)
        cases[count++] = go_on_deadline(go_now() + draw_moment(actor));
    if (escapes & 4)
        cases[count++] = go_on_done(*context = draw_context(actor));
    if (escapes & 8)
        cases[count++] = go_on_default();
    if (escapes & 16)
        cases[count++] = go_on_done(actor->program->context);
    if (escapes & 32)
        cases[count++] = go_case_recv(NULL, NULL, NULL);
    return count;
}

static void release_context(go_ctx **context) {
    go_ctx_release(*context);
}

// Selects among all of `receives` and `sends`, some of them more than once.
static void select_among(struct actor *actor, uint32_t receives, uint32_t sends) {
    go_case cases[MAX_CASES + 6];
    struct element elements[MAX_CASES];
    uint32_t pipes[MAX_CASES], all = receives | sends;
    bool ok = false;
    size_t count = 0, wanted = draw(actor, 50) ? draw(actor, 4) : MAX_CASES;
    for (uint32_t left = all; left || count < wanted; count++) {
        uint32_t pipe = pipes[count] = draw_member(actor, left ? left : all);
        left &= ~(1U << pipe);
        struct pipe *chosen = &actor->program->pipes[pipe];
        elements[count] = next_element(actor, pipe);
        if (receives & 1U << pipe)
            cases[count] = go_case_recv(chosen->channel, &elements[count], &ok);
        else if (chosen->element_size <= 16 && draw(actor, 2))
            cases[count] = go_case_send(chosen->channel, &elements[count], chosen->element_size);
        else
            cases[count] = go_case_send_pointer(chosen->channel, &elements[count]);
    }
    go_ctx *context = NULL;
    go_defer(release_context, &context);
    size_t index = (size_t)go_select_array(cases, add_escapes(actor, cases, count, &context));
    if (index >= count)
        require(!cases[index].object || go_ctx_err(context));
    else if (receives & 1U << pipes[index])
        note_received(actor, pipes[index], &elements[index], ok);
    else
        note_sent(actor, pipes[index]);
}

static void send_blocking(struct pipe *pipe, const struct element *element) {
    uint64_t wide;
    memcpy(&wide, element, sizeof wide);
    if (pipe->element_size == 4)
        go_send((go_chan(uint32_t))pipe->channel, element->words[0]);
    else if (pipe->element_size == 8)
        go_send((go_chan(uint64_t))pipe->channel, wide);
    else
        go_channel_send(pipe->channel, element);
}

static void send_one(struct actor *actor) {
    uint32_t index = draw_member(actor, actor->outputs), form = draw(actor, 8);
    struct pipe *pipe = &actor->program->pipes[index];
    struct element element = next_element(actor, index);
    bool sent = true;
    if (form < 2) {
        select_among(actor, actor->inputs, actor->outputs);
        return;
    }
    if (form == 2) {
        sent = go_channel_try_send(pipe->channel, &element);
    } else if (form == 3 && !actor->program->is_quiet) {
        go_ctx *context = draw_context(actor);
        go_defer(go_ctx_release, context);
        int error = go_channel_send_ctx(pipe->channel, context, &element);
        require(error == 0 || error == go_ctx_err(context));
        sent = error == 0;
    } else {
        send_blocking(pipe, &element);
    }
    if (sent)
        note_sent(actor, index);
}

static bool receive_blocking(struct pipe *pipe, struct element *element) {
    if (pipe->element_size == 4)
        return go_recv((go_chan(uint32_t))pipe->channel, element->words);
    if (pipe->element_size != 8)
        return go_channel_recv(pipe->channel, element);
    uint64_t wide;
    bool ok = go_recv((go_chan(uint64_t))pipe->channel, &wide);
    memcpy(element, &wide, sizeof wide);
    return ok;
}

static void receive_one(struct actor *actor) {
    uint32_t index = draw_member(actor, actor->inputs), form = draw(actor, 8);
    struct pipe *pipe = &actor->program->pipes[index];
    struct element element;
    memset(&element, 0xff, sizeof element);
    int error;
    if (form == 0) {
        error = go_channel_try_recv(pipe->channel, &element);
    } else if (form == 1 && !actor->program->is_quiet) {
        go_ctx *context = draw_context(actor);
        error = go_channel_recv_ctx(pipe->channel, context, &element);
        require(error == 0 || error == -EPIPE || error == go_ctx_err(context));
        go_ctx_release(context);
    } else if (form == 2 || actor->inputs != 1U << index) { // Waiting on one input could starve another.
        select_among(actor, actor->inputs, 0);
        return;
    } else {
        error = receive_blocking(pipe, &element) ? 0 : -EPIPE;
    }
    if (error == 0 || error == -EPIPE)
        note_received(actor, index, &element, error == 0);
    else
        require(element.words[0] == UINT32_MAX);
}

static void finish_sending(struct actor *actor) {
    for (; actor->outputs; actor->outputs &= actor->outputs - 1) {
        struct pipe *pipe = &actor->program->pipes[__builtin_ctz(actor->outputs)];
        if (--pipe->senders == 0 && !pipe->closes_early)
            go_close(pipe->channel);
    }
}

static bool may_meet_closed_pipe(struct actor *actor) {
    for (uint32_t i = 0; i < actor->program->pipe_count; i++)
        if (actor->outputs & 1U << i && actor->program->pipes[i].closes_early)
            return true;
    return false;
}

static void act(struct actor *actor) {
    if (actor->is_pinned)
        go_lock_thread();
    for (int step = 1; actor->inputs || actor->outputs; step++) {
        divert(actor);
        errno = step;
        go_panic_info panic;
        if (!actor->outputs || (actor->inputs && draw(actor, 2))) {
            receive_one(actor);
        } else if (!may_meet_closed_pipe(actor)) {
            send_one(actor);
        } else if (go_recover(&panic, send_one, actor)) {
            require(strcmp(panic.message, "send on closed channel") == 0);
            actor->to_send = 0;
        }
        if (actor->to_send == 0)
            finish_sending(actor);
        require(errno == step);
    }
    if (actor->is_pinned && draw(actor, 2)) // Otherwise its thread ends with it.
        go_unlock_thread();
}

static void *act_on_thread(void *actor) {
    act(actor);
    return NULL;
}

static void close_after(go_duration delay, void *channel) {
    go_sleep(delay);
    go_close(channel);
}

static void make_pipes(struct program *program, struct actor *maker) {
    static const size_t sizes[] = {4, 8, 8, 16, sizeof(struct element)};
    static const ptrdiff_t capacities[] = {0, 0, 0, 1, 2, 7, 300};
    program->pipe_count = program->is_quiet ? 1 : 1 + draw(maker, MAX_CHANNELS);
    for (struct pipe *pipe = program->pipes; pipe < program->pipes + program->pipe_count; pipe++) {
        pipe->element_size = sizes[draw(maker, sizeof sizes / sizeof *sizes)];
        pipe->channel = go_channel_make(
            pipe->element_size,
            capacities[draw(maker, program->is_quiet ? 4 : sizeof capacities / sizeof *capacities)], NULL);
        pipe->closes_early = !program->is_quiet && draw(maker, 12) == 0;
    }
}

// The first actors make sure that each pipe has a receiver and a sender.
static void make_actors(struct program *program, struct actor *maker) {
    uint32_t pipes = program->pipe_count, all = (1U << pipes) - 1;
    uint32_t oddity = program->is_quiet ? 2 : draw(maker, 2) ? 4 + draw(maker, 12) : UINT32_MAX;
    program->actor_count = 2 * pipes + draw(maker, program->is_quiet ? 2 : MAX_ACTORS - 2 * MAX_CHANNELS + 1);
    for (uint32_t i = 0; i < program->actor_count; i++) {
        uint32_t own = i < 2 * pipes ? i / 2 : draw(maker, pipes);
        uint32_t more = draw(maker, 2) ? draw(maker, all + 1) : 0;
        uint32_t links = 1U << own | more, lower = (1U << (own + i % 2)) - 1;
        struct actor *actor = &program->actors[i];
        *actor = (struct actor){.program = program,
                                .index = i,
                                .random = goro_random(&maker->random),
                                .inputs = links & lower,
                                .outputs = links & ~lower,
                                .to_send = 1 + draw(maker, MAX_VALUES >> draw(maker, 4)),
                                .is_thread = draw(maker, oddity) == 0,
                                .is_pinned = draw(maker, oddity) == 0};
        for (uint32_t pipe = 0; pipe < pipes; pipe++)
            program->pipes[pipe].senders += (int)(actor->outputs >> pipe & 1);
    }
}

static void run(struct program *program, struct actor *maker) {
    for (struct actor *actor = program->actors; actor < program->actors + program->actor_count; actor++) {
        if (actor->is_thread)
            require(pthread_create(&actor->thread, NULL, act_on_thread, actor) == 0);
        else
            go_wg_go(&program->running, act, actor);
    }
    for (struct pipe *pipe = program->pipes; pipe < program->pipes + program->pipe_count; pipe++)
        if (pipe->closes_early)
            go_wg_go(&program->running, close_after, 10 * draw_moment(maker), pipe->channel);
    for (struct actor *actor = program->actors; actor < program->actors + program->actor_count; actor++)
        if (actor->is_thread)
            require(pthread_join(actor->thread, NULL) == 0);
    go_wg_wait(&program->running);
}

static void check_and_free(struct program *program) {
    for (struct pipe *pipe = program->pipes; pipe < program->pipes + program->pipe_count; pipe++) {
        require(memcmp(pipe->sent, pipe->received, sizeof pipe->sent) == 0);
        go_chan_release(pipe->channel);
    }
    require(go_sema_try_acquire(&program->semaphore, PERMITS));
    require(!go_sema_try_acquire(&program->semaphore, 1));
    for (int i = 0; i < LOCKS; i++)
        require(go_mutex_trylock(&program->locks[i].mutex) && go_rwmutex_trylock(&program->locks[i].rwmutex));
    go_ctx_release(program->context);
    pthread_mutex_destroy(&program->foreign_mutex);
    free(program);
}

void run_generated_program(uint64_t seed) {
    struct program *program = calloc(1, sizeof *program);
    require(program);
    struct actor maker = {.random = seed};
    program->is_quiet = draw(&maker, 3) == 0;
    program->diversions = draw_sparse_set(&maker);
    program->diversion_rarity = 1U << draw(&maker, 7);
    program->slow_diversions_left = draw(&maker, 4) ? 0 : 3;
    program->context = go_ctx_with_cancel(NULL);
    program->seats.free = 2;
    pthread_mutex_init(&program->foreign_mutex, NULL);
    go_sema_release(&program->semaphore, PERMITS);
    make_pipes(program, &maker);
    make_actors(program, &maker);

    int processors = go_maxprocs(0);
    run(program, &maker);
    go_maxprocs(processors);
    check_and_free(program);
}
