// Calls to /api/v1, and the session that they belong to.

export const session = {user: null, csrf_token: null};

const ROLES = ['reader', 'steward', 'admin'];

export function hasRole(role) {
  return Boolean(session.user) && ROLES.indexOf(session.user.role) >= ROLES.indexOf(role);
}

// Adds the arguments that have a value.
export function withQuery(path, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export function apiUrl(path) {
  return path.startsWith('/api/') ? path : `/api/v1${path}`;
}

// Resolves to the response, or rejects with the server's cause.
export async function request(method, path, body) {
  const response = await fetch(apiUrl(path), {
    method,
    headers: {'Content-Type': 'application/json', 'X-CSRF-Token': session.csrf_token || ''},
    body: body && JSON.stringify(body),
  }).catch(() => Promise.reject(new Error('the console does not answer')));
  if (response.ok) return response;
  if (response.status === 401 && session.user) setSession({user: null, csrf_token: null});
  const failure = await response.json().catch(() => ({cause: response.statusText}));
  throw new Error(failure.cause);
}

// A whole number past 2^53, such as a long ID, would be rounded.
function keepDigits(name, value, {source} = {}) {
  return typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value;
}

export async function send(method, path, body) {
  return JSON.parse(await (await request(method, path, body)).text(), keepDigits);
}

export function get(path, values) {
  return send('GET', withQuery(path, values));
}

export function setSession(value) {
  Object.assign(session, value);
  window.dispatchEvent(new Event('session'));
}
