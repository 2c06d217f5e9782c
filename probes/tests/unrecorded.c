/* Linked into a copy of the probe in place of everything that observes or writes, to give
 * bench/probe_speed.py the cost of recording. That copy is never installed. */
#include "output/output.h"
#include "wire/trace.h"

bool __wrap_output_open(struct output **opened, const char *fallback, enum when_behind when_behind)
{
    (void)fallback, (void)when_behind;
    *opened = NULL;
    return true;
}

void __wrap_output_write(struct output *output, const struct record *record)
{
    (void)output;
    if (record->outcome != OUTCOME_OK)
        die("a connection failed: %s", record->error);
}

void __wrap_trace_attach(struct trace *trace, SSL *ssl)
{
    (void)trace, (void)ssl;
}

void __wrap_trace_conclude(struct trace *trace, const SSL *ssl)
{
    (void)trace, (void)ssl;
}

void __wrap_tcp_info_read(int socket, struct record *record)
{
    (void)socket, (void)record;
}
