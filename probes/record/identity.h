/* The flags that say whose records these are. The probe and the server share them. */
#pragma once

#include "program/flags.h"
#include "record/record.h"

#define EXPERIMENT_NAME_BYTES 64
#define RECORD_TEXT_BYTES 1024

extern const struct flag identity_flags[];

/* Returns a blank record with those flags filled in. Exits if one of them is wrong. */
struct record identity_record(const char *side);

/* Returns a new JSON object of the --label flags and one more label, "NAME=VALUE". Exits if that
 * does not fit, or if a flag has taken its name. */
char *labels_with(const char *label);

bool is_experiment_name(const char *name);

/* Whether an --experiment has this name. A server's own records go to the first of them. */
bool is_named_experiment(const char *name);

/* Exits unless a flag's value, which may be NULL, can be stored as text in a record. */
void require_record_text(const char *flag, const char *text);
