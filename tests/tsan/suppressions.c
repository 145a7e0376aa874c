/* Linked into every program under ThreadSanitizer: what uninstrumented libraries do inside. */

__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);

const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:libgrpc.so\n"
           "called_from_lib:libgpr.so\n"
           "called_from_lib:libupb.so\n"
           "called_from_lib:libabsl_synchronization.so\n"
           "called_from_lib:libabsl_graphcycles_internal.so\n"
           "called_from_lib:libstdc++.so\n"
           "called_from_lib:libssl.so\n"
           "called_from_lib:libcrypto.so\n"
           "called_from_lib:libglib-2.0.so\n"
           "race:libabsl_\n"
           "thread:libgpr.so\n";
}
