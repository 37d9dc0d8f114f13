// Health, nodes, and where the regions lie.

import {get, hasRole, send} from './api.js';
import {badge, button, card, count, el, empty, heading, live, meter, outcomeArea, percent, size, svg, table}
  from './dom.js';

const REGIONS_DRAWN = 1000;

function health(cluster) {
  const figure = (value, name) => el('div', null, el('strong', null, value), el('span.note', null, name));
  return card(null,
    el('div.figures', null,
      figure(cluster.healthy ? badge('healthy', 'good') : badge('not healthy', 'bad'), 'state'),
      figure(`${cluster.nodes.filter((node) => node.up).length} of ${cluster.nodes.length}`, 'nodes up'),
      figure(count(cluster.regions), 'regions'),
      figure(cluster.copies, cluster.copies === 1 ? 'copy of each' : 'copies of each'),
      figure(size(cluster.free_bytes), `free of ${size(cluster.usable_bytes)}`)),
    cluster.problems.map((text) => el('p.failure', null, text)),
    cluster.warnings.map((text) => el('p.warning', null, text)));
}

function share(part, target) {
  return el('div.progress', null, meter(part, target), el('span.share.note', null, `${percent(part)} → ${percent(target)}`));
}

function state(node) {
  if (!node.up) return badge('down', 'bad');
  return node.draining ? badge('draining', 'warn') : badge('up', 'good');
}

function nodesCard(cluster) {
  const title = el('div.title', null, el('h2', null, 'Nodes'), el('span.note', null, 'share of the bytes → target'));
  return card(null, title, table([
    ['Node', (node) => node.name, 'tight'],
    ['State', state],
    ['Copies', (node) => share(node.share, node.target)],
    ['Primaries', (node) => share(node.primary_share, node.primary_target)],
    ['CPUs × MIPS', (node) => `${count(node.cpus)} × ${count(Math.round(node.mips))}`, 'number'],
    ['Holds', (node) => size(node.bytes), 'number'],
    ['Free', (node) => node.up && size(node.free_bytes), 'number'],
  ], cluster.nodes));
}

function hardwareCard(nodes) {
  const lines = (devices, describe) => devices.map((device) => el('div', null, describe(device).filter(Boolean).join(', ')));
  return card('Hardware', table([
    ['Node', (node) => [node.name, el('div.note', null, node.address)], 'tight'],
    ['CPU', ({hardware}) => `${hardware.cpu_threads} × ${hardware.cpu_model || 'unknown model'}`, 'wide'],
    ['Memory', ({hardware}) => size(hardware.memory_bytes), 'tight'],
    ['Disks', ({hardware}) => lines(hardware.disks, (disk) => [disk.name, size(disk.bytes), disk.model]), 'tight'],
    ['Network', ({hardware}) => lines(hardware.network, (port) => [port.name, port.megabits && `${port.megabits} Mbit/s`]), 'tight'],
  ], nodes.filter((node) => node.hardware)));
}

function regionCell(region, place, node, move) {
  const slot = region.nodes.indexOf(node);
  const isComing = move && move.to.includes(node) && (slot < 0 || (slot > 0 && move.to[0] === node));
  if (slot < 0 && !isComing) return null;
  const range = region.start === null ? '' : `${region.start || '(start)'} … ${region.stop || '(end)'}\n`;
  const kind = isComing ? 'coming' : ['primary', 'copy'][Math.min(slot, 1)];
  return svg('rect', {class: kind, x: `${place.left}%`, width: `${place.width}%`, height: '100%', rx: 3},
    svg('title', null, `${range}${size(region.bytes)}`));
}

// A line for each node, on which the table's regions lie in key order, as wide as they are large.
function tableMap(name, regions, cluster) {
  const bytes = regions.reduce((sum, region) => sum + region.bytes, 0);
  const weights = regions.map((region) => region.bytes + 1 + bytes / regions.length / 5);
  const whole = weights.reduce((sum, weight) => sum + weight);
  let left = 0;
  const places = weights.map((weight) => {
    const width = 100 * weight / whole;
    left += width;
    return {left: left - width, width};
  });
  const moves = new Map(cluster.moves.filter((move) => move.table === name).map((move) => [move.number, move]));
  return el('div.map', null,
    el('h3', null, name, el('span.note', null, ` ${count(regions.length, 'region')}, ${size(bytes)}`)),
    cluster.nodes.map((node) => {
      const held = regions.filter((region) => region.nodes.includes(node.name)).length;
      return [el('span.note', {'data-tone': !node.up && 'bad'}, node.name, !node.up && ', down'),
        svg('svg', {class: regions.length > 150 && 'dense', opacity: node.up ? 1 : 0.3, role: 'img', 'aria-label': count(held, 'region')},
          regions.map((region, i) => regionCell(region, places[i], node.name, moves.get(region.number))))];
    }));
}

function mapCard(regions, cluster) {
  const byTable = new Map(regions.items.map((region) => [region.table, []]));
  regions.items.forEach((region) => byTable.get(region.table).push(region));
  return card(null,
    el('div.title', null, el('h2', null, 'Regions'), cluster.is_cluster && el('span.legend.note', null,
      el('i.primary'), 'primary', el('i.copy'), 'copy', el('i.coming'), 'on its way')),
    [...byTable].sort(([a], [b]) => a.startsWith('.') - b.startsWith('.')).map(([name, own]) => tableMap(name, own, cluster)),
    regions.next && el('p.note', null, `These are the first ${count(REGIONS_DRAWN)} of ${count(regions.total)}.`));
}

function movesCard(moves) {
  return card('Moves under way', moves.length ? el('div.capped', null, table([
    ['Table', (move) => move.table],
    ['Region', (move) => move.number],
    ['From', (move) => move.from.join(', ')],
    ['To', (move) => move.to.join(', ')],
  ], moves, 'grid')) : empty('Every region is where it should be.'));
}

async function balance(isDry) {
  const {moves, bytes} = await send('POST', '/balance', {dry_run: isDry});
  const summary = `${count(moves.length, 'move')}, which ${isDry ? 'would' : 'will'} copy ${size(bytes)}.`;
  return el('p.success', null, moves.length ? `${isDry ? 'A pass would order' : 'Ordered'} ${summary}` : 'The cluster is in balance.');
}

export async function clusterPage() {
  const area = el('div');
  const outcome = outcomeArea();
  let isCluster = false;
  await live(area, () => Promise.all([get('/cluster'), get('/regions', {limit: REGIONS_DRAWN})]), ([cluster, regions]) => {
    isCluster = cluster.is_cluster;
    return [
      health(cluster),
      isCluster && nodesCard(cluster),
      mapCard(regions, cluster),
      isCluster && movesCard(cluster.moves),
      hardwareCard(cluster.nodes),
    ];
  });
  return [
    el('div.title', null, heading(isCluster ? 'Cluster' : 'This machine'), isCluster && hasRole('admin') && el('p.buttons', null,
      button('Plan a pass', outcome, () => balance(true)), button('Balance now', outcome, () => balance(false)))),
    outcome,
    area,
  ];
}
