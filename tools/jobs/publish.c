#include "tools/jobs/publish.h"

#include "base/key.h"
#include "base/limits.h"
#include "tools/jobs/digest.h"
#include "tools/jobs/tree.h"

#include <fcntl.h>
#include <stdio.h>

enum { MOVES_VERSION = 1 };

typedef struct {
    const char *key;
    const Success *from;
    mode_t mode;
} Output;

typedef struct {
    const Job *job;
    char *target; /* its absolute path */
    bool only_new;
    GStringChunk *text;
    GArray *outputs;  /* by key and task */
    GHashTable *keys; /* all that are taken */
    /* A move is a key in the staging column, one in the target, and a mode if it makes a directory instead.
     * Replacing comes last, since it cannot be undone. */
    GByteArray *additions, *replacements;
    json_int_t files;
    json_t *conflicts;
    const Success *walking;
} Publication;

static Publication publication_new(const Job *job, bool only_new)
{
    return (Publication){.job = job,
                         .target = key_join(job->client->mount, job->spec.target),
                         .only_new = only_new,
                         .text = g_string_chunk_new(MIB),
                         .outputs = g_array_new(false, false, sizeof(Output)),
                         .keys = g_hash_table_new(g_str_hash, g_str_equal),
                         .additions = g_byte_array_new(),
                         .replacements = g_byte_array_new(),
                         .conflicts = json_array()};
}

