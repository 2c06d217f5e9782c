/* Gives up what opening an interface needed, before any packet is read. */
#pragma once

#include "output/output.h"

/* Opens the output, and leaves every thread without capabilities. Root becomes `user`, who then
 * owns the files and the spool that the output made. */
MUST_USE bool open_output_and_drop_privileges(struct output **output, const char *user);
