// Showing a suspended context to an unwinder, on AArch64; see arch/context.h.
#define SAVED(a, b, at) .cfi_offset a, at - 192; .cfi_offset b, at - 184

    .text

// x0: context, x1: function, x2: argument
    .globl goro_context_inspect
    .hidden goro_context_inspect
    .type goro_context_inspect, %function
    .p2align 2
goro_context_inspect:
    .cfi_startproc
    stp x19, x30, [sp, -16]!
    .cfi_adjust_cfa_offset 16
    .cfi_offset x19, -16
    .cfi_offset x30, -8
    mov x19, x0
    mov x0, x2

    // During the call, the frame is described as struct goro_saved_context at x19.
    .cfi_remember_state
    .cfi_def_cfa x19, 192
    SAVED(x19, x20, 96); SAVED(x21, x22, 112); SAVED(x23, x24, 128)
    SAVED(x25, x26, 144); SAVED(x27, x28, 160); SAVED(x29, x30, 176)
    SAVED(d8, d9, 32); SAVED(d10, d11, 48); SAVED(d12, d13, 64); SAVED(d14, d15, 80)
    // These say that x0 and x1 are 0; x86_64/inspect.S says why.
    .cfi_escape 0x16, 0, 1, 0x30
    .cfi_escape 0x16, 1, 1, 0x30
    blr x1
    .cfi_restore_state

    ldp x19, x30, [sp], 16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x19
    .cfi_restore x30
    ret
    .cfi_endproc
    .size goro_context_inspect, . - goro_context_inspect

    .section .note.GNU-stack, "", %progbits
