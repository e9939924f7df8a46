#include "base/parallel.h"

#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/invariant.h"

void parallel_run(void *(*work)(void *item), void *items, size_t count, size_t item_size) {
    INVARIANT(count <= PARALLEL_ITEMS_MAX);
    pthread_t threads[PARALLEL_ITEMS_MAX];
    for (size_t i = 1; i < count; i++)
        INVARIANT(pthread_create(&threads[i], NULL, work, (char *)items + i * item_size) == 0);
    if (count) work(items);
    for (size_t i = 1; i < count; i++) pthread_join(threads[i], NULL);
}

void parallel_share(void *(*work)(void *item), void *item, size_t threads) {
    if (threads > 1) threads = MIN(threads, (size_t)sysconf(_SC_NPROCESSORS_ONLN));
    parallel_run(work, item, MAX(1, MIN(threads, PARALLEL_ITEMS_MAX)), 0);
}
