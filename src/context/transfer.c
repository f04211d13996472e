// Sends and receives that a context can end. A context that is already done wins over a channel that is
// ready.
#include "chan/select.h"
#include "context/context.h"

int go_channel_send_ctx(void *channel, go_ctx *ctx, const void *element) {
    int error = goro_context_error(ctx);
    return error ? error
                 : goro_transfer_unless_done(go_case_send_pointer(channel, element), goro_context_done(ctx));
}

int go_channel_recv_ctx(void *channel, go_ctx *ctx, void *out) {
    int error = goro_context_error(ctx);
    return error ? error
                 : goro_transfer_unless_done(go_case_recv(channel, out, NULL), goro_context_done(ctx));
}
