// Capturing a call and making it later, for the AAPCS64. <goro/capture.h> describes the record.
//
// Neither function touches a byte of the record past its size.

#define SIZE 8
#define FLAGS 12
#define WORDS 16
#define VECTORS 80
#define STACK 208

#define FULL_BIT 0

#define BTI_C hint 34

    .text

// Called in place of a function, with its arguments. The size in the record's header bounds the stack
// arguments; whatever is copied beyond the real ones belongs to the caller's frame, which holds the record.
    .globl goro_call_stub
    .hidden goro_call_stub
    .type goro_call_stub, %function
    .p2align 4
goro_call_stub:
    .cfi_startproc
    BTI_C
#ifdef GORO_TLS_DESCRIPTORS
    mov x10, x0
    mov x11, x30
    .cfi_register x30, x11
    adrp x0, :tlsdesc:goro_capture
    ldr x9, [x0, :tlsdesc_lo12:goro_capture]
    add x0, x0, :tlsdesc_lo12:goro_capture
    .tlsdesccall goro_capture
    blr x9 // which keeps every other register
    mov x9, x0
    mov x0, x10
    mov x30, x11
    .cfi_restore x30
#else
    adrp x9, :gottprel:goro_capture
    ldr x9, [x9, :gottprel_lo12:goro_capture]
#endif
    mrs x10, tpidr_el0
    add x9, x9, x10
    ldp x9, x12, [x9]
    ldp w10, w11, [x9, SIZE]
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    cmp w10, WORDS + 8 * \n
    b.ls 3f
    str x\n, [x9, WORDS + 8 * \n]
    .endr
    tbz w11, FULL_BIT, 3f

    stp q0, q1, [x9, VECTORS]
    stp q2, q3, [x9, VECTORS + 32]
    stp q4, q5, [x9, VECTORS + 64]
    stp q6, q7, [x9, VECTORS + 96]
    mov x0, sp
    add x1, x9, STACK
    add x10, x9, x10
    b 2f
1:  ldp x2, x3, [x0], 16
    stp x2, x3, [x1], 16
2:  cmp x1, x10
    b.lo 1b

3:  cbnz x12, 4f
    ret
4:  mov x0, x12
    b goro_call_resume
    .cfi_endproc
    .size goro_call_stub, . - goro_call_stub

// int goro_call_invoke(const go_call *call)
    .globl goro_call_invoke
    .hidden goro_call_invoke
    .type goro_call_invoke, %function
    .p2align 4
goro_call_invoke:
    .cfi_startproc
    BTI_C
    mov x9, x0
    ldr x16, [x9]
    ldp w10, w11, [x9, SIZE]
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    cmp w10, WORDS + 8 * \n
    b.ls 1f
    ldr x\n, [x9, WORDS + 8 * \n]
    .endr
    tbnz w11, FULL_BIT, 2f
1:  br x16

2:  stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    add x10, x9, x10
    add x11, x9, STACK
    b 4f
3:  ldp x12, x13, [x10, -16]!
    stp x12, x13, [sp, -16]!
4:  cmp x10, x11
    b.hi 3b
    ldp q0, q1, [x9, VECTORS]
    ldp q2, q3, [x9, VECTORS + 32]
    ldp q4, q5, [x9, VECTORS + 64]
    ldp q6, q7, [x9, VECTORS + 96]
    blr x16
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size goro_call_invoke, . - goro_call_invoke

    .section .note.GNU-stack, "", %progbits
