/* Preloaded, it moves one process's wall clock by the seconds in $CLOCK_OFFSET_FILE. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    FILE *file = clock == CLOCK_REALTIME ? fopen(getenv("CLOCK_OFFSET_FILE"), "r") : NULL;
    if (file) {
        long offset;
        if (fscanf(file, "%ld", &offset) == 1)
            time->tv_sec += offset;
        fclose(file);
    }
    return status;
}
