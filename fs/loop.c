#include "fs/loop.h"

#include "base/io.h"
#include "base/lock.h"
#include "base/spin.h"
#include "fs/meter.h"

#include <errno.h>
#include <glib-unix.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* A request holds up later ones for at most two ticks. */
enum { TICK_MICROSECONDS = 500 };

/* A thread is the listener, or the deputy who watches that there is one, or parked, or answering. */
typedef struct {
    struct fuse_session *session;
    int device, ended; /* `ended` becomes readable */
    unsigned threads_max;
    Spin spin; /* the listener's */

    Mutex lock;
    Condition deputy_needed, listener_left;
    GPtrArray *threads;
    unsigned parked;
    uint64_t requests;
    bool has_listener, has_deputy, is_ending;
    bool is_quiet;  /* the listener sleeps, so the deputy may too */
    bool is_urgent; /* the deputy is to take over at once */
    int result;
} Loop;

static _Thread_local Loop *own_loop;

static void end(Loop *loop, int result)
{
    WITH_MUTEX(&loop->lock);
    if (loop->is_ending)
        return;
    loop->is_ending = true;
    loop->result = result;
    eventfd_write(loop->ended, 1); /* fails only on overflow */
    pthread_cond_broadcast(&loop->deputy_needed);
    pthread_cond_broadcast(&loop->listener_left);
}

static void wait_as_deputy(Loop *loop)
{
    loop->has_deputy = true;
    for (bool is_stuck = false; !loop->is_ending && (loop->has_listener || !(loop->is_urgent || is_stuck));) {
        uint64_t seen = loop->requests;
        if (loop->is_quiet)
            pthread_cond_wait(&loop->listener_left, &loop->lock);
        else
            condition_wait_until(&loop->listener_left, &loop->lock,
                                 g_get_monotonic_time() + TICK_MICROSECONDS);
        is_stuck = loop->requests == seen;
    }
    loop->has_deputy = false;
}

/* Returns false if the loop ends instead. A new thread has been counted as parked. */
static bool become_listener(Loop *loop, bool is_new)
{
    WITH_MUTEX(&loop->lock);
    loop->parked += !is_new;
    while (loop->has_listener && loop->has_deputy && !loop->is_ending)
        pthread_cond_wait(&loop->deputy_needed, &loop->lock);
    loop->parked--;
    if (loop->has_listener)
        wait_as_deputy(loop);
    loop->has_listener = true;
    loop->is_urgent = false;
    return !loop->is_ending;
}

static void *work(void *data);

/* If no thread can start, those that there are go on alone. */
static void add_thread(Loop *loop)
{
    GThread *thread = g_thread_try_new("fuse", work, loop, NULL);
    if (thread) {
        g_ptr_array_add(loop->threads, thread);
        loop->parked++;
    }
}

static void stop_listening(Loop *loop, bool is_urgent)
{
    WITH_MUTEX(&loop->lock);
    if (loop->has_deputy && (is_urgent || loop->is_quiet))
        pthread_cond_signal(&loop->listener_left);
    else if (!loop->has_deputy && loop->parked)
        pthread_cond_signal(&loop->deputy_needed);
    else if (!loop->has_deputy && loop->threads->len < loop->threads_max && !loop->is_ending)
        add_thread(loop);
    loop->has_listener = loop->is_quiet = false;
    loop->is_urgent = is_urgent;
    loop->requests++;
}

void loop_hand_over(void)
{
    Loop *loop = own_loop;
    WITH_MUTEX(&loop->lock);
    if (!loop->has_listener && !loop->is_urgent) {
        loop->is_urgent = true;
        pthread_cond_signal(&loop->listener_left);
    }
}

static void note_quiet(Loop *loop)
{
    WITH_MUTEX(&loop->lock);
    loop->is_quiet = true;
}

/* As fuse_session_receive_buf(): 0 at the end. */
static int receive(Loop *loop, struct fuse_buf *request)
{
    int size = -EAGAIN;
    while (size == -EAGAIN || size == -EINTR) {
        if (!spin_until_readable(&loop->spin, loop->device)) {
            note_quiet(loop);
            struct pollfd either[] = {{loop->device, POLLIN, 0}, {loop->ended, POLLIN, 0}};
            if (poll(either, G_N_ELEMENTS(either), -1) > 0 && either[1].revents)
                return 0;
        }
        size = fuse_session_receive_buf(loop->session, request);
    }
    return size;
}

static uint32_t opcode_of(const struct fuse_buf *request)
{
    return request->flags & FUSE_BUF_IS_FD ? FUSE_WRITE
                                           : ((const struct fuse_in_header *)request->mem)->opcode;
}

/* No program waits for these, so its next call often comes before they are answered. */
static bool is_afterthought(uint32_t opcode)
{
    return opcode == FUSE_RELEASE || opcode == FUSE_RELEASEDIR || opcode == FUSE_FORGET ||
           opcode == FUSE_BATCH_FORGET;
}

static bool has_queue(const Loop *loop)
{
    return poll(&(struct pollfd){.fd = loop->device, .events = POLLIN}, 1, 0) > 0;
}

static void *work(void *data)
{
    Loop *loop = own_loop = data;
    struct fuse_buf request = {0};
    for (bool is_new = true; become_listener(loop, is_new); is_new = false) {
        int size = receive(loop, &request);
        if (size <= 0) {
            end(loop, size);
            break;
        }
        uint32_t opcode = opcode_of(&request);
        gint64 start = g_get_monotonic_time();
        stop_listening(loop, !is_afterthought(opcode) && has_queue(loop));
        fuse_session_process_buf(loop->session, &request);
        meter_operation(opcode, start);
    }
    free(request.mem);
    return NULL;
}

int loop_run(struct fuse_session *session, unsigned threads_max, const sigset_t *waiting)
{
    g_auto(Fd) ended = eventfd(0, EFD_CLOEXEC);
    if (ended < 0 || !g_unix_set_fd_nonblocking(fuse_session_fd(session), true, NULL))
        return -errno;
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    Loop loop = {session, fuse_session_fd(session), ended, threads_max, .threads = threads, .parked = 1};
    {
        WITH_MUTEX(&loop.lock);
        g_ptr_array_add(threads, g_thread_new("fuse", work, &loop));
    }
    /* A signal's handler ends the session. */
    while (ppoll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, NULL, waiting) < 0 &&
           !fuse_session_exited(session))
        continue;
    end(&loop, 0);
    for (unsigned i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    return loop.result;
}
