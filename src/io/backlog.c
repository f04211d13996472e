#include "io/backlog.h"

#include "base/fork.h"
#include "base/list.h"
#include "chan/select.h"
#include "os/memory.h"

#include <goro/sync.h>

#include <stdlib.h>

struct channels {
    go_chan(bool) front;    // Holds one element, put there by the member that is first.
    go_chan(bool) newcomer; // Holds one if somebody has joined since that member last woke.
};

static void release_channels(struct channels channels) {
    go_chan_release(channels.front);
    go_chan_release(channels.newcomer);
}

// It exists while it has members.
struct goro_line {
    struct goro_link link;
    go_addr address;
    int type; // Each type of socket has its own abstract names.
    size_t members;
    struct channels channels;
};

// Guards the list and each line's count of members.
static go_mutex mutex;
static struct goro_list lines;

static struct goro_line *find_line(const struct goro_backlog_wait *wait) {
    for (struct goro_link *link = goro_list_first(&lines); link; link = goro_list_next(&lines, link)) {
        struct goro_line *line = container_of(link, struct goro_line, link);
        if (line->type == wait->type && goro_address_equal(&line->address, wait->address))
            return line;
    }
    return NULL;
}

static struct goro_line *new_line(const struct goro_backlog_wait *wait, const struct channels *channels) {
    struct goro_line *line = goro_malloc(sizeof *line);
    if (line) {
        *line = (struct goro_line){
            .address = *wait->address,
            .type = wait->type,
            .channels = {go_chan_retain(channels->front), go_chan_retain(channels->newcomer)}};
        goro_list_append(&lines, &line->link);
    }
    return line;
}

// Joins the listener's line. If there is none it starts one with `channels`, unless that is NULL.
static void join(struct goro_backlog_wait *wait, const struct channels *channels) {
    go_mutex_lock(&mutex);
    wait->line = find_line(wait);
    if (!wait->line && channels)
        wait->line = new_line(wait, channels);
    if (wait->line)
        wait->line->members++;
    go_mutex_unlock(&mutex);
}

static int await_front(struct goro_backlog_wait *wait) {
    int error = goro_transfer_unless_done(go_on_send(wait->line->channels.front, true), wait->done, __func__);
    if (error)
        return error;
    wait->first = true;
    wait->first_since = go_now();
    return 0;
}

int goro_backlog_await_earlier(struct goro_backlog_wait *wait) {
    if (!goro_list_empty(&lines)) // A dial that misses a line just started might as well have come before it.
        join(wait, NULL);
    if (!wait->line)
        return 0;
    // There may be room by now, and the first member's pause may outlast this dial's context.
    go_try_send(wait->line->channels.newcomer, true);
    return await_front(wait);
}

int goro_backlog_await_room(struct goro_backlog_wait *wait) {
    if (wait->first) {
        go_time now = go_now();
        go_case cases[] = {go_on_deadline(now + goro_backlog_pause(now - wait->first_since)),
                           go_on_recv(wait->line->channels.newcomer, NULL),
                           go_case_recv(wait->done, NULL, NULL)};
        goro_choose(cases, 3);
        return goro_done_error(wait->done);
    }
    // These panic when out of memory, so not under the mutex.
    struct channels channels = {go_chan_make(bool, 1), go_chan_make(bool, 1)};
    join(wait, &channels);
    release_channels(channels);
    return wait->line ? await_front(wait) : -ENOMEM;
}

void goro_backlog_leave(struct goro_backlog_wait *wait) {
    struct goro_line *line = wait->line;
    if (!line)
        return;
    if (wait->first)
        go_recv(line->channels.front, NULL);
    go_mutex_lock(&mutex);
    bool last = --line->members == 0;
    if (last)
        goro_list_remove(&lines, &line->link);
    go_mutex_unlock(&mutex);
    if (last) {
        release_channels(line->channels);
        free(line);
    }
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    mutex = (go_mutex){0};
    lines = (struct goro_list){0};
}
