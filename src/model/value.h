// One cell on its own, and its text form.
#pragma once

#include "model/type.h"

typedef struct {
    Kind kind; // never KIND_ANY
    bool is_null;
    union {
        int64_t word;
        double real;
        Slice bytes; // borrowed
    };
} Value;

static inline Value value_word(Kind kind, int64_t word)
{
    return (Value){.kind = kind, .word = word};
}

static inline int64_t real_to_word(double real)
{
    int64_t word;
    memcpy(&word, &real, sizeof word);
    return word;
}

static inline Value value_null(void)
{
    return (Value){.kind = KIND_TEXT, .is_null = true};
}

// NULL gives a null value.
static inline Value value_text(const char *text)
{
    return text ? (Value){.kind = KIND_TEXT, .bytes = slice_of(text)} : value_null();
}

// The text that reads back as the same value. Binary is \x and hexadecimal; a null value adds nothing.
void value_format(Buffer *out, Value value);
// The same, in the fewest digits that a 32-bit float needs if `type` is one.
void value_format_as(Buffer *out, Value value, const Type *type);
// For messages: quoted where it is text, and cut short.
void value_describe(Buffer *out, Value value);
