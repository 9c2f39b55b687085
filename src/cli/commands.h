// The commands. Each takes its own name as the first argument, and returns the exit status.
#pragma once

#include "base/error.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_BUSY = 4 };

int command_sync(char **given);
int command_show(char **given);

// Parses the options, and leaves the command's name and the other arguments.
bool parse_options(char ***arguments, const char *usage, const char *summary, const GOptionEntry *entries,
                   GError **error);
// Logs the error, and gives its exit status.
int exit_with(const GError *error);
