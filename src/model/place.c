#include "model/source.h"

bool place_is_same(const Place *a, const Place *b)
{
    return a->location == b->location || (a->identity && a->identity == b->identity);
}
