#include "model/value.h"

#include <math.h>

// Most floats are short decimals. Dividing two exact doubles rounds as parsing does, which proves the digits.
static bool format_short_decimal(Buffer *out, double size)
{
    uint64_t power = 1;
    for (int places = 0; places <= 9 && size * (double)power < 1e15; places++, power *= 10) {
        uint64_t scaled = (uint64_t)(int64_t)(size * (double)power + 0.5);
        if ((double)(int64_t)scaled / (double)power != size)
            continue;
        buffer_add_digits(out, scaled / power, 1);
        if (places) {
            buffer_add_byte(out, '.');
            buffer_add_digits(out, scaled % power, places);
        }
        return true;
    }
    return false;
}

static void format_real(Buffer *out, double real, bool is_single)
{
    static const char *const doubles[] = {"%.15g", "%.16g", "%.17g", NULL};
    static const char *const singles[] = {"%.6g", "%.7g", "%.8g", "%.9g", NULL};
    if (signbit(real) && !isnan(real))
        buffer_add_byte(out, '-');
    real = fabs(real);
    if (!isfinite(real)) {
        buffer_add_text(out, isnan(real) ? "NaN" : "Infinity");
        return;
    }
    if (!is_single && format_short_decimal(out, real))
        return;
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (const char *const *format = is_single ? singles : doubles; *format; format++) {
        g_ascii_formatd(text, sizeof text, *format, real);
        if (!format[1] || (is_single ? strtof(text, NULL) : g_ascii_strtod(text, NULL)) == real)
            break;
    }
    buffer_add_text(out, text);
}

void value_format(Buffer *out, Value value)
{
    if (value.is_null)
        return;
    switch (value.kind) {
    case KIND_BOOL:
        buffer_add_text(out, value.word ? "true" : "false");
        break;
    case KIND_INT:
        buffer_add_integer(out, value.word);
        break;
    case KIND_FLOAT:
        format_real(out, value.real, false);
        break;
    case KIND_DATE:
        date_format(out, value.word);
        break;
    case KIND_TIME:
        duration_format(out, value.word);
        break;
    case KIND_TIMESTAMP:
    case KIND_INSTANT:
        timestamp_format(out, value.word);
        break;
    case KIND_BYTES:
        buffer_add_text(out, "\\x");
        buffer_add_hex(out, value.bytes);
        break;
    default:
        buffer_add(out, value.bytes.data, value.bytes.size);
    }
}

void value_format_as(Buffer *out, Value value, const Type *type)
{
    if (!value.is_null && type->kind == KIND_FLOAT && type->precision == 32)
        format_real(out, value.real, true);
    else
        value_format(out, value);
}

void value_describe(Buffer *out, Value value)
{
    enum { LONGEST = 120 };
    bool cut = !value.is_null && !kind_is_word(value.kind) && value.bytes.size > LONGEST;
    if (cut)
        value.bytes.size = LONGEST;
    if (value.is_null) {
        buffer_add_text(out, "NULL");
    } else if (value.kind == KIND_TEXT) {
        g_autofree char *valid = g_utf8_make_valid(value.bytes.data, (gssize)value.bytes.size);
        buffer_add_byte(out, '\'');
        for (const char *at = valid; *at; at++)
            buffer_add_byte(out, g_ascii_iscntrl(*at) ? ' ' : *at);
        buffer_add_byte(out, '\'');
    } else {
        value_format(out, value);
    }
    if (cut)
        buffer_add_text(out, "...");
}
