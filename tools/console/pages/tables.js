// Tables, directories, ranges of keys, and what a row holds.

import {apiUrl, get} from './api.js';
import {card, count, el, empty, facts, failure, field, form, go, heading, link, outcomeArea, pagedTable, size, submit,
  time} from './dom.js';

const SLICE_PIXELS = 420;

// A "ref" is a percent-encoded path, so that a name which is not UTF-8 survives.
function readable(ref) {
  try {
    return decodeURIComponent(ref);
  } catch (error) {
    return ref;
  }
}

function trail(ref) {
  const parts = ref.split('/');
  return el('nav.trail', {'aria-label': 'Path'}, link('/tables', {}, 'Tables'), parts.slice(0, -1).map((part, i) =>
    [' / ', link('/tables', {path: parts.slice(0, i + 1).join('/')}, readable(part))]));
}

async function overview() {
  const first = await get('/tables');
  return [heading('Tables'), first.total ? card(null, pagedTable([
    ['Table', (each) => link('/tables', {path: each.ref}, each.name), 'tight'],
    ['Columns', (each) => each.columns.map((column) => column.name).filter((name) => name[0] !== '.').join(', '), 'wide'],
    ['Rows', (each) => count(each.rows), 'number'],
    ['Size', (each) => size(each.bytes), 'number'],
    ['Regions', (each) => count(each.regions), 'number'],
  ], first, get)) : empty('There is no table that you may list. ', el('code', null, 'mkdir'), ' on the mount makes one.')];
}

function rows(first, title, nameOf) {
  return pagedTable([
    [title, (row) => link('/tables', {path: row.ref}, nameOf(row), row.type === 'directory' && '/'), 'wide'],
    ['Size', (row) => (row.type === 'file' ? size(row.bytes) : row.type !== 'directory' && row.type), 'number'],
    ['Modified', (row) => time(row.modified), 'number wide-only'],
  ], first, get, 'grid');
}

function rangeForm(column, {start, stop}) {
  return card(null, form('row', outcomeArea(), (bounds) => go('/tables', {path: column, range: 'yes', ...bounds}),
    field('From key', 'start', {value: start, placeholder: 'the first'}),
    field('Up to, not including', 'stop', {value: stop, placeholder: 'the end'}),
    submit('List the range')));
}

async function range(values) {
  const found = await get(`/rows/${values.path}`, {start: values.start, stop: values.stop}).then(
    (first) => (first.items.length
      ? card(null, rows(first, 'Key', (row) => row.path.split('/').slice(2).join('/')))
      : empty('No row lies in this range.')),
    failure);
  return [rangeForm(values.path, values), found];
}

async function directory(ref) {
  const first = await get(`/directories/${ref}`);
  const depth = ref.split('/').length;
  return [
    depth === 2 && rangeForm(ref, {}),
    first.items.length ? card(null, rows(first, depth === 1 ? 'Column' : 'Name', (row) => row.name))
      : empty('There is nothing in here.'),
  ];
}

function slice(row) {
  const [width, height] = [0, 1].map((axis) => row.sizes[axis] * (Math.abs(row.spacing[axis]) || 1));
  const scale = SLICE_PIXELS / Math.max(width, height);
  const picture = el('img', {
    src: apiUrl(`/slices/${row.ref}`),
    alt: 'The middle slice',
    style: {width: `${width * scale}px`, aspectRatio: `${width} / ${height}`},
    onerror: () => get(`/slices/${row.ref}`).catch((error) => picture.replaceWith(failure(error))),
  });
  return el('figure', null, picture, el('figcaption.note', null, `Slice ${Math.floor(row.sizes[2] / 2) + 1} of ${row.sizes[2]}`));
}

function preview(row) {
  if (row.kind === 'image') return slice(row);
  if (row.kind !== 'text') return empty(`There is no preview: ${row.cause}.`);
  if (!row.text) return empty('The row is empty.');
  return [el(/\.tsv(\.gz)?$/.test(row.ref) ? 'pre.columned' : 'pre', {tabindex: 0}, row.text),
    !row.is_whole && el('p.note', null, 'This is only the start.')];
}

function file(row, ref) {
  return [
    card(null, el('div.title', null,
      facts([
        ['Size', size(row.bytes)],
        ['Modified', time(row.modified)],
        ['Links to', row.ref !== ref && el('code', null, row.path)],
        ['Voxels', row.sizes && row.sizes.join(' × ')],
        ['Spacing', row.spacing && row.spacing.map((step) => Number(step.toFixed(2))).join(' × ')],
      ]),
      el('p.buttons', null,
        /\.(flow|ini)$/.test(ref) && link('/flow', {path: ref}, 'Draw as a flow'),
        row.type === 'file' && el('a.button.primary', {href: apiUrl(`/files/${ref}`), download: true}, 'Download')))),
    card(null, preview(row)),
  ];
}

async function contents(values) {
  if (values.range) return range(values);
  const row = await get(`/previews/${values.path}`);
  return row.type === 'directory' ? directory(values.path) : file(row, values.path);
}

export async function tablesPage(values) {
  if (!values.path) return overview();
  return [trail(values.path), heading(readable(values.path.split('/').pop())), await contents(values).catch(failure)];
}
