/* `scontrol show config`. */
#include "client/dropin/format.h"
#include "client/dropin/output.h"
#include "client/dropin/scontrol.h"
#include "slurmstatus/v1/config.pb-c.h"

#include <string.h>
#include <unistd.h>

#define SETTINGS_MAX_AGE_MS 60000

static const PB(GetConfigResponse) *fetch_config(uint32_t max_age_ms, const char **outage)
{
    PB(GetConfigRequest) request = PB_INIT(GET_CONFIG_REQUEST);
    PB(MaxAge) max_age = PB_INIT(MAX_AGE);

    max_age.ms = max_age_ms;
    request.max_age = &max_age;
    return dropin_call(SS_METHOD("ConfigService", "GetConfig"), &request.base,
                       &PB_FN(get_config_response__descriptor), outage);
}

static char *text_of(const PB(GetConfigResponse) *config)
{
    return dropin_format("%.*s", (int)config->text.len, (const char *)config->text.data);
}

static bool ask_if_wckeys_are_tracked(void)
{
    const char *outage;
    const PB(GetConfigResponse) *config = fetch_config(SETTINGS_MAX_AGE_MS, &outage);

    /* A known job matters more in an outage than this one field. */
    if (!config)
        return false;
    const char *line = strstr(text_of(config), "\nTrackWCKey ");
    const char *value = line ? strstr(line, "= ") : NULL;
    return value && (value[2] == 'y' || value[2] == 'Y');
}

bool scontrol_tracks_wckeys(void)
{
    static bool asked, tracked;

    if (!asked)
        tracked = ask_if_wckeys_are_tracked();
    asked = true;
    return tracked;
}

static void print_controllers(const PB(GetConfigResponse) *config)
{
    bool any_down = false;

    for (size_t i = 0; i < config->n_controllers; i++) {
        const PB(Controller) *controller = config->controllers[i];

        out_text(i == 0 ? "Slurmctld(primary" : "Slurmctld(backup");
        if (i > 0 && config->n_controllers > 2)
            out_printf("%zu", i);
        out_printf(") at %s is %s\n", controller->host, controller->up ? "UP" : "DOWN");
        any_down |= !controller->up;
    }
    if (any_down && (getuid() == 0 || getuid() == config->slurm_uid))
        dropin_pass_on("a controller is down, and Slurm has advice for its administrator");
}

void scontrol_show_config(void)
{
    static const char heading[] = "Configuration data as of ";
    const char *outage;
    const PB(GetConfigResponse) *config = fetch_config(0, &outage);
    char cell[CELL_SIZE];

    if (!config)
        dropin_fail("slurm_load_ctl_conf error:%s%s\n",
                    dropin_release() < SLURM_RELEASE(26, 5) ? " " : "",
                    dropin_controller_error(outage));
    /* The two times are printed anew, in the caller's zone and format. */
    char *rest = text_of(config);
    for (const char *line; (line = strsep(&rest, "\n")) && rest;) {
        if (strncmp(line, heading, strlen(heading)) == 0)
            out_printf("%s%s\n", heading, format_time(cell, config->read_time));
        else if (strncmp(line, "BOOT_TIME ", strlen("BOOT_TIME ")) == 0)
            out_printf("%.*s= %s\n", (int)strcspn(line, "="), line,
                       format_time(cell, config->boot_time));
        else
            out_printf("%s\n", line);
    }
    out_char('\n');
    print_controllers(config);
}
