// The context switch for AArch64; see arch/context.h.
#define FUNCTION(name) .globl name; .hidden name; .type name, %function; .p2align 4; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define SAVE(a, b, at) stp a, b, [sp, at]; .cfi_rel_offset a, at; .cfi_rel_offset b, at + 8
#define RESTORE(a, b, at) ldp a, b, [sp, at]; .cfi_restore a; .cfi_restore b
#define EACH_PAIR(ACT) \
    ACT(d8, d9, 32); ACT(d10, d11, 48); ACT(d12, d13, 64); ACT(d14, d15, 80); ACT(x19, x20, 96); \
    ACT(x21, x22, 112); ACT(x23, x24, 128); ACT(x25, x26, 144); ACT(x27, x28, 160); ACT(x29, x30, 176)

    .text

// x0: save, x1: target, w2: result, x3: flag, x4: errno_mark
FUNCTION(goro_context_switch)
    sub sp, sp, 192
    .cfi_adjust_cfa_offset 192
    EACH_PAIR(SAVE)
    mrs x10, fpcr
    mrs x11, fpsr
    stp x10, x11, [sp]
    str x4, [sp, 16]

    // Leave the old stack before publishing it: a signal must not land on a stack that runs elsewhere.
    mov x9, sp
    mov sp, x1
    stlr x9, [x0]

    // Loading the floating-point mode is slow, and it seldom differs.
    ldp x12, x13, [sp]
    cmp x10, x12
    ccmp x11, x13, 0, eq
    b.eq 1f
    msr fpcr, x12
    msr fpsr, x13
1:  EACH_PAIR(RESTORE)
    add sp, sp, 192
    .cfi_adjust_cfa_offset -192
    mov w0, w2
    stlrb wzr, [x3]
    ret
END(goro_context_switch)

// An unwinder looks just before a return address, so the frame's description starts an instruction early.
    .p2align 4
    .type goro_context_root, %function
goro_context_root:
    .cfi_startproc
    .cfi_undefined x30
    nop
    .globl goro_context_begin
    .hidden goro_context_begin
goro_context_begin:
    blr x19
    brk 0
END(goro_context_root)

FUNCTION(goro_context_reset_float_mode)
    adrp x2, goro_new_float_mode
    ldr x2, [x2, :lo12:goro_new_float_mode]
    mrs x0, fpcr
    mrs x1, fpsr
    eor x0, x0, x2
    orr x0, x0, x1
    cbz x0, 1f
    msr fpcr, x2
    msr fpsr, xzr
1:  ret
END(goro_context_reset_float_mode)

FUNCTION(goro_context_adopt_float_mode)
    mrs x0, fpcr
    adrp x1, goro_new_float_mode
    str x0, [x1, :lo12:goro_new_float_mode]
    ret
END(goro_context_adopt_float_mode)

FUNCTION(goro_context_save_float_mode)
    mrs x1, fpcr
    mrs x2, fpsr
    stp x1, x2, [x0]
    ret
END(goro_context_save_float_mode)

    .bss
    .p2align 6
    .globl goro_new_float_mode
    .hidden goro_new_float_mode
goro_new_float_mode:
    .zero 64

    .section .note.GNU-stack, "", %progbits
