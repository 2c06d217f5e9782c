#include "crypto/historical.h"

#include "program/message.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static historical_lookup *dispatched_lookup;
static historical_lookup *adx_lookup;

static historical_lookup *load_part(const char *folder, const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *lookup = library ? dlsym(library, "pqmeter_historical_kem") : NULL;
    if (!lookup)
        die_usage("cannot load the historical module: %s; `make historical` builds it in "
                  "build/historical",
                  dlerror());
    return (historical_lookup *)lookup;
}

void historical_load(const char *folder)
{
    dispatched_lookup = load_part(folder, "pqmeter-historical.so");
    adx_lookup = load_part(folder, "pqmeter-historical-adx.so");
    warn("SIKE is broken, and is here only to be measured. Protect nothing with it");
}

bool historical_kem(const char *name, struct kem *kem)
{
    if (!dispatched_lookup || !dispatched_lookup(name, code_path_answer, kem))
        return false;
    struct kem assembly;
    if (strcmp(name, "SIKE-p434") == 0 && adx_lookup(name, code_path_answer, &assembly))
        kem->adx = assembly.functions;
    return true;
}
