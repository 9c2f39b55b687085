// Rows as tab-separated text with backslash escapes and \N for NULL, which both COPY and LOAD DATA read.
#pragma once

#include "model/batch.h"

// Booleans are 1 and 0. Binary is `bytes_prefix` and then hexadecimal.
void delimited_add_row(Buffer *out, const Batch *batch, size_t row, const char *bytes_prefix);
