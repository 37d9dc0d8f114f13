// Chooses the page that the URL's fragment names.

import {accountPage, loginPage} from './account.js';
import {auditPage, usersPage} from './admin.js';
import {get, hasRole, session, setSession} from './api.js';
import {clusterPage} from './cluster.js';
import {el, failure, heading, pageUrl, show} from './dom.js';
import {flowPage} from './flow.js';
import {jobPage, jobsPage} from './jobs.js';
import {problemsPage, recordPage} from './record.js';
import {searchPage} from './search.js';
import {sqlPage} from './sql.js';
import {tablesPage} from './tables.js';

// Each takes the URL's arguments, and resolves to the page's nodes. `under` names its section.
const PAGES = new Map(Object.entries({
  '/search': {draw: searchPage, title: 'Search'},
  '/record': {draw: recordPage, under: '/search'},
  '/tables': {draw: tablesPage, title: 'Tables'},
  '/sql': {draw: sqlPage, title: 'SQL'},
  '/jobs': {draw: jobsPage, title: 'Jobs'},
  '/job': {draw: jobPage, under: '/jobs'},
  '/flow': {draw: flowPage, under: '/jobs'},
  '/cluster': {draw: clusterPage, title: 'Cluster'},
  '/problems': {draw: problemsPage, title: 'Problems', role: 'steward'},
  '/users': {draw: usersPage, title: 'Users', role: 'admin'},
  '/audit': {draw: auditPage, title: 'Audit', role: 'admin'},
  '/account': {draw: accountPage},
}));

const main = document.querySelector('main');
let visits = 0;

function drawNavigation(current) {
  const item = (tag, path, text) => el(tag, {href: pageUrl(path), 'aria-current': path === current && 'page'}, text);
  show(document.querySelector('nav'), session.user && [
    [...PAGES].filter(([, page]) => page.title && hasRole(page.role || 'reader'))
      .map(([path, page]) => item('a', path, page.title)),
    item('a.self', '/account', session.user.name),
  ]);
}

async function drawPage(page, values) {
  if (!session.user) return loginPage();
  try {
    if (!page) throw new Error('there is no such page');
    return await page.draw(values);
  } catch (error) {
    return [heading('That did not work'), failure(error)];
  }
}

async function visit() {
  const number = ++visits;
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const name = path.length > 1 ? path : '/search';
  const page = PAGES.get(name);
  drawNavigation((page && page.under) || name);
  main.setAttribute('aria-busy', 'true');
  const nodes = await drawPage(page, Object.fromEntries(new URLSearchParams(query)));
  if (number !== visits) return;
  show(main, nodes);
  main.removeAttribute('aria-busy');
  window.scrollTo(0, 0);
  const start = main.querySelector('[data-focus]') || main;
  start.focus({preventScroll: true});
  if (start.value) start.setSelectionRange(start.value.length, start.value.length);
}

document.querySelector('#skip').addEventListener('click', () => main.focus());
window.addEventListener('hashchange', visit);
window.addEventListener('session', visit);
get('/session').then(setSession, (error) => show(main, heading('The store is away'), failure(error)));
