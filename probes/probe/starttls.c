#include "probe/starttls.h"

#include "wire/failure.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* A reply's line has at most 512 bytes (RFC 5321, section 4.5.3.1.5). The rest is passed over. */
#define LINE_BYTES 512
#define MOST_REPLY_BYTES 65536
#define FAILED (-1)

static bool send_bytes(struct connection *connection, const void *bytes, size_t count)
{
    /* These few bytes always fit in a new socket's buffer. */
    return send(connection->socket, bytes, count, MSG_NOSIGNAL) == (ssize_t)count ||
           fail_with_errno(&connection->record, errno, "asking for TLS");
}

/* One byte at a time, so that whatever follows the last reply is left for TLS to refuse. */
static bool read_byte(struct connection *connection, char *byte, const char *during)
{
    ssize_t count;
    while ((count = recv(connection->socket, byte, 1, 0)) < 0) {
        if (errno != EAGAIN)
            return fail_with_errno(&connection->record, errno, during);
        if (!connection_wait(connection, POLLIN))
            return fail_with_errno(&connection->record, ETIMEDOUT, during);
    }
    return count || record_fail(&connection->record, OUTCOME_CLOSED,
                                "the peer closed the connection while %s", during);
}

struct smtp_reply {
    int status; /* or FAILED, with the record */
    bool lists_starttls;
};

/* RFC 5321, section 4.2: each line has the status, and all but the last have a dash after it. */
static struct smtp_reply read_smtp_reply(struct connection *connection, const char *during)
{
    struct smtp_reply reply = {.status = FAILED};
    char line[LINE_BYTES] = "", byte;
    size_t length = 0;
    for (int total = 0; total < MOST_REPLY_BYTES; total++) {
        if (!read_byte(connection, &byte, during))
            return reply;
        if (length < 3 && (byte < '0' || byte > '9'))
            break;
        if (byte != '\r' && byte != '\n' && length + 1 < sizeof line)
            line[length++] = byte;
        if (byte != '\n')
            continue;
        reply.lists_starttls |= strncasecmp(line + 4, "STARTTLS", strlen("STARTTLS")) == 0;
        if (line[3] != '-') {
            line[3] = '\0';
            reply.status = (int)strtol(line, NULL, 10);
            return reply;
        }
        memset(line, 0, length);
        length = 0;
    }
    record_fail(&connection->record, OUTCOME_PROTOCOL,
                "the server does not speak SMTP; check the port, or leave out smtp://");
    return reply;
}

static bool expect(struct connection *connection, struct smtp_reply reply, int status,
                   const char *what)
{
    if (reply.status == status)
        return true;
    /* 4xx means "not now" (RFC 5321, section 4.2.1), and says nothing about TLS. */
    return record_fail(&connection->record,
                       reply.status / 100 == 4 ? OUTCOME_CLOSED : OUTCOME_PROTOCOL,
                       "the SMTP server answered %s with status %d", what, reply.status);
}

/* A client without a name gives its address (RFC 5321, section 4.1.3). */
static bool send_ehlo(struct connection *connection)
{
    union address local = {0};
    socklen_t bytes = sizeof local;
    char address[INET6_ADDRSTRLEN], line[sizeof address + sizeof "EHLO [IPv6:]\r\n"];
    getsockname(connection->socket, &local.any, &bytes);
    address_text(&local, address);
    snprintf(line, sizeof line, "EHLO [%s%s]\r\n", address_ip_version(&local) == 6 ? "IPv6:" : "",
             address);
    return send_bytes(connection, line, strlen(line));
}

/* RFC 3207. */
static bool ask_smtp(struct connection *connection)
{
    static const char command[] = "STARTTLS\r\n";
    struct smtp_reply reply = read_smtp_reply(connection, "waiting for the SMTP greeting");
    if (!expect(connection, reply, 220, "the connection") || !send_ehlo(connection))
        return false;
    reply = read_smtp_reply(connection, "waiting for the answer to EHLO");
    if (!expect(connection, reply, 250, "EHLO"))
        return false;
    if (!reply.lists_starttls) {
        send(connection->socket, SMTP_QUIT, strlen(SMTP_QUIT), MSG_NOSIGNAL);
        return record_fail(&connection->record, OUTCOME_PROTOCOL,
                           "the SMTP server does not offer STARTTLS; give it a certificate");
    }
    if (!send_bytes(connection, command, strlen(command)))
        return false;
    reply = read_smtp_reply(connection, "waiting for the answer to STARTTLS");
    return expect(connection, reply, 220, "STARTTLS");
}

/* The SSLRequest of PostgreSQL's protocol: its length, 8, and the code 80877103. */
static bool ask_postgres(struct connection *connection)
{
    static const uint8_t request[] = {0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f};
    char answer;
    if (!send_bytes(connection, request, sizeof request) ||
        !read_byte(connection, &answer, "waiting for the answer to SSLRequest"))
        return false;
    if (answer == 'N')
        return record_fail(&connection->record, OUTCOME_PROTOCOL,
                           "the PostgreSQL server does not offer TLS; set ssl = on");
    return answer == 'S' ||
           record_fail(&connection->record, OUTCOME_PROTOCOL,
                       "the server does not speak PostgreSQL; check the port, or leave out "
                       "postgres://");
}

bool starttls_ask(struct connection *connection)
{
    return connection->route->target->starttls == STARTTLS_SMTP ? ask_smtp(connection)
                                                                : ask_postgres(connection);
}
