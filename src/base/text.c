#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

const char *intern_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *costs = g_new0(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        costs[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            size_t insert = MIN(costs[j], costs[j - 1]) + 1;
            diagonal = costs[j];
            costs[j] = MIN(replace, insert);
        }
    }
    return costs[length];
}

const char *nearest_word(const char *word, const char *const *choices)
{
    const char *nearest = NULL;
    size_t least = G_MAXSIZE;
    for (; *choices; choices++) {
        size_t distance = edit_distance(word, *choices);
        if (distance < least) {
            least = distance;
            nearest = *choices;
        }
    }
    return nearest;
}

char *random_id(void)
{
    return g_strdup_printf("%08x%08x", g_random_int(), g_random_int());
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%stidemark: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", text);
}
