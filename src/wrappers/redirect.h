// Leads calls to the wrappers where the dynamic linker prefers libc: when goro is another library's
// dependency, or is loaded by dlopen.
//
// It rewrites the original's entry in its image's symbol table. Whatever is bound afterwards gets the
// wrapper: a lazy call, a library that is loaded later, or the result of dlsym. And it rewrites each word
// that has been bound to the original already. Only the definition that the wrapper calls is touched, so an
// interposer that looks for the one after its own never finds the wrapper. The wrappers' image is never
// unloaded; see runtime/libraries.c.
#pragma once

// Both are for constructors, during which dlopen lets no other thread load an image or change its protection.
void goro_redirect_calls(void);

// A symbol table may share its pages with code, which some systems will not make writable. Then each image
// that is loaded later has to be rewritten in its turn. Otherwise this does nothing.
void goro_redirect_later_calls(void);
