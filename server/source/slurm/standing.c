#include "server/source/frames.h"
#include "server/source/slurm/compat.h"
#include "server/source/slurm/operation.h"
#include "server/source/slurm/roles.h"

#include <unistd.h>

static int is_operator(void *record, void *uid)
{
    const slurmdb_user_rec_t *user = record;
    return user->uid == *(uid_t *)uid && user->admin_level >= SLURMDB_ADMIN_OPERATOR;
}

static enum standing find_standing(uid_t uid)
{
    slurm_init(NULL);
    if (uid == 0 || uid == slurm_conf.slurm_user_id)
        return STANDING_PRIVILEGED;
    assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_USERS};
    assoc_mgr_info_msg_t *reply = NULL;
    request.user_list = slurm_list_create(NULL);
    slurm_list_append(request.user_list, user_name(uid));
    if (slurm_load_assoc_mgr_info(&request, &reply) != SLURM_SUCCESS)
        return STANDING_UNKNOWN;
    bool found = reply && reply->user_list &&
                 slurm_list_find(slurm_list_iterator_create(reply->user_list), is_operator, &uid);
    return found ? STANDING_PRIVILEGED : STANDING_ORDINARY;
}

int report_standing(void)
{
    alarm(15);
    _exit(find_standing(geteuid()));
}
