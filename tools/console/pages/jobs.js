// Jobs: their progress, their tasks' logs, and cancelling them.

import {get, hasRole, send} from './api.js';
import {badge, button, card, count, el, empty, facts, field, form, go, heading, link, live, meter, outcomeArea, percent,
  size, submit, table, time} from './dom.js';

const TONES = {running: 'busy', done: 'good', failed: 'bad', cancelled: 'warn', interrupted: 'warn'};
const PAGE = 50;

function state(job) {
  return badge(job.state, TONES[job.state]);
}

function progress({tasks}) {
  const {done = 0, total = 0, failed = 0} = tasks || {};
  return el('div.progress', null, meter(total ? done / total : 0),
    el('span.note', null, `${done} of ${total}${failed ? `, ${failed} failed` : ''}`));
}

function flowCard() {
  const open = ({path}) => go('/flow', {path: path.split('/').filter(Boolean).map(encodeURIComponent).join('/')});
  return card('Flows', form('row', outcomeArea(), open,
    field('A flow file in the store', 'path', {required: true, placeholder: 'study/flows/nightly.ini'}), submit('Draw')));
}

export async function jobsPage(values) {
  const area = el('div');
  const offset = Number(values.offset) || 0;
  await live(area, () => get('/jobs', {offset, limit: PAGE}), (jobs) => (jobs.total ? card(null, table([
    ['Job', (job) => link('/job', {id: job.id}, `Job ${job.id}`), 'tight'],
    ['State', state],
    ['Tasks', progress],
    ['Runs', (job) => el('code.clipped', null, job.builtin || job.map)],
    ['From → to', (job) => `${job.source} → ${job.target}`, 'wide'],
    ['User', (job) => job.user],
    ['Started', (job) => time(job.started * 1000), 'number'],
  ], jobs.items), el('p.pager', null,
    offset > 0 && link('/jobs', {offset: Math.max(offset - PAGE, 0)}, '← Newer'),
    jobs.next && link('/jobs', {offset: offset + PAGE}, 'Older →')))
    : empty('There is no job that you may see. ', el('code', null, 'regionfs job run'), ' starts one.')));
  return [heading('Jobs'), area, flowCard()];
}

function details(job, outcome) {
  const code = (text) => text && el('code', null, text);
  const cancel = async () => {
    await send('POST', `/jobs/${job.id}/cancel`);
    return el('p.success', null, 'The job has been asked to stop.');
  };
  return [
    card(null,
      el('div.title', null, state(job), job.state === 'running' && hasRole('steward') && button('Cancel the job', outcome, cancel)),
      progress(job),
      job.error && el('p.failure', null, job.error),
      facts([
        ['Source', job.source], ['Target', job.target], ['Level', job.level], ['Built-in', code(job.builtin)],
        ['Map', code(job.map)], ['Reduce', code(job.reduce)], ['Runs on', job.on], ['User', job.user],
        ['Started', time(job.started * 1000)], ['Ended', time(job.ended * 1000)],
        ['Read', job.bytes_read > 0 && `${size(job.bytes_read)}, ${percent(job.bytes_local / job.bytes_read)} of it locally`],
        ['Wrote', job.files > 0 && count(job.files, 'file')],
      ])),
    Array.isArray(job.failures) && job.failures.length > 0 && card('Failed tasks', table([
      ['Task', (each) => link('/job', {id: job.id, task: each.task}, each.task)],
      ['Key', (each) => el('code', null, each.key), 'wide'],
      ['Cause', (each) => [each.cause, each.stderr && el('pre', null, each.stderr)], 'wide'],
    ], job.failures)),
  ];
}

async function logCard(id, task) {
  const outcome = outcomeArea();
  const read = async (values) => {
    const log = await get(`/jobs/${id}/logs/${values.task}`);
    const part = (title, text) => text && [el('h3', null, title), el('pre', {tabindex: 0}, text)];
    return log.stdout || log.stderr ? [part('Output', log.stdout), part('Errors', log.stderr)] : empty('This task has printed nothing.');
  };
  outcome.append(el('div', null, await read({task})));
  return card('Logs',
    form('row', outcome, read, field('Task', 'task', {type: 'number', min: 1, value: task, required: true}), submit('Show')),
    outcome);
}

export async function jobPage(values) {
  const id = Number(values.id);
  const area = el('div');
  const outcome = outcomeArea();
  const logs = await logCard(id, Number(values.task) || 1);
  await live(area, () => get(`/jobs/${id}`), (job) => details(job, outcome));
  return [el('nav.trail', {'aria-label': 'Path'}, link('/jobs', {}, 'Jobs')), heading(`Job ${id}`), outcome, area, logs];
}
