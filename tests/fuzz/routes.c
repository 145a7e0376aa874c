/* The lists of addresses that a client is given. */
#include "client/lib/client.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

/* The library's own comes with all of gRPC, and nothing here connects. */
void ss_disconnect(G_GNUC_UNUSED struct ss_route *route)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("SLURM_STATUS_CONFIG", "/dev/null", 1);
    g_autofree char *text = fuzz_text(data, size);
    struct slurmstatus_error error = {0};
    struct slurmstatus *client =
        slurmstatus_open(&(struct slurmstatus_options){.address = text}, &error);
    assert(client ? client->routes->address_count > 0 : *error.message != '\0');
    slurmstatus_close(client);
    return 0;
}
