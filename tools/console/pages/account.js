// Logging in, and a user's own password and tokens.

import {get, send, session, setSession} from './api.js';
import {button, card, el, empty, facts, field, form, heading, outcomeArea, show, submit, table, time} from './dom.js';

export function loginPage() {
  const outcome = outcomeArea();
  return el('div.login', null, card(null, heading('Log in'),
    form('stack', outcome, async (values) => setSession(await send('POST', '/session', values)),
      field('Name', 'name', {required: true, autocomplete: 'username', autocapitalize: 'none', 'data-focus': true}),
      field('Password', 'password', {required: true, type: 'password', autocomplete: 'current-password'}),
      submit('Log in')),
    outcome),
  el('p.note', null, 'An admin makes accounts, with ', el('code', null, 'regionfs user add'), '.'));
}

function passwordCard() {
  const outcome = outcomeArea();
  const change = async (values) => {
    Object.assign(session, await send('PUT', '/password', values));
    fields.reset();
    return el('p.success', null, 'The password is changed, and your other sessions have ended.');
  };
  const fields = form('row', outcome, change,
    field('Old password', 'old', {required: true, type: 'password', autocomplete: 'current-password'}),
    field('New password', 'new', {required: true, type: 'password', minlength: 10, autocomplete: 'new-password'}),
    submit('Change'));
  return card('Password', fields, outcome);
}

async function tokensCard() {
  const list = el('div');
  const outcome = outcomeArea();
  const refresh = async () => {
    const {user} = await get('/session');
    show(list, user && user.tokens.length ? table([
      ['Label', (token) => token.label],
      ['ID', (token) => el('code', null, token.id)],
      ['Made', (token) => time(token.created), 'tight'],
      ['', (token) => button('Revoke', outcome, () => send('DELETE', `/tokens/${token.id}`).then(refresh)), 'number'],
    ], user.tokens) : empty('You have no tokens.'));
  };
  const make = async (values) => {
    const {token} = await send('POST', '/tokens', values);
    await refresh();
    return [el('p.success', null, 'Copy the token now. It cannot be shown again.'),
      el('pre', null, `curl -H 'Authorization: Bearer ${token}' '${location.origin}/api/v1/search?q=flood'`)];
  };
  await refresh();
  return card('API tokens',
    el('p.note', null, 'A script with your token can do what you can. ',
      el('a', {href: '/api/v1/openapi.yaml'}, 'The OpenAPI file'), ' describes every route.'),
    list, form('row', outcome, make, field('What is it for?', 'label', {maxlength: 50}), submit('Make a token')),
    outcome);
}

export async function accountPage() {
  const {user} = session;
  const outcome = outcomeArea();
  return [
    el('div.title', null, heading(user.name),
      button('Log out', outcome, async () => setSession(await send('DELETE', '/session')))),
    outcome,
    card(null, facts([['Role', user.role], ['Sees what', ['the Unix user ', el('code', null, user.unix_user), ' sees']]])),
    await tokensCard(),
    passwordCard(),
  ];
}
