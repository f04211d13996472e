// Making a saved call. <goro/capture.h> describes the record, and each CPU's call.S fills and reads it.
#ifndef GORO_ARCH_CALL_H
#define GORO_ARCH_CALL_H

#include <goro/call.h>

// Makes the call and returns its int result, or garbage if it has none. Only the first call->size bytes are
// read, all before the function starts, so the record may be overwritten while it runs.
int goro_call_invoke(const go_call *call);

#endif
