/* Kills the process just before its CRASH_AT-th change to a folder, or fails that change. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int fails(void) {
    static int steps;
    if (++steps != atoi(getenv("CRASH_AT"))) return 0;
    if (!getenv("DISK_FULL")) raise(SIGKILL);
    errno = ENOSPC;
    return 1;
}

int rename(const char *from, const char *to) { return fails() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to); }
int mkdir(const char *path, mode_t mode) { return fails() ? -1 : mkdirat(AT_FDCWD, path, mode); }

int unlink(const char *path) {
    if (!getenv("DISK_FULL") && access(path, F_OK) == 0) fails();
    return unlinkat(AT_FDCWD, path, 0);
}
