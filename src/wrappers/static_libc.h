#pragma once

#include "wrappers/table.h"

// What each wrapper calls in a fully static program. They are of no use in any other.
extern GORO_HIDDEN goro_any_function *const goro_static_originals[GORO_WRAPPED_COUNT];
