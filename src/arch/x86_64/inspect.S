// Showing a suspended context to an unwinder, on x86-64; see arch/context.h.
    .text

// rdi: context, rsi: function, rdx: argument
    .globl goro_context_inspect
    .hidden goro_context_inspect
    .type goro_context_inspect, @function
goro_context_inspect:
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbx, -16
    mov %rdi, %rbx
    mov %rdx, %rdi

    // During the call, the frame is described as struct goro_saved_context at rbx.
    .cfi_remember_state
    .cfi_def_cfa %rbx, 72
    .cfi_offset %rbp, -16
    .cfi_offset %rbx, -24
    .cfi_offset %r12, -32
    .cfi_offset %r13, -40
    .cfi_offset %r14, -48
    .cfi_offset %r15, -56
    // A module's private copy of libgcc aborts if it must store an exception's registers before it has unwound
    // anything, unless they are plain values. So these say that rax and rdx are 0.
    .cfi_escape 0x16, 0, 1, 0x30
    .cfi_escape 0x16, 1, 1, 0x30
    call *%rsi
    .cfi_restore_state

    pop %rbx
    .cfi_adjust_cfa_offset -8
    .cfi_restore %rbx
    ret
    .cfi_endproc
    .size goro_context_inspect, . - goro_context_inspect

    .section .note.GNU-stack, "", @progbits
