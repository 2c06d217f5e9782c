/* The provider's key exchanges. */
#pragma once

#include "crypto/provider_table.h"

void provider_offer_groups(void);
int provider_describe_groups(OSSL_CALLBACK *describe, void *argument);
