#include "tools/console/query_process.h"

#include "base/io.h"
#include "tools/command.h"
#include "tools/console/query_result.h"

#include <spawn.h>
#include <sqlite3.h>
#include <sys/wait.h>

static bool start(const char *mount, int socket, pid_t *process, GError **error)
{
    char *arguments[] = {"regionfs", "console", (char *)mount, ("--" QUERY_PROCESS_OPTION), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!failure) /* this path still leads to the running program after an upgrade */
        failure = posix_spawn(process, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return !failure || error_set(error, EIO, "cannot start the query: %s", g_strerror(failure));
}

static bool await_end(pid_t process, GError **error)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) < 0)
        return error_set_errno(error, "cannot wait for the query");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return error_set(error, ETIMEDOUT,
                         "a query may take at most %d s here; regionfs sql has no such limit", QUERY_SECONDS);
    return status == 0 || error_set(error, EIO, "the query's process failed, with wait status %d", status);
}

/* A process that does not answer tells why by how it ends. */
static json_t *converse(int socket, const SqlQuestion *question, GBytes **body)
{
    g_autoptr(json_t) message =
        json_pack("{s:s, s:O, s:b, s:I, s:I, s:s}", "sql", question->sql, "as", question->as, "csv",
                  question->is_csv, "offset", (json_int_t)question->page.offset, "limit",
                  (json_int_t)question->page.limit, "next", question->next);
    return channel_send(socket, message, (Slice){0}, NULL) ? channel_receive(socket, body, NULL) : NULL;
}

GBytes *query_process_ask(const char *mount, const SqlQuestion *question, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_errno(error, "cannot start the query");
        return NULL;
    }
    pid_t process = 0;
    bool is_started = start(mount, ends[1], &process, error);
    close(ends[1]);
    g_autoptr(GBytes) body = NULL;
    g_autoptr(json_t) outcome = is_started ? converse(ends[0], question, &body) : NULL;
    close(ends[0]);
    if (!is_started || !await_end(process, error))
        return NULL;
    int code = EIO;
    const char *cause = "the query's process gave no answer";
    if (json_unpack(outcome, "{s:i, s:s}", "code", &code, "cause", &cause) == 0 && !code)
        return g_steal_pointer(&body);
    error_set(error, code, "%s", cause);
    return NULL;
}

static GString *answer(const char *mount, json_t *message, GError **error)
{
    SqlQuestion question;
    json_int_t offset, limit;
    if (json_unpack(message, "{s:s, s:o, s:b, s:I, s:I, s:s}", "sql", &question.sql, "as", &question.as,
                    "csv", &question.is_csv, "offset", &offset, "limit", &limit, "next",
                    &question.next) != 0) {
        error_set(error, EIO, "the query's process was asked no query");
        return NULL;
    }
    question.page = (Page){offset, limit};
    g_autoptr(Client) client = client_connect_mount(mount, NULL);
    if (!client) {
        error_set(error, ENOTCONN, "the store is not mounted");
        return NULL;
    }
    client->as = question.as;
    return query_result(client, &question, error);
}

int query_process_main(const char *mount)
{
    alarm(QUERY_SECONDS);
    sqlite3_hard_heap_limit64(QUERY_MEMORY_BYTES_MAX);
    g_autoptr(GError) error = NULL, cause = NULL;
    g_autoptr(json_t) message = channel_receive(STDIN_FILENO, NULL, &error);
    if (!message)
        return command_fail(error);
    g_autoptr(GString) body = answer(mount, message, &cause);
    g_autoptr(json_t) outcome =
        json_pack("{s:i, s:o}", "code", error_code(cause), "cause", json_text(cause ? cause->message : ""));
    return channel_send(STDIN_FILENO, outcome, body ? slice_of(body->str, body->len) : (Slice){0}, &error)
               ? EXIT_DONE
               : command_fail(error);
}
