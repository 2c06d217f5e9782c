#include "server/geoip.h"

#include "program/library.h"
#include "record/record.h"

#ifndef HAVE_MAXMINDDB

bool geoip_open(const struct text_list *paths)
{
    if (paths->count)
        library_not_built("--geoip", "libmaxminddb-dev");
    return !paths->count;
}

struct place geoip_find(const union address *address)
{
    (void)address;
    return (struct place){.asn = ABSENT};
}

#else

#include <maxminddb.h>
#include <string.h>

#define FUNCTIONS(X) X(MMDB_open) X(MMDB_lookup_sockaddr) X(MMDB_get_value) X(MMDB_strerror)

static struct {
    FUNCTIONS(LIBRARY_MEMBER)
} api;

static MMDB_s *databases;
static size_t database_count;

bool geoip_open(const struct text_list *paths)
{
    if (!paths->count)
        return true;
    void *library = library_open("libmaxminddb.so.0", "--geoip", "libmaxminddb0");
    FUNCTIONS(LIBRARY_LOAD)
    if (!library)
        return false;
    databases = allocate(paths->count * sizeof *databases);
    for (; database_count < paths->count; database_count++) {
        const char *path = paths->items[database_count];
        int status = api.MMDB_open(path, MMDB_MODE_MMAP, &databases[database_count]);
        if (status != MMDB_SUCCESS)
            die_usage("cannot use --geoip %s: %s; it must be an .mmdb file", path,
                      api.MMDB_strerror(status));
    }
    return true;
}

static void read_entry(MMDB_entry_s *entry, struct place *place)
{
    MMDB_entry_data_s value;
    if (!place->country[0] &&
        api.MMDB_get_value(entry, &value, "country", "iso_code", NULL) == MMDB_SUCCESS &&
        value.has_data && value.type == MMDB_DATA_TYPE_UTF8_STRING && value.data_size == 2)
        memcpy(place->country, value.utf8_string, 2);
    if (place->asn == ABSENT &&
        api.MMDB_get_value(entry, &value, "autonomous_system_number", NULL) == MMDB_SUCCESS &&
        value.has_data &&
        (value.type == MMDB_DATA_TYPE_UINT32 || value.type == MMDB_DATA_TYPE_UINT16))
        place->asn = value.type == MMDB_DATA_TYPE_UINT32 ? value.uint32 : value.uint16;
}

struct place geoip_find(const union address *address)
{
    struct place place = {.asn = ABSENT};
    for (size_t i = 0; i < database_count; i++) {
        int status;
        MMDB_lookup_result_s result =
            api.MMDB_lookup_sockaddr(&databases[i], &address->any, &status);
        if (status == MMDB_SUCCESS && result.found_entry)
            read_entry(&result.entry, &place);
    }
    return place;
}

#endif
