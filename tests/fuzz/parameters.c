#include "server/http/parameters.h"
#include "slurmstatus/v1/jobs.pb-c.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const ProtobufCMessageDescriptor *requests[] = {&PB_FN(get_jobs_request__descriptor),
                                                    &PB_FN(list_jobs_request__descriptor)};
    g_autofree char *query = fuzz_text(data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autoptr(GByteArray) packed = g_byte_array_new();
        g_autoptr(GError) error = NULL;
        bool understood = parameters_pack(requests[i], query, packed, &error);
        assert(understood == !error);
        if (!understood)
            continue;
        ProtobufCMessage *request =
            protobuf_c_message_unpack(requests[i], NULL, packed->len, packed->data);
        assert(request);
        protobuf_c_message_free_unpacked(request, NULL);
    }
    return 0;
}
