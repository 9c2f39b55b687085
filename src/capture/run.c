#include "capture/run.h"

#include <xxhash.h>

typedef struct {
    uint64_t size, checksum;
} BlockHeader;

bool run_write_block(RunWriter *writer, GError **error)
{
    Slice block = buffer_slice(&writer->block);
    uint64_t seed = writer->seed + scratch_size(writer->scratch);
    BlockHeader header = {block.size, XXH3_64bits_withSeed(block.data, block.size, seed)};
    writer->block.size = 0;
    return scratch_write(writer->scratch, &header, sizeof header, error) &&
           scratch_write(writer->scratch, block.data, block.size, error);
}

bool run_finish(RunWriter *writer, GError **error)
{
    return (writer->block.size == 0 || run_write_block(writer, error)) && run_write_block(writer, error);
}

static bool fail_damaged(GError **error)
{
    return fail(error, ERR_DAMAGED, "a file in the cache is damaged");
}

bool run_read_block(RunReader *reader, GError **error)
{
    reader->ended |= !reader->scratch;
    if (reader->ended)
        return true;
    BlockHeader header;
    uint64_t size = scratch_size(reader->scratch), start = reader->offset + sizeof header;
    if (start > size)
        return fail_damaged(error);
    if (!scratch_read(reader->scratch, reader->offset, &header, sizeof header, error))
        return false;
    if (header.size > size - start)
        return fail_damaged(error);
    char *block = buffer_reserve(&reader->block, header.size);
    if (!scratch_read(reader->scratch, start, block, header.size, error))
        return false;
    if (XXH3_64bits_withSeed(block, header.size, reader->seed + reader->offset) != header.checksum)
        return fail_damaged(error);
    reader->offset = start + header.size;
    reader->in = reader_of((Slice){block, header.size});
    reader->ended = header.size == 0;
    return true;
}
