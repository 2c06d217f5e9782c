#include "server/user_agent.h"

#include "program/message.h"

#include <string.h>

static const struct {
    const char *token, *os;
} systems[] = {
#define SYSTEM(token, os) {token, os},
#include "user_agents.def"
};

const char *os_of_user_agent(const char *user_agent)
{
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if (strstr(user_agent, systems[i].token))
            return systems[i].os;
    return NULL;
}
