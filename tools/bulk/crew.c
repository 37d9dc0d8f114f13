#include "tools/bulk/crew.h"

#include "base/lock.h"
#include "base/size.h"
#include "tools/command.h"

#include <inttypes.h>

struct Crew {
    CopyTask run;
    void *data;
    uint64_t total;
    GThreadPool *pool;
    uint64_t backlog_max;

    Mutex lock;
    Condition finished_one;
    uint64_t added, finished;
    CopyCounts counts;
    bool has_given_up;
};

bool crew_check_threads(int threads, GError **error)
{
    return (threads >= 1 && threads <= CREW_THREADS_MAX) ||
           error_set(error, EINVAL, "--jobs takes a number from 1 to %d", CREW_THREADS_MAX);
}

static bool is_fatal(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EROFS || code == ENOTCONN || code == ECONNABORTED;
}

static void work(void *task, void *data)
{
    Crew *crew = data;
    CopyCounts counts = {0};
    g_autoptr(GError) error = NULL;
    crew->run(task, crew->data, &counts, &error);
    WITH_MUTEX(&crew->lock);
    if (error && !crew->has_given_up)
        command_fail(error);
    crew->has_given_up |= is_fatal(error_code(error));
    crew->counts.copied += counts.copied;
    crew->counts.unchanged += counts.unchanged;
    crew->counts.skipped += counts.skipped;
    crew->counts.failed += error != NULL;
    crew->counts.duplicates += counts.duplicates;
    crew->counts.bytes += counts.bytes;
    g_autofree char *bytes = size_text(crew->counts.bytes);
    g_autofree char *total = crew->total ? g_strdup_printf(" of %" PRIu64, crew->total) : g_strdup("");
    command_progress("%" PRIu64 "%s files, %s", ++crew->finished, total, bytes);
    pthread_cond_signal(&crew->finished_one);
}

Crew *crew_start(int threads, uint64_t total, CopyTask run, void *data)
{
    Crew *crew = g_new(Crew, 1);
    *crew = (Crew){.run = run, .data = data, .total = total, .backlog_max = 4 * (uint64_t)threads};
    crew->pool = g_thread_pool_new(work, crew, threads, false, NULL);
    return crew;
}

bool crew_add(Crew *crew, void *task)
{
    WITH_MUTEX(&crew->lock);
    crew->added++;
    g_thread_pool_push(crew->pool, task, NULL); /* if no thread can start, it waits for one that has */
    while (crew->added - crew->finished >= crew->backlog_max)
        pthread_cond_wait(&crew->finished_one, &crew->lock);
    return !crew->has_given_up;
}

CopyCounts crew_finish(Crew *crew)
{
    g_thread_pool_free(crew->pool, false, true);
    command_progress_end();
    CopyCounts counts = crew->counts;
    g_free(crew);
    return counts;
}
