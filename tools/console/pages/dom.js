// Building pages. Strings only ever become text nodes and attribute values, never markup.

import {withQuery} from './api.js';

function nodesOf(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes || {})) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name === 'style') Object.assign(element.style, value);
    else if (value || value === 0) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...nodesOf(children));
  return element;
}

// `tag` may end in classes, as in 'p.note'.
export function el(tag, attributes, ...children) {
  const [name, ...classes] = tag.split('.');
  const element = fill(document.createElement(name), attributes, children);
  element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

// Replaces what is in `parent`. Whoever was on one of its links or buttons stays there.
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...nodesOf(children));
  const twin = focused && [...parent.querySelectorAll(focused.tagName)].find((each) => each.isEqualNode(focused));
  if (twin) twin.focus({preventScroll: true});
}

export function heading(text) {
  document.title = `${text} · regionfs`;
  return el('h1', null, text);
}

export function pageUrl(path, values) {
  return `#${withQuery(path, values)}`;
}

export function link(path, values, ...children) {
  return el('a', {href: pageUrl(path, values)}, children);
}

export function go(path, values) {
  if (location.hash === pageUrl(path, values)) window.dispatchEvent(new Event('hashchange'));
  else location.hash = pageUrl(path, values);
}

export function card(title, ...children) {
  return el('section.card', null, title && el('h2', null, title), children);
}

export function empty(...children) {
  return el('p.empty', null, children);
}

// A cause may start with a path, which must keep its letter case.
export function failure(error) {
  return el('p.failure', {role: 'alert'}, error.message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()));
}

export function badge(text, tone) {
  return el('span.badge', {'data-tone': tone}, text);
}

// `part` runs from 0 to 1. `mark` is a target to show beside it.
export function meter(part, mark) {
  return el('span.meter', {'aria-hidden': 'true'}, el('i', {style: {width: `${100 * part}%`}}),
    mark !== undefined && el('b', {style: {left: `${100 * mark}%`}}));
}

// Leaves out the pairs that have no value.
export function facts(pairs) {
  return el('dl.facts', null, pairs.filter(([, value]) => nodesOf([value]).length)
    .map(([name, value]) => [el('dt', null, name), el('dd', null, value)]));
}

// A column is [title, what to show of an item, optional class].
// On a phone each row becomes a list of its cells, unless `layout` is 'grid'.
export function table(columns, items, layout = 'stacked') {
  const body = el('tbody');
  const element = el('div.scroll', {tabindex: 0}, el(`table.${layout}`, null,
    el('thead', null, el('tr', null, columns.map(([title, , kind]) => el('th', {class: kind, scope: 'col'}, title)))),
    body));
  element.add = (more) => body.append(...more.map((item) =>
    el('tr', null, columns.map(([title, cell, kind]) => el('td', {class: kind, 'data-title': title}, cell(item))))));
  element.add(items);
  return element;
}

// Runs `act`, one at a time, and shows in `outcome` what it returns or why it failed.
function guarded(act, outcome) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    const source = event.currentTarget;
    isBusy = true;
    source.setAttribute('aria-busy', 'true');
    try {
      show(outcome, await act(source));
    } catch (error) {
      show(outcome, failure(error));
    }
    source.removeAttribute('aria-busy');
    isBusy = false;
  };
}

export function outcomeArea() {
  return el('div.outcome', {'aria-live': 'polite'});
}

export function button(text, outcome, act) {
  return el('button', {type: 'button', onclick: guarded(act, outcome)}, text);
}

// `act` gets the fields' values by name.
export function form(kind, outcome, act, ...children) {
  const submit = guarded((source) => act(Object.fromEntries(new FormData(source))), outcome);
  return el(`form.${kind}`, {onsubmit: submit}, children);
}

export function field(label, name, attributes) {
  return el('label.field', null, el('span', null, label), el('input', {name, ...attributes}));
}

export function submit(text) {
  return el('button.primary', null, text);
}

// A table that fetches the API's next page on request.
export function pagedTable(columns, first, fetchPage, layout) {
  const grid = table(columns, first.items, layout);
  const outcome = outcomeArea();
  let next = first.next;
  const more = button('Show more', outcome, async () => {
    const page = await fetchPage(next);
    grid.add(page.items);
    next = page.next;
    if (next) return;
    grid.focus({preventScroll: true});
    more.remove();
  });
  return [grid, next && el('p', null, more), outcome];
}

// Gives `parent` these children, but keeps those that are alike, and with them the focus and the scrolling.
function patch(parent, children) {
  if (parent.childNodes.length !== children.length) {
    show(parent, children);
    return;
  }
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
}

// Draws what `load` gives, again and again, for as long as `area` is on the page. It must get there at once.
export async function live(area, load, draw) {
  const refresh = async () => patch(area, nodesOf([draw(await load())]));
  const repeat = () => setTimeout(async () => {
    if (!area.isConnected) return;
    if (!document.hidden) await refresh().catch((error) => patch(area, [failure(error)]));
    repeat();
  }, 1500);
  await refresh();
  repeat();
}

export function count(number, noun) {
  return `${number.toLocaleString('en')}${noun ? ` ${noun}${number === 1 ? '' : 's'}` : ''}`;
}

export function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${'KMGTP'[power - 1]}iB` : `${bytes} B`;
}

export function percent(part) {
  return `${Math.round(100 * part)}%`;
}

// In the reader's own zone, from a text or from milliseconds.
export function time(when) {
  return when ? new Date(when).toLocaleString('sv-SE') : '';
}
