#include "tap/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

MUST_USE static bool gave_up(int result)
{
    return result == 0 || fail("cannot give up its privileges: %s", strerror(errno));
}

/* Keeps only these of the capabilities that it has. This holds for the calling thread, and for
 * those that it starts later. */
MUST_USE static bool keep_capabilities(uint32_t wanted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0};
    if (!gave_up((int)syscall(SYS_capget, &header, held)))
        return false;
    wanted &= held[0].permitted;
    struct __user_cap_data_struct kept[2] = {{.effective = wanted, .permitted = wanted}};
    return gave_up((int)syscall(SYS_capset, &header, kept));
}

static const char *spool_folder(void)
{
    for (const struct flag *flag = output_flags; flag->name; flag++)
        if (strcmp(flag->name, "spool") == 0)
            return *flag->text;
    return NULL;
}

/* An empty folder is made again by the output, and so for its new owner. */
MUST_USE static bool check_spool(const struct passwd *account)
{
    const char *folder = spool_folder();
    struct stat status;
    if (folder && stat(folder, &status) == 0 && status.st_uid != account->pw_uid &&
        rmdir(folder) != 0)
        return fail_usage(
            "the tap runs as %s, who does not own --spool %s; give it a new folder, or run: "
            "chown -R %s %s",
            account->pw_name, folder, account->pw_name, folder);
    return true;
}

/* Returns false in a user namespace that has no such user. Its root is no real root. */
static bool can_become(const struct passwd *account)
{
    setfsuid(account->pw_uid);
    return (uid_t)setfsuid(0) == account->pw_uid;
}

bool open_output_and_drop_privileges(struct output **output, const char *user)
{
    if (!gave_up(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
        return false;
    const struct passwd *account = geteuid() == 0 ? getpwnam(user) : NULL;
    if (geteuid() == 0 && !account)
        return fail_usage("there is no user \"%s\"; name one with --user", user);
    if (!account || account->pw_uid == 0 || !can_become(account))
        return keep_capabilities(0) && output_open(output, "-", DROP_RECORD);
    uid_t uid = account->pw_uid;
    if (!check_spool(account) || !gave_up(setgroups(0, NULL)) || !gave_up(setgid(account->pw_gid)))
        return false;
    /* The output may reach whatever root can, but what it creates belongs to the user. */
    setfsuid(uid);
    if (!keep_capabilities(1U << CAP_DAC_OVERRIDE | 1U << CAP_SETUID) ||
        !output_open(output, "-", DROP_RECORD))
        return false;
    /* This reaches the output's threads too, and takes the last capabilities with it. */
    return gave_up(setuid(uid));
}
