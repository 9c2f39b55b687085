#include "cli/grid.h"

enum { MEASURED_ROWS = 1000, MEASURED_BYTES = 1 << 20, WIDEST_PADDING = 60 };

struct Grid {
    FILE *out;
    int width;
    size_t *sizes;
    bool *on_right;
    Buffer cells; // those not yet printed, each ending in a NUL
    size_t cell_count;
    bool has_printed;
};

Grid *grid_new(FILE *out, int width)
{
    Grid *grid = g_new(Grid, 1);
    *grid = (Grid){out, width, g_new0(size_t, width), g_new0(bool, width)};
    return grid;
}

void grid_align_right(Grid *grid, int column)
{
    grid->on_right[column] = true;
}

static size_t screen_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = *text & 0x80 ? g_utf8_get_char(text) : 0;
        width += !character ? 1 : g_unichar_iswide(character) ? 2 : !g_unichar_iszerowidth(character);
    }
    return width;
}

static void print_cells(Grid *grid)
{
    g_auto(Buffer) text = {0};
    const char *cell = grid->cells.data;
    for (size_t i = 0; i < grid->cell_count; i++, cell += strlen(cell) + 1) {
        size_t column = i % grid->width, size = screen_width(cell);
        size_t padding = grid->sizes[column] > size ? grid->sizes[column] - size : 0;
        bool is_last = column + 1 == (size_t)grid->width;
        buffer_add_repeated(&text, ' ', grid->on_right[column] ? padding : 0);
        buffer_add_text(&text, cell);
        buffer_add_repeated(&text, ' ', is_last ? 0 : 2 + (grid->on_right[column] ? 0 : padding));
        buffer_add_text(&text, is_last ? "\n" : "");
        for (int rule = 0; is_last && !grid->has_printed && rule < grid->width; rule++) {
            buffer_add_repeated(&text, '-', grid->sizes[rule]);
            buffer_add_text(&text, rule + 1 < grid->width ? "  " : "\n");
        }
        grid->has_printed |= is_last;
    }
    fputs(buffer_text(&text), grid->out);
    grid->cells.size = grid->cell_count = 0;
}

void grid_add(Grid *grid, Slice cell)
{
    g_autofree char *valid =
        g_utf8_validate_len(cell.data, cell.size, NULL) ? NULL : g_utf8_make_valid(cell.data, (gssize)cell.size);
    size_t start = grid->cells.size, *size = &grid->sizes[grid->cell_count++ % grid->width];
    cell = valid ? slice_of(valid) : cell;
    for (size_t i = 0; i < cell.size; i++) {
        char byte = cell.data[i];
        if (!g_ascii_iscntrl(byte)) {
            buffer_add_byte(&grid->cells, byte);
            continue;
        }
        buffer_add_text(&grid->cells, byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : "\\x");
        buffer_add_hex(&grid->cells, (Slice){&byte, byte != '\n' && byte != '\t'});
    }
    buffer_add_byte(&grid->cells, '\0');
    if (!grid->has_printed) {
        size_t needed = screen_width(grid->cells.data + start);
        *size = MAX(*size, MIN(needed, WIDEST_PADDING));
    }
    if (grid->cell_count % grid->width == 0 &&
        (grid->cell_count / grid->width > MEASURED_ROWS || grid->cells.size > MEASURED_BYTES))
        print_cells(grid);
}

void grid_finish(Grid *grid)
{
    if (!grid)
        return;
    print_cells(grid);
    buffer_clear(&grid->cells);
    g_free(grid->sizes);
    g_free(grid->on_right);
    g_free(grid);
}
