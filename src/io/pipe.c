// A splice from pipe to pipe can be told not to wait. So the bytes go to an empty pipe of the library's, and
// are read from there.
#include "io/pipe.h"

#include "core/hooks.h"
#include "io/system.h"

#include <poll.h>
#include <unistd.h>

// Both ends in a word, which is 0 for no pipe.
union ends {
    uint64_t word;
    int numbers[2];
};

static _Atomic(uint64_t) spare; // Whoever takes it out owns it.

static union ends swap_spare(union ends ends) {
    goro_race_release(&spare);
    ends.word = atomic_exchange(&spare, ends.word);
    goro_race_acquire(&spare);
    return ends;
}

static void close_ends(union ends ends) {
    for (int i = 0; ends.word && i < 2; i++)
        goro_close(ends.numbers[i]);
}

ssize_t goro_pipe_read(int number, char *buffer, size_t size) {
    union ends ends = swap_spare((union ends){0});
    if (!ends.word && goro_system(pipe2(ends.numbers, O_CLOEXEC | O_NONBLOCK)) < 0)
        return goro_ready_now(number, POLLIN) ? goro_system(read(number, buffer, size)) : -EAGAIN;
    ssize_t moved = goro_system(splice(number, NULL, ends.numbers[1], NULL, size, SPLICE_F_NONBLOCK));
    for (ssize_t done = 0, count; done < moved; done += count) { // In packet mode each read takes one packet.
        if ((count = goro_system(read(ends.numbers[0], buffer + done, (size_t)(moved - done)))) < 0) {
            close_ends(ends);
            return count;
        }
    }
    // If it has the number of a closed standard stream, the program's output could get into it.
    bool is_standard = goro_min(ends.numbers[0], ends.numbers[1]) <= STDERR_FILENO;
    close_ends(is_standard ? ends : swap_spare(ends));
    return moved;
}

void goro_spare_pipe_close(void) {
    close_ends(swap_spare((union ends){0}));
}
