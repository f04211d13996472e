// The text of a dump.
#pragma once

#include "debug/snapshot.h"
#include "debug/symbols.h"

enum goro_style {
    GORO_STYLE_DUMP,
    GORO_STYLE_LEAKS, // Begins with a count for each start site.
    GORO_STYLE_CRASH, // Shows goro's own calls too.
};

// With NULL for `symbols` it gives bare addresses, and takes no lock.
void goro_describe(struct goro_buffer *text, const struct goro_snapshot *snapshot, enum goro_style style,
                   struct goro_symbols *symbols);
