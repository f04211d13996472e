// The meaning of each GORO_* value, apart from the environment so that it can be tested and fuzzed.
#pragma once

#include "core/settings.h"

// Applies one variable to `settings`. Blanks around the value do not count, and an empty one changes nothing.
// Gives NULL, or the values that are accepted if this is not one of them. An unknown name is ignored.
const char *goro_settings_parse(struct goro_settings *settings, const char *name, const char *value);