static void publication_clear(Publication *publication)
{
    g_free(publication->target);
    g_string_chunk_free(publication->text);
    g_array_unref(publication->outputs);
    g_hash_table_unref(publication->keys);
    g_byte_array_unref(publication->additions);
    g_byte_array_unref(publication->replacements);
    json_decref(publication->conflicts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Publication, publication_clear)

static bool note_output(const char *key, const struct stat *status, void *data, G_GNUC_UNUSED GError **error)
{
    Publication *publication = data;
    Output output = {g_string_chunk_insert(publication->text, key), publication->walking, status->st_mode};
    g_array_append_val(publication->outputs, output);
    g_hash_table_add(publication->keys, (char *)output.key);
    return true;
}

/* A directory comes first, since it must keep its key. */
static int compare_outputs(const void *a, const void *b)
{
    const Output *x = a, *y = b;
    int order = key_compare(x->key, y->key);
    order = order ? order : S_ISDIR(y->mode) - S_ISDIR(x->mode);
    return order ? order : (int)x->from->task - (int)y->from->task;
}

/* Equal for outputs that are the same. */
static char *identity_of(const Publication *publication, const Output *output, GError **error)
{
    if (S_ISDIR(output->mode))
        return g_strdup("directory");
    g_autofree char *staged = key_join(output->from->output, output->key);
    g_autofree char *path = job_staging_path(publication->job, staged);
    if (S_ISLNK(output->mode)) {
        g_autofree char *text = g_file_read_link(path, error);
        return text ? g_strconcat("link to ", text, NULL) : NULL;
    }
    g_auto(Fd) file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        return digest_of(source_of_file(&(NamedFile){file, path}), error);
    error_set_errno(error, "cannot read %s", path);
    return NULL;
}

/* The mark goes before the endings, so that programs still know the file's type. What is before it is cut if
 * the name would be too long. */
static char *marked_key(const char *key, const char *mark)
{
    const char *name = key_name(key), *endings = name + 1 + strcspn(name + 1, ".");
    size_t room = NAME_BYTES_MAX - strlen(mark);
    if (strlen(endings) >= room)
        endings += strlen(endings);
    const char *cut = name + MIN((size_t)(endings - name), room - strlen(endings));
    while (cut > name + 1 && (*cut & 0xc0) == 0x80) /* inside a character */
        cut--;
    return g_strdup_printf("%.*s%s%s", (int)(cut - key), key, mark, endings);
}

static const char *other_key(Publication *publication, const Output *output)
{
    g_autofree char *key = NULL;
    for (unsigned turn = 1; !key || g_hash_table_contains(publication->keys, key); turn++) {
        g_autofree char *mark = turn == 1 ? g_strdup_printf(".task-%u", output->from->task)
                                          : g_strdup_printf(".task-%u-%u", output->from->task, turn);
        g_free(key);
        key = marked_key(output->key, mark);
    }
    char *kept = g_string_chunk_insert(publication->text, key);
    g_hash_table_add(publication->keys, kept);
    return kept;
}

/* `present` is what the target has at `path`, or NULL. */
static bool check_may_write(const char *path, const struct stat *present, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat directory;
    if (access(parent, W_OK | X_OK) != 0 || stat(parent, &directory) != 0)
        return errno == ENOENT || error_set_errno(error, "cannot create %s", path);
    uid_t user = geteuid();
    return !present || !(directory.st_mode & S_ISVTX) || !user || user == present->st_uid ||
           user == directory.st_uid ||
           error_set(error, EPERM, "cannot replace %s: it is another user's, in a sticky directory", path);
}

/* A directory is made as mkdir would in its place, but stays closed to those to whom the task closed it. */
static mode_t directory_mode(mode_t given)
{
    return S_IRWXU | (given & S_IRWXG ? S_IRWXG : 0) | (given & S_IRWXO ? S_IRWXO : 0);
}

static bool plan_move(Publication *publication, const Output *output, const char *key, GError **error)
{
    g_autofree char *path = key_join(publication->target, key);
    struct stat present;
    bool is_directory = S_ISDIR(output->mode), exists = lstat(path, &present) == 0;
    if (!exists && errno != ENOENT)
        return error_set_errno(error, "cannot create %s", path);
    if (exists && is_directory != S_ISDIR(present.st_mode))
        return error_set(error, EEXIST, "the tasks made %s a %s, but the target has %s there; move that away",
                         path, is_directory ? "directory" : "file", is_directory ? "a file" : "a directory");
    if (exists && (is_directory || publication->only_new))
        return true;
    if (!check_may_write(path, exists ? &present : NULL, error))
        return false;
    g_autofree char *staged = key_join(output->from->output, output->key);
    GByteArray *moves = exists ? publication->replacements : publication->additions;
    put_string(moves, staged);
    put_string(moves, key);
    put_varint(moves, is_directory ? directory_mode(output->mode) : 0);
    publication->files += !is_directory;
    return true;
}

/* `same` are all the outputs of one key. */
static bool plan_key(Publication *publication, const Output *same, size_t count, GError **error)
{
    g_autoptr(GHashTable) identities = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t i = 0; count > 1 && i < count; i++) {
        char *identity = identity_of(publication, &same[i], error);
        if (!identity)
            return false;
        if (g_hash_table_add(identities, identity) && i)
            g_ptr_array_add(others, (Output *)&same[i]);
    }
    if (others->len && publication->only_new && !S_ISDIR(same->mode))
        return true;
    if (!plan_move(publication, same, same->key, error))
        return false;
    if (!others->len || publication->only_new)
        return true;
    json_t *kept = json_pack("[o]", json_text(same->key));
    json_array_append_new(publication->conflicts,
                          json_pack("{s:o,s:o}", "key", json_text(same->key), "kept", kept));
    for (size_t i = 0; i < others->len; i++) {
        const char *key = other_key(publication, others->pdata[i]);
        json_array_append_new(kept, json_text(key));
        if (!plan_move(publication, others->pdata[i], key, error))
            return false;
    }
    return true;
}

static bool plan_moves(Publication *publication, const GPtrArray *outputs, GError **error)
{
    for (size_t i = 0; i < outputs->len; i++) {
        publication->walking = outputs->pdata[i];
        if (!success_walk(publication->job, publication->walking, note_output, publication, error))
            return false;
    }
    g_array_sort(publication->outputs, compare_outputs);
    const Output *all = (const Output *)publication->outputs->data;
    for (size_t first = 0, end = 0; first < publication->outputs->len; first = end) {
        while (end < publication->outputs->len && g_str_equal(all[end].key, all[first].key))
            end++;
        if (!plan_key(publication, all + first, end - first, error))
            return false;
    }
    return true;
}

