/* Debian builds Abseil with its deadlock detector on, which puts every mutex in gRPC through one
 * global lock and graph. The switch for it has no C interface, so it is found by its C++ name. */
#ifndef SLURM_STATUS_ABSEIL_H
#define SLURM_STATUS_ABSEIL_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#if __has_include(<absl/base/options.h>)
#include <absl/base/options.h>
#endif

#define ABSEIL_TEXT(name) #name
#define ABSEIL_NAMESPACE(name) ABSEIL_TEXT(name)

/* Does nothing where the switch is not found. */
static inline void abseil_stop_detecting_deadlocks(void)
{
    const char *space = ABSEIL_NAMESPACE(ABSL_OPTION_INLINE_NAMESPACE_NAME);
    const int ignore = 0;
    char name[128];
    snprintf(name, sizeof name,
             "_ZN4absl%zu%s29SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE", strlen(space),
             space);
    void (*set_mode)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, name);
    if (set_mode)
        set_mode(ignore);
}

#endif
