#include "cache/batch.h"

#include "cache/pack.h"

enum {
    BATCH_FAMILY = 1
};
enum {
    FAMILY_ID = 1,
    FAMILY_DIGEST,
    FAMILY_RECORD,
    FAMILY_MARKS,
    FAMILY_BORN
};
enum {
    RECORD_PART = 1,
    RECORD_STANDING,
    RECORD_JOB
};

size_t batch_open_family(GByteArray *out, const struct batch_family *family)
{
    size_t opened = pack_open(out, BATCH_FAMILY);
    pack_number(out, FAMILY_ID, family->id);
    pack_number(out, FAMILY_DIGEST, family->digest);
    if (family->born) {
        pack_number(out, FAMILY_MARKS, family->marks);
        pack_number(out, FAMILY_BORN, family->born);
    }
    return opened;
}

void batch_add_record(GByteArray *out, const struct batch_record *record)
{
    size_t opened = pack_open(out, FAMILY_RECORD);
    pack_number(out, RECORD_PART, record->part);
    pack_number(out, RECORD_STANDING, record->standing);
    pack_bytes(out, RECORD_JOB, record->packed);
    pack_close(out, opened);
}

static struct batch_record read_record(struct span rest)
{
    struct batch_record record = {0};
    struct wire_field field;
    while (wire_next(&rest, &field)) {
        if (field.number == RECORD_PART)
            record.part = (uint32_t)field.value;
        else if (field.number == RECORD_STANDING)
            record.standing = MIN(field.value, JOB_EMPTY);
        else if (field.number == RECORD_JOB)
            record.packed = field.bytes;
    }
    return record;
}

static struct batch_family read_family(struct span rest, GArray *records)
{
    struct batch_family family = {0};
    struct wire_field field;
    g_array_set_size(records, 0);
    while (wire_next(&rest, &field)) {
        if (field.number == FAMILY_ID) {
            family.id = (uint32_t)field.value;
        } else if (field.number == FAMILY_DIGEST) {
            family.digest = field.value;
        } else if (field.number == FAMILY_MARKS) {
            family.marks = (unsigned)field.value;
        } else if (field.number == FAMILY_BORN) {
            family.born = field.value;
        } else if (field.number == FAMILY_RECORD) {
            struct batch_record record = read_record(field.bytes);
            g_array_append_val(records, record);
        }
    }
    family.records = (const struct batch_record *)(void *)records->data;
    family.count = records->len;
    return family;
}

void batch_each(struct span batch, void (*visit)(const struct batch_family *, void *context),
                void *context)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct batch_record));
    struct wire_field field;
    while (wire_next(&batch, &field)) {
        struct batch_family family = read_family(field.bytes, records);
        if (field.number == BATCH_FAMILY && family.id)
            visit(&family, context);
    }
}
