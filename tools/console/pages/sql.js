// One SELECT at a time.

import {request, send} from './api.js';
import {button, card, el, empty, form, heading, outcomeArea, pagedTable, submit} from './dom.js';

// Kept here and not in the URL, since following a link must not run a query.
let lastQuery = '';

async function run({sql}) {
  const first = await send('POST', '/sql', {sql});
  if (!first.items.length) return empty('The query gave no rows.');
  const columns = first.columns.map((name, i) => [
    name,
    (row) => (row[i] === null ? el('span.note', null, 'NULL') : row[i]),
    first.items.every((row) => typeof row[i] !== 'string') ? 'number' : 'cell',
  ]);
  return card(null, pagedTable(columns, first, (next) => send('POST', next, {sql}), 'grid'));
}

async function download(sql) {
  const href = URL.createObjectURL(await (await request('POST', '/sql?format=csv', {sql})).blob());
  el('a', {href, download: 'result.csv'}).click();
  URL.revokeObjectURL(href);
}

export function sqlPage() {
  const outcome = outcomeArea();
  const downloadOutcome = outcomeArea();
  const editor = el('textarea', {
    name: 'sql', rows: 5, required: true, spellcheck: 'false', 'aria-label': 'Query', 'data-focus': true,
    placeholder: 'SELECT key, meta:age FROM study WHERE meta:age > 30',
    oninput: () => { lastQuery = editor.value; },
    onkeydown: (event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && editor.form.requestSubmit(),
  }, lastQuery);
  return [
    heading('SQL'),
    card(null, form('stack', outcome, run, editor,
      el('p.buttons', null, submit('Run'), button('Download as CSV', downloadOutcome, () => download(editor.value)),
        el('span.note', null, 'Ctrl+Enter runs the query.')))),
    downloadOutcome,
    outcome,
  ];
}
