#include "proto/pb.h"

#include <string.h>
#include <strings.h>

/* buf's rules make an enum's first value PREFIX_UNSPECIFIED. */
static size_t prefix_length(const ProtobufCEnumDescriptor *type)
{
    const char *last = strrchr(type->values[0].name, '_');
    return last ? (size_t)(last + 1 - type->values[0].name) : 0;
}

const char *pb_enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(type, value);
    return found && value ? found->name + prefix_length(type) : "UNKNOWN";
}

int pb_enum_value(const ProtobufCEnumDescriptor *type, const char *name)
{
    for (unsigned i = 1; i < type->n_values; i++)
        if (strcasecmp(type->values[i].name + prefix_length(type), name) == 0)
            return type->values[i].value;
    return -1;
}
