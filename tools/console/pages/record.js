// One record, and the files that are none.

import {get} from './api.js';
import {card, el, empty, facts, heading, link, meter, pagedTable} from './dom.js';

const LINK_KINDS = {
  download: 'Download', access: 'Access', page: 'Home page', doi: 'DOI',
  documentation: 'Documentation', licence: 'Licence', reference: 'Reference',
};

function outsideLink({text, url, format}) {
  return [/^https?:\/\//i.test(url) ? el('a', {href: url, rel: 'noopener noreferrer'}, text) : text,
    format && [' ', el('span.badge', null, format)]];
}

function dataCard(record) {
  const links = [
    ['In this store', record.data && link('/tables', {path: record.data}, 'Browse the files')],
    ...record.links.map((each) => [LINK_KINDS[each.kind], outsideLink(each)]),
  ];
  return card('Data', record.data || record.links.length ? facts(links) : empty('The record does not say where its data is.'));
}

function qualityCard(record) {
  return card(null,
    el('div.title', null, el('h2', null, 'Quality'), el('strong.overall', null, record.score.toFixed(2))),
    el('ul.standards', null, Object.entries(record.quality).map(([name, score]) =>
      el('li', {'data-standard': name},
        el('div.title', null, el('span', null, name, el('small', null, ` × ${record.weights[name]}`)), score.toFixed(2)),
        meter(score),
        record.advice[name] && el('p.note', null, `To raise it, ${record.advice[name]}.`)))));
}

export async function recordPage({id}) {
  const record = await get(`/records/${id}`);
  const chips = (names, valuesOf) => names.map((name) => el('span.chip', null, link('/search', valuesOf(name), name)));
  return [
    heading(record.title),
    el('div.columns.even', null,
      el('div', null,
        card(null, record.description && el('p.prose', null, record.description), facts([
          ['Publisher', record.publisher && link('/search', {publisher: record.publisher}, record.publisher)],
          ['Authors', record.authors.join('; ')],
          ['Contact', record.contact],
          ['Date', record.date && record.date.slice(0, 10)],
          ['Access', record.access],
          ['Categories', chips(record.categories, (category) => ({category}))],
          ['Keywords', chips(record.keywords, (keyword) => ({q: `"${keyword}"`}))],
          ['ID', el('code', null, record.id)],
        ])),
        dataCard(record),
        card(null, el('details', null, el('summary', null, `The whole record (${record.format.toUpperCase()})`),
          el('pre', {tabindex: 0}, JSON.stringify(record.source, null, 2))))),
      el('aside', null, qualityCard(record))),
  ];
}

export async function problemsPage() {
  const first = await get('/problems');
  return [heading('Problems'), first.total ? card(null,
    el('p.note', null, 'These files are kept, but searches leave them out until they are mended.'),
    pagedTable([
      ['File', (problem) => el('code', null, problem.path), 'wide'],
      ['Line', (problem) => problem.line, 'number'],
      ['Cause', (problem) => problem.cause, 'wide'],
    ], first, get)) : empty('Every record and weights file that you may read is valid.')];
}
