// The context switch for x86-64; see arch/context.h.
#define FUNCTION(name) .globl name; .hidden name; .type name, @function; .p2align 5; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define PUSH(register) push register; .cfi_adjust_cfa_offset 8; .cfi_rel_offset register, 0
#define POP(register) pop register; .cfi_adjust_cfa_offset -8; .cfi_restore register

// The x87 unit's exception flags stay with the thread, and one that another goroutine raised would trap as
// soon as a mode unmasked it. So they are cleared before any mode that has traps is loaded.
#define NO_X87_TRAPS 0x7f

    .text

// rdi: save, rsi: target, edx: result, rcx: flag, r8: errno_mark
FUNCTION(goro_context_switch)
    mov (%rsp), %r9
    PUSH(%rbp)
    PUSH(%rbx)
    PUSH(%r12)
    PUSH(%r13)
    PUSH(%r14)
    PUSH(%r15)
    sub $16, %rsp
    .cfi_adjust_cfa_offset 16
    mov %r8, 8(%rsp)
    stmxcsr (%rsp)
    fnstcw 4(%rsp)

    // Leave the old stack before publishing it: a signal must not land on a stack that runs elsewhere.
    mov %rsp, %r8
    mov %rsi, %rsp
    mov %r8, (%rdi)

    // The floating-point mode seldom differs. But to compare it would mean waiting for the two stores above,
    // which costs more than loading it every time.
    ldmxcsr (%rsp)
    cmpb $(NO_X87_TRAPS), 4(%rsp)
    jne 3f
    .cfi_remember_state
2:  fldcw 4(%rsp)
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    POP(%r15)
    POP(%r14)
    POP(%r13)
    POP(%r12)
    POP(%rbx)
    POP(%rbp)
    mov %edx, %eax
    movb $0, (%rcx)

    // The CPU predicts that `ret` goes to the old context's caller. If the new context was suspended from
    // another place, that would always be wrong, and an indirect jump is predicted better.
    cmp (%rsp), %r9
    jne 1f
    ret
1:  pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register %rip, %rcx
    notrack jmp *%rcx

    .cfi_restore_state
3:  fnclex
    jmp 2b
END(goro_context_switch)

// An unwinder looks one byte before a return address, so the frame's description starts a byte early.
    .p2align 4
    .type goro_context_root, @function
goro_context_root:
    .cfi_startproc
    .cfi_undefined %rip
    nop
    .globl goro_context_begin
    .hidden goro_context_begin
goro_context_begin:
    call *%rbx
    ud2
END(goro_context_root)

FUNCTION(goro_context_reset_float_mode)
    ldmxcsr goro_new_float_mode(%rip)
    cmpb $(NO_X87_TRAPS), goro_new_float_mode + 4(%rip)
    jne 2f
1:  fldcw goro_new_float_mode + 4(%rip)
    ret
2:  fnclex
    jmp 1b
END(goro_context_reset_float_mode)

FUNCTION(goro_context_adopt_float_mode)
    lea goro_new_float_mode(%rip), %rdi
    call goro_context_save_float_mode
    andl $~0x3f, (%rdi) // The exception flags.
    ret
END(goro_context_adopt_float_mode)

FUNCTION(goro_context_save_float_mode)
    stmxcsr (%rdi)
    fnstcw 4(%rdi)
    ret
END(goro_context_save_float_mode)

    .data
    .p2align 6
    .globl goro_new_float_mode
    .hidden goro_new_float_mode
goro_new_float_mode:
    .long 0x1f80, 0x037f
    .p2align 6

// No property note: a program that switches stacks this way must not be given a shadow stack.
    .section .note.GNU-stack, "", @progbits
