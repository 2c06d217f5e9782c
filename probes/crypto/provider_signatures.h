/* The provider's signatures. */
#pragma once

#include "crypto/provider_table.h"

void provider_offer_signatures(const OSSL_DISPATCH *core, OSSL_PROVIDER *standard);
int provider_describe_signatures(OSSL_CALLBACK *describe, void *argument);
