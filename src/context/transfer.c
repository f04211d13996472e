// Sends and receives that a context can end.
#include "chan/select.h"
#include "context/context.h"

int go_channel_send_ctx(void *channel, go_ctx *ctx, const void *element) {
    return goro_transfer_unless_done(go_case_send_pointer(channel, element),
                                     goro_context_done_for(ctx, "go_send_ctx"), "go_send_ctx");
}

int go_channel_recv_ctx(void *channel, go_ctx *ctx, void *out) {
    return goro_transfer_unless_done(go_case_recv(channel, out, NULL),
                                     goro_context_done_for(ctx, "go_recv_ctx"), "go_recv_ctx");
}
