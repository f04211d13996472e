#include "os/signal.h"

#include <unistd.h>

void goro_fault_signals(sigset_t *set) {
    sigemptyset(set);
    for (int signo = 1; signo < NSIG; signo++)
        if (goro_is_fault_signal(signo))
            sigaddset(set, signo);
}

void goro_remove_fault_signals(sigset_t *set) {
    for (int signo = 1; signo < NSIG; signo++)
        if (goro_is_fault_signal(signo))
            sigdelset(set, signo);
}

static bool ends_by_default(int signo) {
    return signo != SIGCHLD && signo != SIGURG && signo != SIGWINCH && signo != SIGCONT && signo != SIGSTOP &&
           signo != SIGTSTP && signo != SIGTTIN && signo != SIGTTOU;
}

void goro_end_if_immune(int signo) {
    struct sigaction present;
    if (getpid() == 1 && ends_by_default(signo) && goro_signal_action(signo, NULL, &present) == 0 &&
        present.sa_handler == SIG_DFL)
        _exit(128 + signo);
}