static bool make_move(const Publication *publication, const char *staged, const char *key, mode_t mode,
                      GError **error)
{
    g_autofree char *from = job_staging_path(publication->job, staged),
                    *to = key_join(publication->target, key);
    bool moved = mode                    ? mkdir(to, mode) == 0 || errno == EEXIST
                 : publication->only_new ? link(from, to) == 0 || errno == EEXIST
                                         : rename(from, to) == 0;
    if (moved)
        return true;
    int code = errno;
    struct stat status;
    bool was_moved = code == ENOENT && !mode && lstat(from, &status) != 0 && lstat(to, &status) == 0;
    return was_moved || error_set(error, code, "cannot create %s: %s", to, g_strerror(code));
}

static bool make_moves(const Publication *publication, Reader *moves, GError **error)
{
    /* It may have been removed while it was empty. */
    if (g_mkdir_with_parents(publication->target, ACCESSPERMS) != 0)
        return error_set_errno(error, "cannot create %s", publication->target);
    while (moves->rest.size) {
        g_autofree char *staged = take_string(moves);
        g_autofree char *key = take_string(moves);
        mode_t mode = take_at_most(moves, ACCESSPERMS);
        if (moves->failed)
            return reader_finish(moves, "list of moves", error);
        if (!make_move(publication, staged, key, mode, error))
            return false;
    }
    return job_sync(publication->job, error);
}

static json_t *summary_of(const Publication *publication)
{
    return json_pack("{s:I,s:O}", "files", publication->files, "conflicts", publication->conflicts);
}

static bool write_down(Publication *publication, const char *summary_path, const char *moves_path,
                       GError **error)
{
    g_autoptr(json_t) summary = summary_of(publication);
    g_autoptr(GByteArray) moves = g_byte_array_new();
    put_u8(moves, MOVES_VERSION);
    put_raw(moves, slice_of_array(publication->additions));
    put_raw(moves, slice_of_array(publication->replacements));
    return job_put_json(summary_path, summary, 0, error) &&
           job_put(moves_path, slice_of_array(moves), PUT_DURABLY, error) &&
           job_sync(publication->job, error);
}

bool publish_has_begun(const Job *job)
{
    g_autofree char *path = job_path(job, "moves");
    return access(path, F_OK) == 0 || errno != ENOENT;
}

json_t *publish_all(const Job *job, const GPtrArray *outputs, GError **error)
{
    g_auto(Publication) publication = publication_new(job, false);
    g_autofree char *summary_path = job_path(job, "published"), *moves_path = job_path(job, "moves");
    if (!publish_has_begun(job) && !(plan_moves(&publication, outputs, error) &&
                                     write_down(&publication, summary_path, moves_path, error)))
        return NULL;
    g_autofree char *bytes = NULL;
    size_t size;
    if (!g_file_get_contents(moves_path, &bytes, &size, error))
        return NULL;
    Reader moves = reader_of(slice_of(bytes, size));
    g_autoptr(json_t) summary = NULL;
    if (!job_get_json(summary_path, &summary, error) ||
        (!summary && !error_set(error, ENOENT, "%s is missing", summary_path)) ||
        !take_version(&moves, MOVES_VERSION, "list of moves", error) ||
        !make_moves(&publication, &moves, error))
        return NULL;
    /* The target has changed, so the job is done even if a stray attempt still writes to the column. */
    g_autoptr(GError) cause = NULL;
    if (!job_drop_staging(job, &cause))
        g_warning("%s; `regionfs job remove` frees what is left", cause->message);
    return g_steal_pointer(&summary);
}

json_t *publish_new(const Job *job, const GPtrArray *outputs, GError **error)
{
    g_auto(Publication) publication = publication_new(job, true);
    if (!plan_moves(&publication, outputs, error))
        return NULL;
    Reader moves = reader_of(slice_of_array(publication.additions));
    return make_moves(&publication, &moves, error) ? summary_of(&publication) : NULL;
}
