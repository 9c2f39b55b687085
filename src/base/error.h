// Errors: a function returns false or NULL and fills a GError, whose code tells the caller what to do.
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TIDEMARK_ERROR g_quark_from_static_string("tidemark")

typedef enum {
    ERR_FAILED,    // trying again would not help
    ERR_TRANSIENT, // a lost connection or a deadlock: try again
    ERR_DAMAGED,   // a file in the cache is not as it was written
    ERR_CONFIG,    // a wrong command line or job file
    ERR_DATA,      // a value or key that cannot be kept
    ERR_BUSY,      // another run holds the job
    ERR_STALE,     // another commit came first
} ErrorCode;

#define fail(error, code, ...) (g_set_error((error), TIDEMARK_ERROR, (code), __VA_ARGS__), false)
#define fail_null(error, code, ...) (g_set_error((error), TIDEMARK_ERROR, (code), __VA_ARGS__), NULL)
#define fail_while(error, format, ...) (g_prefix_error((error), format ": " __VA_OPT__(, ) __VA_ARGS__), false)

static inline bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, TIDEMARK_ERROR, (int)code);
}
