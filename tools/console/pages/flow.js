// A flow's steps as a graph: a column for each stage, and an arrow for each dependency.

import {get} from './api.js';
import {badge, card, el, facts, heading, link, svg, table} from './dom.js';

const BOX = {width: 168, height: 52};
const GAP = {x: 56, y: 36};
const NAME_CHARACTERS = 18;

// In each stage, the steps that are needed soonest go on top, so that fewer arrows cross.
function layOut(steps) {
  const needed = new Map(steps.map((step) => [step.name, steps.length]));
  steps.forEach((step) => step.after.forEach((name) => needed.set(name, Math.min(needed.get(name), step.stage))));
  const filled = [];
  return new Map([...steps].sort((a, b) => needed.get(a.name) - needed.get(b.name)).map((step) => {
    const row = filled[step.stage] || 0;
    filled[step.stage] = row + 1;
    return [step.name, {x: 1 + step.stage * (BOX.width + GAP.x), y: 1 + row * (BOX.height + GAP.y)}];
  }));
}

// One that skips a stage runs level with its source, or in the gap below that if a box is in the way.
function arrow(from, to, places) {
  const start = {x: from.x + BOX.width, y: from.y + BOX.height / 2};
  const end = {x: to.x - 7, y: to.y + BOX.height / 2};
  const bend = (a, b) => `C${(a.x + b.x) / 2},${a.y} ${(a.x + b.x) / 2},${b.y} ${b.x},${b.y}`;
  const isBlocked = [...places.values()].some(({x, y}) => y === from.y && x > from.x && x < to.x);
  const lane = isBlocked ? from.y + BOX.height + GAP.y / 2 : start.y;
  const [enter, leave] = [{x: start.x + GAP.x, y: lane}, {x: to.x - GAP.x, y: lane}];
  const way = leave.x > start.x ? `${bend(start, enter)} H${leave.x} ${bend(leave, end)}` : bend(start, end);
  return [svg('path', {class: 'edge', d: `M${start.x},${start.y} ${way}`}),
    svg('path', {class: 'head', d: `M${end.x},${end.y - 4} l7,4 l-7,4 z`})];
}

function box(step, {x, y}) {
  const name = step.name.length > NAME_CHARACTERS ? `${step.name.slice(0, NAME_CHARACTERS - 1)}…` : step.name;
  return svg('g', {transform: `translate(${x},${y})`}, svg('title', null, `${step.name}: ${step.action}`),
    svg('rect', {...BOX, rx: 8}),
    svg('text', {x: 12, y: 22, class: 'name'}, name),
    svg('text', {x: 12, y: 40, class: 'kind'}, step.kind));
}

function graph(steps) {
  const places = layOut(steps);
  const extent = (axis) => Math.max(0, ...[...places.values()].map((place) => place[axis]));
  return el('div.scroll', {tabindex: 0}, svg('svg', {
    class: 'graph', role: 'img', 'aria-label': 'The steps, as in the table below',
    width: extent('x') + BOX.width + 1, height: extent('y') + BOX.height + GAP.y / 2 + 2,
  },
  steps.map((step) => step.after.map((name) => arrow(places.get(name), places.get(step.name), places))),
  steps.map((step) => box(step, places.get(step.name)))));
}

export async function flowPage({path}) {
  const flow = await get(`/flows/${path}`);
  const schedule = Object.entries(flow.schedule).filter(([, value]) => value && value.length)
    .map(([when, value]) => `${when === 'on' ? 'on changes to' : when} ${[value].flat().join(', ')}`);
  return [
    el('nav.trail', {'aria-label': 'Path'}, link('/jobs', {}, 'Jobs')),
    heading(`Flow ${flow.name}`),
    card(null, graph(flow.steps), facts([['Runs', schedule.join('; ') || 'when it is started'], ['File', link('/tables', {path}, path)]])),
    card(null, table([
      ['Step', (step) => step.name, 'tight'],
      ['Kind', (step) => badge(step.kind)],
      ['After', (step) => step.after.join(', ')],
      ['Does', (step) => el('code', null, step.action), 'wide'],
    ], flow.steps)),
  ];
}
