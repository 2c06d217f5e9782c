#include "server/extra_chain.h"

#include "crypto/filler.h"
#include "crypto/random.h"

#include <stdlib.h>
#include <string.h>

static int by_size(const void *one, const void *other)
{
    return (int)(((const struct extra_chain *)one)->bytes -
                 ((const struct extra_chain *)other)->bytes);
}

MUST_USE static bool add_size(struct extra_chains *chains, const char *text, size_t length)
{
    if (chains->count == MOST_EXTRA_CHAINS)
        return fail_usage("--extra-chain has over %d sizes; keep fewer", MOST_EXTRA_CHAINS);
    struct extra_chain *size = &chains->sizes[chains->count];
    snprintf(size->arm, sizeof size->arm, "%.*s", (int)length, text);
    if (length >= sizeof size->arm || !filler_parse_size(size->arm, &size->bytes))
        return fail_usage("--extra-chain: \"%s\" must be " FILLER_SIZES ", as in 0,4kB,9kB",
                          size->arm);
    for (size_t i = 0; i < chains->count; i++)
        if (chains->sizes[i].bytes == size->bytes)
            return fail_usage("--extra-chain has the size %s twice; keep one", size->arm);
    size->filler = size->bytes ? filler_new(size->bytes) : NULL;
    chains->count++;
    return size->filler || !size->bytes;
}

bool extra_chains_make(struct extra_chains *chains, const char *list)
{
    chains->count = 0;
    for (const char *rest = list; rest; rest = *rest ? rest + 1 : NULL) {
        rest += strspn(rest, " ");
        size_t length = strcspn(rest, ",");
        if (!add_size(chains, rest, length))
            return false;
        rest += length;
    }
    qsort(chains->sizes, chains->count, sizeof *chains->sizes, by_size);
    return true;
}

void extra_chains_free(struct extra_chains *chains)
{
    for (size_t i = 0; i < chains->count; i++)
        X509_free(chains->sizes[i].filler);
}

const struct extra_chain *extra_chains_draw(const struct extra_chains *chains)
{
    return chains->count ? &chains->sizes[random_bits() % chains->count] : NULL;
}
