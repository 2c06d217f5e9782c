#include "wire/code_names.h"

#include "crypto/groups.h"
#include "crypto/signatures.h"
#include "record/record.h"

#include <stdio.h>

static const char *name_or_code(const char *name, int64_t id, char text[CODE_TEXT_BYTES])
{
    if (name)
        return name;
    snprintf(text, CODE_TEXT_BYTES, "0x%04x", (uint16_t)id);
    return text;
}

const char *group_text(int64_t id, char text[CODE_TEXT_BYTES])
{
    return id == ABSENT ? NULL : name_or_code(group_name_of((uint16_t)id), id, text);
}

const char *scheme_text(int64_t id, char text[CODE_TEXT_BYTES])
{
    return id == ABSENT ? NULL : name_or_code(scheme_name((uint16_t)id), id, text);
}
