// Users and the audit log.

import {get, send, session} from './api.js';
import {badge, button, card, el, empty, field, form, go, heading, outcomeArea, pagedTable, submit, time} from './dom.js';

export async function usersPage() {
  const outcome = outcomeArea();
  const change = (method, path, body) => send(method, `/users${path}`, body).then(() => go('/users'));
  const remover = (text, question, path) => button(text, outcome, () => confirm(question) && change('DELETE', path));
  const add = ({name, role, unix_user, password}) =>
    change('POST', '', {name, role, unix_user, password: password || undefined});
  return [
    heading('Users'),
    card(null, pagedTable([
      ['Name', (user) => user.name, 'tight'],
      ['Role', (user) => badge(user.role)],
      ['Unix user', (user) => el('code', null, user.unix_user), 'tight'],
      ['Password', (user) => (user.has_password ? 'yes' : 'no')],
      ['Tokens', (user) => user.tokens.map((token) => el('div.token', null, token.label || token.id,
        remover('Revoke', `Revoke this token of ${user.name}?`, `/${user.name}/tokens/${token.id}`)))],
      ['', (user) => user.name !== session.user.name && remover('Remove', `Remove ${user.name}?`, `/${user.name}`), 'number'],
    ], await get('/users'), get)),
    card('Add a user', form('row', outcome, add,
      field('Name', 'name', {required: true, autocomplete: 'off'}),
      el('label.field', null, el('span', null, 'Role'),
        el('select', {name: 'role'}, ['reader', 'steward', 'admin'].map((role) => el('option', null, role)))),
      field('Unix user', 'unix_user', {required: true, value: 'nobody'}),
      field('Password', 'password', {type: 'password', minlength: 10, autocomplete: 'new-password'}),
      submit('Add'))),
    outcome,
  ];
}

export async function auditPage() {
  const first = await get('/audit');
  return [heading('Audit log'), first.items.length ? card(null, pagedTable([
    ['Time', (event) => time(event.time), 'tight'],
    ['User', (event) => event.user, 'tight'],
    ['From', (event) => event.from, 'tight'],
    ['Action', (event) => String(event.action).replace(/_/g, ' '), 'tight'],
    ['Outcome', (event) => (event.status < 400 ? badge('done', 'good') : badge(`failed: ${event.status}`, 'bad'))],
    ['Detail', (event) => event.detail && el('code', null, event.detail), 'wide'],
  ], first, get)) : empty('Nothing has been logged yet.')];
}
