// Cells in aligned columns, for people. Widths are set by the first rows, so that any number can follow.
#pragma once

#include "base/bytes.h"

#include <stdio.h>

typedef struct Grid Grid;

Grid *grid_new(FILE *out, int width);
void grid_align_right(Grid *grid, int column);
// Cells are added row by row; the first row is the header. Control characters are shown as escapes.
void grid_add(Grid *grid, Slice cell);
// Prints what is left, and frees the grid.
void grid_finish(Grid *grid);
