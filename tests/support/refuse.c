// Makes system calls fail through seccomp, to stand in for an old kernel or a strict container.
#include "support/system.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Refuses the call when the 32-bit word at `offset` of its description is `value`.
static void refuse(int number, uint32_t offset, uint32_t value, int error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
        skip_test("seccomp is not available");
}

void refuse_system_call(int number, int error) {
    refuse(number, offsetof(struct seccomp_data, nr), number, error);
}

void refuse_system_call_if(int number, int position, uint32_t value, int error) {
    refuse(number, offsetof(struct seccomp_data, args) + position * sizeof(uint64_t), value, error);
}
