// Names and messages.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Formats a string that lives as long as the program. For names and declarations, never for values.
const char *intern_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

// The one of the NULL-terminated `choices` that takes the fewest edits to reach from `word`; NULL if there are none.
const char *nearest_word(const char *word, const char *const *choices);

// 16 random hexadecimal digits.
char *random_id(void);

// One line on standard error, in place of the progress bar if one is drawn.
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
