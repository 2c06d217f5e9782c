#include "server/visit.h"

#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

/* Reads and writes of up to 16 KiB each, before other clients get their turn. */
#define STEPS_PER_TURN 8

static void extend_deadline(struct visit *visit)
{
    visit->deadline_ns = monotonic_ns() + visit->server->settings->timeout_ns;
}

void visit_init(struct visit *visit, const struct server *server,
                const struct server_transport *transport, const struct listener *listener,
                const union address *client, const union address *local)
{
    visit->server = server;
    visit->transport = transport;
    visit->client = *client;
    visit->need = NEED_INPUT;
    visit->request.is_request = true;
    visit->record = server->recorder.blank;
    visit->record.start_unix_us = wall_clock_us();
    visit->record.transport = transport->name;
    visit->record.target = listener->name;
    address_text(local, visit->local_address);
    visit->record.target_address = visit->local_address;
    trace_init(&visit->trace, &visit->record);
    extend_deadline(visit);
}

static void write_record(const struct visit *visit)
{
    recorder_write(&visit->server->recorder, &visit->trace, &visit->client, visit->user_agent);
}

void visit_conclude(struct visit *visit)
{
    if (visit->record.outcome == OUTCOME_OK) {
        visit->record.handshake_ns = visit->trace.finished_received_ns - visit->first_byte_ns;
        visit->record.requests = visit->record.body_bytes = 0;
    }
    trace_conclude(&visit->trace, visit->ssl);
    if (visit->transport->read_counters)
        visit->transport->read_counters(visit);
    /* Without requests there is nothing more to learn, and the client's close may be lost. */
    if (!visit->transport->send)
        write_record(visit);
    visit->phase = READING_REQUEST;
    extend_deadline(visit);
}

static enum need shake_hands(struct visit *visit)
{
    if (!visit->first_byte_ns)
        visit->first_byte_ns = monotonic_ns();
    kem_use_meter(&visit->trace.meter);
    enum need need = visit->transport->shake_hands(visit);
    kem_use_meter(NULL);
    return need;
}

static enum need read_request(struct visit *visit)
{
    if (visit->input_start == visit->input_end) {
        visit->input_start = visit->input_end = 0;
        enum need need =
            visit->transport->receive(visit, visit->input, sizeof visit->input, &visit->input_end);
        if (need != NEED_NOTHING)
            return need;
    }
    visit->input_start += http_feed(&visit->request, visit->input + visit->input_start,
                                    visit->input_end - visit->input_start);
    if (visit->request.state >= HTTP_COMPLETE) {
        memcpy(visit->user_agent, visit->request.user_agent, sizeof visit->user_agent);
        visit->reply = reply_to(&visit->request, visit->server->settings->max_body_bytes);
        visit->reply_offset = 0;
        visit->phase = WRITING_REPLY;
    }
    return NEED_NOTHING;
}

static enum need write_reply(struct visit *visit)
{
    char bytes[SSL3_RT_MAX_PLAIN_LENGTH];
    size_t count = reply_read(&visit->reply, visit->reply_offset, bytes, sizeof bytes);
    enum need need = visit->transport->send(visit, bytes, count);
    if (need != NEED_NOTHING)
        return need;
    extend_deadline(visit);
    visit->reply_offset += (int64_t)count;
    if (visit->reply_offset < visit->reply.total_bytes)
        return NEED_NOTHING;
    visit->record.requests++;
    visit->record.body_bytes += visit->reply.body_bytes;
    visit->request = (struct http_message){.is_request = true};
    visit->phase = READING_REQUEST;
    return visit->reply.closes ? NEED_CLOSING : NEED_NOTHING;
}

enum need visit_advance(struct visit *visit)
{
    static enum need (*const steps[])(struct visit *) = {[SHAKING_HANDS] = shake_hands,
                                                         [READING_REQUEST] = read_request,
                                                         [WRITING_REPLY] = write_reply};
    /* The queue is the thread's, and another client's error must not be taken for this one's. */
    ERR_clear_error();
    for (int step = 0; step < STEPS_PER_TURN; step++) {
        enum need need = steps[visit->phase](visit);
        if (need != NEED_NOTHING)
            return need;
    }
    /* There is more to do, perhaps on input that is already buffered. Asking for room, which a
     * socket nearly always has, comes back on the loop's next pass. */
    return NEED_ROOM;
}

void visit_close(struct visit *visit, enum ending ending)
{
    if (visit->phase == SHAKING_HANDS && ending == ENDED_BY_DEADLINE) {
        fail_with_errno(&visit->record, ETIMEDOUT, handshake_stage(&visit->trace, visit->ssl));
        visit_conclude(visit);
    }
    /* A handshake that our own shutdown cuts short says nothing about its arm. */
    if (visit->phase != SHAKING_HANDS && visit->transport->send)
        write_record(visit);
    visit->transport->close(visit);
}
