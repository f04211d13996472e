// Capturing a call and making it later, for the System V ABI. <goro/capture.h> describes the record.
//
// Neither function touches a byte of the record past its size.

#define SIZE 8
#define FLAGS 12
#define WORDS 16
#define VECTORS 64
#define STACK 192

#define FULL 1
#define LONG_DOUBLE 2

    .text

// Called in place of a function, with its arguments. The size in the record's header bounds the stack
// arguments; whatever is copied beyond the real ones belongs to the caller's frame, which holds the record.
    .globl goro_call_stub
    .hidden goro_call_stub
    .type goro_call_stub, @function
    .p2align 4
goro_call_stub:
    .cfi_startproc
    endbr64
#ifdef GORO_TLS_DESCRIPTORS
    leaq goro_capture@tlsdesc(%rip), %rax
    call *goro_capture@tlscall(%rax) // which keeps every other register
    movq %rax, %r10
#else
    movq goro_capture@gottpoff(%rip), %r10
#endif
    movq %fs:(%r10), %r11
    movl SIZE(%r11), %eax
    .set offset, WORDS
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    cmpl $offset, %eax
    jbe 3f
    movq %\register, offset(%r11)
    .set offset, offset + 8
    .endr
    testb $FULL, FLAGS(%r11)
    jz 3f

    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, VECTORS + 16 * \n(%r11)
    .endr
    movl $STACK, %ecx
    jmp 2f
1:  movq 8 - STACK(%rsp, %rcx), %rdx
    movq %rdx, (%r11, %rcx)
    addl $8, %ecx
2:  cmpl %eax, %ecx
    jb 1b

3:  movq %fs:8(%r10), %rdi
    testq %rdi, %rdi
    jnz goro_call_resume
    testb $LONG_DOUBLE, FLAGS(%r11)
    jz 4f
    fldz // The caller pops a result.
4:  ret
    .cfi_endproc
    .size goro_call_stub, . - goro_call_stub

// int goro_call_invoke(const go_call *call)
    .globl goro_call_invoke
    .hidden goro_call_invoke
    .type goro_call_invoke, @function
    .p2align 4
goro_call_invoke:
    .cfi_startproc
    endbr64
    movq %rdi, %r11
    movl SIZE(%r11), %r10d
    .set offset, WORDS
    .irp register, rdi, rsi, rdx, rcx, r8, r9
    cmpl $offset, %r10d
    jbe 1f
    movq offset(%r11), %\register
    .set offset, offset + 8
    .endr
    testb $FULL, FLAGS(%r11)
    jnz 2f
1:  xorl %eax, %eax // A variadic function reads the number of vector arguments here.
    jmp *(%r11)

2:  pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    pushq SIZE(%r11) // With the flags, which are needed after the call.
    pushq %rax       // The stack arguments are a multiple of 16 bytes, so this aligns them.
    jmp 4f
3:  subl $8, %r10d
    pushq (%r11, %r10)
4:  cmpl $STACK, %r10d
    ja 3b
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups VECTORS + 16 * \n(%r11), %xmm\n
    .endr
    movl $8, %eax
    call *(%r11)
    testb $LONG_DOUBLE, -4(%rbp)
    jz 5f
    fstp %st(0)
5:  leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size goro_call_invoke, . - goro_call_invoke

    .section .note.GNU-stack, "", @progbits
