#include "tools/console/sessions.h"

#include "tools/console/gate.h"
#include "tools/console/secrets.h"

enum { HASHES_AT_ONCE = 2 };

typedef struct {
    gint64 ends;
    char *name, *password_hash;
} Session;

typedef struct {
    gint64 ends;
    unsigned count;
} Guesses;

struct Sessions {
    char *mount;
    Gate hashing;
    Mutex lock;
    GHashTable *by_digest; /* of Session */
    GHashTable *guesses;   /* by "ADDRESS" and by "ADDRESS NAME" */
};

static void session_free(void *data)
{
    Session *session = data;
    g_free(session->name);
    g_free(session->password_hash);
    g_free(session);
}

Sessions *sessions_new(const char *mount)
{
    Sessions sessions = {g_strdup(mount),
                         {HASHES_AT_ONCE, .what = "logins"},
                         .by_digest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, session_free),
                         .guesses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&sessions, sizeof sessions);
}

void sessions_free(Sessions *sessions)
{
    g_hash_table_unref(sessions->by_digest);
    g_hash_table_unref(sessions->guesses);
    g_free(sessions->mount);
    g_free(sessions);
}

/* For a Session or Guesses. */
static gboolean has_ended(G_GNUC_UNUSED void *key, void *ends, G_GNUC_UNUSED void *data)
{
    return *(gint64 *)ends < g_get_monotonic_time();
}

static Guesses *guesses_of(Sessions *sessions, const char *key)
{
    Guesses *guesses = g_hash_table_lookup(sessions->guesses, key);
    if (!guesses) {
        guesses = g_new(Guesses, 1);
        *guesses = (Guesses){g_get_monotonic_time() + GUESS_SECONDS * G_TIME_SPAN_SECOND, 0};
        g_hash_table_insert(sessions->guesses, g_strdup(key), guesses);
    }
    return guesses;
}

/* A guess counts before it is checked, or many at once would all pass. */
static bool count_guess(Sessions *sessions, const char *address, const char *pair, GError **error)
{
    WITH_MUTEX(&sessions->lock);
    g_hash_table_foreach_remove(sessions->guesses, has_ended, NULL);
    Guesses *by_address = guesses_of(sessions, address);
    if (by_address->count >= GUESSES_PER_ADDRESS || guesses_of(sessions, pair)->count >= GUESSES_PER_USER)
        return error_set(error, EUSERS, "too many wrong passwords; try again in a minute");
    by_address->count++;
    guesses_of(sessions, pair)->count++;
    return true;
}

static void forgive_guess(Sessions *sessions, const char *address, const char *pair)
{
    WITH_MUTEX(&sessions->lock);
    Guesses *by_address = guesses_of(sessions, address);
    by_address->count -= by_address->count > 0;
    g_hash_table_remove(sessions->guesses, pair);
}

Account *sessions_check_password(Sessions *sessions, const char *name, const char *password,
                                 const char *address, GError **error)
{
    g_autofree char *pair = g_strdup_printf("%s %.100s", address, name);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Account) account = account_read(sessions->mount, name, &cause);
    if (!account && error_code(cause) != ENOENT) {
        error_move(error, &cause);
        return NULL;
    }
    g_autoptr(Pass) pass =
        count_guess(sessions, address, pair, error) ? gate_enter(&sessions->hashing, error) : NULL;
    if (!pass)
        return NULL;
    if (!password_matches(password, account ? account->password_hash : NULL)) {
        error_set(error, ENOKEY, "the name or the password is wrong");
        return NULL;
    }
    forgive_guess(sessions, address, pair);
    return g_steal_pointer(&account);
}

static void make_room(Sessions *sessions, const char *name)
{
    g_hash_table_foreach_remove(sessions->by_digest, has_ended, NULL);
    unsigned count = 0;
    gint64 earliest = G_MAXINT64;
    void *oldest = NULL, *digest;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sessions->by_digest);
    for (Session *session; g_hash_table_iter_next(&each, &digest, (void **)&session);) {
        if (!g_str_equal(session->name, name))
            continue;
        count++;
        oldest = session->ends < earliest ? digest : oldest;
        earliest = MIN(earliest, session->ends);
    }
    if (count >= SESSIONS_PER_USER)
        g_hash_table_remove(sessions->by_digest, oldest);
}

char *sessions_begin(Sessions *sessions, const Account *account)
{
    char *secret = secret_new();
    Session session = {g_get_monotonic_time() + SESSION_HOURS * G_TIME_SPAN_HOUR, g_strdup(account->name),
                       g_strdup(account->password_hash)};
    WITH_MUTEX(&sessions->lock);
    make_room(sessions, account->name);
    g_hash_table_insert(sessions->by_digest, secret_digest(secret), g_memdup2(&session, sizeof session));
    return secret;
}

void sessions_end(Sessions *sessions, const char *secret)
{
    g_autofree char *digest = secret_digest(secret);
    WITH_MUTEX(&sessions->lock);
    g_hash_table_remove(sessions->by_digest, digest);
}

static bool look_up(Sessions *sessions, const char *secret, char **name, char **password_hash)
{
    g_autofree char *digest = secret_digest(secret);
    WITH_MUTEX(&sessions->lock);
    Session *session = g_hash_table_lookup(sessions->by_digest, digest);
    if (!session || has_ended(NULL, session, NULL))
        return false;
    *name = g_strdup(session->name);
    *password_hash = g_strdup(session->password_hash);
    return true;
}

Account *sessions_find(Sessions *sessions, const char *secret, GError **error)
{
    g_autofree char *name = NULL, *password_hash = NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Account) account =
        look_up(sessions, secret, &name, &password_hash) ? account_read(sessions->mount, name, &cause) : NULL;
    if (account && g_strcmp0(account->password_hash, password_hash) == 0)
        return g_steal_pointer(&account);
    if (cause && error_code(cause) != ENOENT)
        error_move(error, &cause);
    else
        error_set(error, ENOKEY, "the session has ended; log in again");
    return NULL;
}

char *session_csrf_token(const char *secret)
{
    g_autofree char *text = g_strconcat("csrf ", secret, NULL);
    return secret_digest(text);
}
