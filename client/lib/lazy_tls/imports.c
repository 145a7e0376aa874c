/* Loads OpenSSL at the first call into it, on x86-64. A query through the unix socket makes none,
 * and loading it takes about a millisecond. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>

#include "tls_functions.h"

#define CANNOT_TELL 4

/* What the stubs below jump through. */
struct import {
    void *address;
    const char *name;
};
extern struct import __start_tls_imports[], __stop_tls_imports[];

static void load(void)
{
    /* libssl brings libcrypto with it. */
    void *library = dlopen(LIBSSL_SONAME, RTLD_NOW);
    if (!library)
        errx(CANNOT_TELL, "TLS needs OpenSSL: %s", dlerror());
    for (struct import *import = __start_tls_imports; import < __stop_tls_imports; import++) {
        void *address = dlsym(library, import->name);
        if (!address)
            errx(CANNOT_TELL, "TLS needs a newer OpenSSL: %s", dlerror());
        __atomic_store_n(&import->address, address, __ATOMIC_RELEASE);
    }
}

void tls_load_once(void);
void tls_load_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

/* Keeps the registers that hold integer arguments; gRPC passes OpenSSL no others. */
__asm__(".pushsection .text\n"
        "tls_load_keeping_arguments:\n"
        ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax, rax\n push %\\r\n .endr\n"
        "call tls_load_once\n"
        ".irp r, rax, rax, r9, r8, rcx, rdx, rsi, rdi\n pop %\\r\n .endr\n"
        "ret\n"
        ".popsection\n"

        ".irp name, " TLS_FUNCTIONS "\n"
        ".pushsection .rodata\n 2: .asciz \"\\name\"\n .popsection\n"
        ".pushsection tls_imports, \"aw\"\n .balign 8\n 1: .quad 0, 2b\n .popsection\n"
        ".pushsection .text\n"
        ".globl \\name\n .hidden \\name\n .type \\name, @function\n"
        "\\name: endbr64\n"
        "cmpq $0, 1b(%rip)\n jne 3f\n call tls_load_keeping_arguments\n"
        "3: jmp *1b(%rip)\n"
        ".popsection\n"
        ".endr\n");
