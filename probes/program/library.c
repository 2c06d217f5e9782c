#include "program/library.h"

#include "program/message.h"

#include <dlfcn.h>

void *library_open(const char *file, const char *needed_for, const char *package)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        warn("%s needs %s (%s); install it: sudo apt-get install %s", needed_for, file, dlerror(),
             package);
    return library;
}

void *library_function(void **library, const char *name)
{
    void *function = *library ? dlsym(*library, name) : NULL;
    if (*library && !function) {
        warn("%s; install a newer version of that library", dlerror());
        *library = NULL;
    }
    return function;
}

void library_not_built(const char *needed_for, const char *package)
{
    warn("this build has no support for %s; run `sudo apt-get install %s`, then build again",
         needed_for, package);
}
