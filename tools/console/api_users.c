/* Logging in, tokens, users and the audit log. */
#include "tools/console/audit.h"
#include "tools/console/routes.h"

static bool reply_session(Request *request)
{
    g_autofree char *csrf_token = request->session ? session_csrf_token(request->session) : NULL;
    return reply_json(request, json_pack("{s:o?, s:s?}", "user",
                                         request->account ? account_describe(request->account) : NULL,
                                         "csrf_token", csrf_token));
}

/* Takes over `account`, which is NULL to log out. */
static bool switch_session(Request *request, Account *account)
{
    Console *console = request->console;
    if (request->session)
        sessions_end(console->sessions, request->session);
    g_clear_pointer(&request->session, g_free);
    g_clear_pointer(&request->account, account_free);
    if ((request->account = account))
        request->session = sessions_begin(console->sessions, account);
    reply_session(request);
    reply_header(request, MHD_HTTP_HEADER_SET_COOKIE, "%s=%s; Path=/; HttpOnly; SameSite=Strict%s%s",
                 console->cookie_name, account ? request->session : "", account ? "" : "; Max-Age=0",
                 console->has_tls || g_strcmp0(request_header(request, "X-Forwarded-Proto"), "https") == 0
                     ? "; Secure"
                     : "");
    return true;
}

bool api_session(Request *request, G_GNUC_UNUSED GError **error)
{
    return reply_session(request);
}

bool api_log_in(Request *request, GError **error)
{
    const char *typed, *password;
    if (!request_unpack(request, error, "{s:s, s:s}", "name", &typed, "password", &password))
        return false;
    g_autofree char *name = g_strstrip(g_ascii_strdown(typed, -1));
    g_autoptr(GError) cause = NULL;
    Account *account =
        sessions_check_password(request->console->sessions, name, password, request->address, &cause);
    if (account)
        return switch_session(request, account);
    if (error_code(cause) == ENOKEY) { /* what is no user's name may be a password in the wrong field */
        g_autoptr(Account) known = account_read(request->console->mount, name, NULL);
        request->audit_user = g_strdup(known ? name : "(unknown)");
    }
    return error_move(error, &cause);
}

bool api_log_out(Request *request, G_GNUC_UNUSED GError **error)
{
    request->audit_user = g_strdup(request->account->name);
    return switch_session(request, NULL);
}

bool api_change_password(Request *request, GError **error)
{
    const char *old, *new, *name = request->account->name;
    if (!request_unpack(request, error, "{s:s, s:s}", "old", &old, "new", &new))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Account) checked =
        sessions_check_password(request->console->sessions, name, old, request->address, &cause);
    if (!checked)
        return error_code(cause) == ENOKEY ? error_set(error, EACCES, "the old password is wrong")
                                           : error_move(error, &cause);
    Account *changed =
        account_put(request->console->mount, name, false, &(AccountSettings){.password = new}, error);
    return changed && switch_session(request, changed);
}

/* Else a stolen token could make others, which revoking it would not end. */
bool api_add_token(Request *request, GError **error)
{
    const char *label = "";
    if (!request->session)
        return error_set(error, EACCES, "a token cannot make tokens; log in with the password");
    if (!request_unpack(request, error, "{s?s}", "label", &label))
        return false;
    json_t *token = account_add_token(request->console->mount, request->account->name, label, error);
    request->audit_detail = g_strdup(json_string_value(json_object_get(token, "id")));
    return reply_json(request, token);
}

bool api_revoke_token(Request *request, GError **error)
{
    const char *name = request_text(request, "name");
    return account_revoke_token(request->console->mount, *name ? name : request->account->name,
                                request_text(request, "id"), error) &&
           reply_json(request, json_object());
}

bool api_users(Request *request, GError **error)
{
    Page page;
    return request_page(request, PAGE_DEFAULT, &page, error) &&
           reply_page_of(request, accounts_describe_all(request->console->mount, error), page);
}

/* Whoever sets a user's password or Unix user can see what that one sees. */
static bool check_operator(const Request *request, GError **error)
{
    return identity_is_operator(request->as, request->account->operator_uid) ||
           error_set(error, EACCES,
                     "only an admin whose Unix user is root, or mounted the store, may add and change users");
}

static bool put_user(Request *request, const char *name, bool is_new, const AccountSettings *settings,
                     GError **error)
{
    g_autofree char *changes = account_settings_text(settings);
    request->audit_detail = g_strjoin(" ", name, changes, NULL);
    g_autoptr(Account) account = check_operator(request, error)
                                     ? account_put(request->console->mount, name, is_new, settings, error)
                                     : NULL;
    return account && reply_json(request, account_describe(account));
}

bool api_add_user(Request *request, GError **error)
{
    const char *name;
    AccountSettings settings = {0};
    return request_unpack(request, error, "{s:s, s?s, s?s, s?s}", "name", &name, "role", &settings.role,
                          "unix_user", &settings.unix_user, "password", &settings.password) &&
           put_user(request, name, true, &settings, error);
}

bool api_change_user(Request *request, GError **error)
{
    AccountSettings settings = {0};
    return request_unpack(request, error, "{s?s, s?s, s?s}", "role", &settings.role, "unix_user",
                          &settings.unix_user, "password", &settings.password) &&
           put_user(request, request_text(request, "name"), false, &settings, error);
}

bool api_remove_user(Request *request, GError **error)
{
    const char *name = request_text(request, "name");
    if (g_str_equal(name, request->account->name))
        return error_set(error, EBUSY, "you cannot remove yourself");
    return account_remove(request->console->mount, name, error) && reply_json(request, json_object());
}

bool api_audit(Request *request, GError **error)
{
    Page page;
    g_autofree char *next = NULL;
    json_t *events =
        request_page(request, PAGE_DEFAULT, &page, error)
            ? audit_read(request->console->mount, request_text(request, "before"), page.limit, &next, error)
            : NULL;
    return events && reply_linked(request, json_pack("{s:o}", "items", events), "before", next);
}
