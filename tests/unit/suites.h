// Each file of unit tests adds its own.
#pragma once

#include <glib.h>

void add_model_tests(void);
void add_capture_tests(void);
void add_sql_tests(void);
