// Searching the registry, with filters and trial weights.

import {get, hasRole, send} from './api.js';
import {button, card, count, el, empty, failure, form, go, heading, link, outcomeArea, pageUrl, show, submit} from './dom.js';

const PAGE = 20;

function total(counted) {
  return count(counted.total) + (counted.total_is_exact ? '' : '+');
}

function scoreBars(quality) {
  const scores = Object.entries(quality).map(([name, score]) => [name, score, `${name} ${score.toFixed(2)}`]);
  return el('span.bars', {role: 'img', 'aria-label': scores.map(([, , text]) => text).join(', ')},
    scores.map(([name, score, text]) =>
      el('span', {'data-standard': name, title: text}, el('i', {style: {height: `${100 * score}%`}}))));
}

function result(item) {
  return el('li.result', null,
    el('span.rank', null, item.rank),
    el('div', null,
      el('h3', null, link('/record', {id: item.ref}, item.title)),
      el('p.note', null, [item.publisher, item.date && item.date.slice(0, 10)].filter(Boolean).join(' · ')),
      el('p.summary', null, item.summary)),
    el('div.score', null, el('strong', null, item.score.toFixed(2)), scoreBars(item.quality)));
}

function results(found, values) {
  if (!found.total && (values.q || values.category || values.publisher)) {
    return empty('No record matches. Try fewer words, or the start of one, as in ', el('code', null, 'neuro*'), '.');
  }
  if (!found.total) {
    return empty('The registry has no records that you may read. ', el('code', null, 'regionfs import'), ' adds a catalog.');
  }
  const offset = Number(values.offset) || 0;
  return [
    el('p.note', {role: 'status'}, `${total(found)} record${found.total === 1 ? '' : 's'}`),
    el('ol.results', null, found.items.map(result)),
    el('p.pager', null,
      offset > 0 && link('/search', {...values, offset: Math.max(offset - PAGE, 0)}, '← Previous'),
      found.next && link('/search', {...values, offset: offset + PAGE}, 'Next →')),
  ];
}

function filters(name, title, facets, values) {
  const choose = (value, ...children) => link('/search', {...values, offset: 0, [name]: value}, children);
  const items = values[name]
    ? [el('li.chosen', null, choose('', el('span', null, values[name]), el('span', {'aria-label': 'remove'}, '×')))]
    : facets.map((facet) => el('li', null, choose(facet.name, el('span', null, facet.name), el('small', null, total(facet)))));
  return items.length > 0 && card(title, el('ul.filters', null, items));
}

// Calls `rank` with the sliders' weights, as the API takes them, or with '' for the saved ones.
function weightsCard(initial, rank) {
  const outcome = outcomeArea();
  const sliders = Object.entries(initial).map(([name, weight]) => ({
    name,
    input: el('input', {type: 'range', name, min: 0, max: Math.max(5, Math.ceil(weight)), step: 0.5}),
    output: el('span.weight'),
  }));
  let weights;
  const set = (chosen) => {
    weights = chosen;
    for (const {name, input, output} of sliders) {
      input.value = weights[name];
      show(output, weights[name]);
    }
  };
  const slide = (event) => {
    set({...weights, [event.target.name]: Number(event.target.value)});
    show(outcome);
    rank(Object.entries(weights).map((pair) => pair.join(':')).join(','));
  };
  set(initial);
  return card('Weights',
    el('div.sliders', {oninput: slide}, sliders.map(({name, input, output}) =>
      el('label', {'data-standard': name}, el('span', null, name), input, output))),
    el('p.buttons', null,
      button('Reset', outcome, async () => {
        set(await get('/weights'));
        rank('');
      }),
      hasRole('steward') && button('Save for everyone', outcome, async () => {
        await send('PUT', '/weights', weights);
        return el('p.success', null, 'Saved. The registry is being ranked again.');
      })),
    outcome);
}

export async function searchPage(values) {
  const list = el('div');
  const facetArea = el('div.facets');
  const search = () => get('/search', {...values, limit: PAGE});
  let facets = {category: [], publisher: []};
  const drawFilters = () => show(facetArea,
    filters('category', 'Category', facets.category, values),
    filters('publisher', 'Publisher', facets.publisher, values));

  // A dragged slider asks for one search at a time, and the last is for where it stops.
  let isRanking = false;
  const rank = async (weights) => {
    Object.assign(values, {weights, offset: 0});
    if (isRanking) return;
    isRanking = true;
    const url = location.hash;
    show(list, await search().then((found) => results(found, values), failure));
    isRanking = false;
    if (location.hash !== url) return;
    history.replaceState(null, '', pageUrl('/search', values));
    drawFilters();
    if (values.weights !== weights) rank(values.weights);
  };

  const found = await search().catch((error) => error);
  const isFound = !(found instanceof Error);
  show(list, isFound ? results(found, values) : failure(found));
  drawFilters();
  if (isFound && found.total) {
    get('/facets', {q: values.q, category: values.category, publisher: values.publisher}).then((counted) => {
      facets = counted;
      drawFilters();
    }, (error) => show(facetArea, failure(error)));
  }
  const outcome = outcomeArea();
  const aside = el('aside', {tabindex: -1}, weightsCard(isFound ? found.weights : await get('/weights'), rank), facetArea);
  return [
    el('div.unseen', null, heading('Search')),
    form('search', outcome, ({q}) => go('/search', {...values, q, offset: 0}),
      el('input', {type: 'search', name: 'q', value: values.q, 'aria-label': 'Query', 'data-focus': true,
        placeholder: 'Words, "a phrase", -not, prefix*, after:2020, sort:newest, show:data'}),
      submit('Search')),
    el('p.narrow-only', null, button('Weights and filters ↓', outcome, () => aside.focus())),
    el('div.columns', null, list, aside),
  ];
}
