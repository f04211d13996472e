// Receiving from a socket that keeps the bounds of messages.
#pragma once

#include "io/input.h"
#include "io/operation.h"

// One attempt.
ssize_t goro_message_receive(struct goro_operation *operation, struct goro_input *input);
