// The part of capturing a call that is the same on every CPU.
#include "arch/call.h"

#include <setjmp.h>

static_assert(offsetof(go_call, words) == GORO_CALL_HEADER_BYTES, "call.S relies on the header's layout");

// What the stub's next call on this thread is to do. Nothing can block between go_call_capture and that
// call, and preemption keeps a goroutine on its thread.
struct capture {
    uint64_t *record;
    jmp_buf *resume;
};

// Only call.S refers to these three, which link-time optimisation cannot see.
__attribute__((used)) thread_local struct capture goro_capture;
void goro_call_stub(void);
[[noreturn]] void goro_call_resume(jmp_buf *resume);

goro_function go_call_capture(uint64_t *record, void *resume) {
    goro_capture = (struct capture){record, resume};
    return goro_call_stub;
}

__attribute__((used)) void goro_call_resume(jmp_buf *resume) {
    longjmp(*resume, 1);
}
