#include "crypto/provider_table.h"

#include "program/message.h"

#include <stdbool.h>

#define MOST_ALGORITHMS 64

/* For each operation, a list that ends with an empty entry. */
static OSSL_ALGORITHM algorithms[OSSL_OP__HIGHEST + 1][MOST_ALGORITHMS];

void provider_offer(int operation, const char *names, const char *properties,
                    const OSSL_DISPATCH *functions)
{
    size_t count = 0;
    while (algorithms[operation][count].algorithm_names)
        count++;
    if (count + 1 == MOST_ALGORITHMS)
        die("too many algorithms; raise MOST_ALGORITHMS in %s", __FILE__);
    algorithms[operation][count] = (OSSL_ALGORITHM){names, properties, functions, NULL};
}

const OSSL_ALGORITHM *provider_offered(int operation)
{
    bool offered = operation <= OSSL_OP__HIGHEST && algorithms[operation][0].algorithm_names;
    return offered ? algorithms[operation] : NULL;
}
