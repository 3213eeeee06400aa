// The ring and its nodes.

import { firingTable } from './alerts.js';
import { Changes } from './changes.js';
import { h, update } from './dom.js';
import { Feed } from './feed.js';
import { bytes, clock, count, duration } from './format.js';
import {
  badge,
  cell,
  choice,
  empty,
  form,
  heading,
  live,
  meter,
  muted,
  numberCell,
  panel,
  table,
  tightCell,
  warningList,
} from './parts.js';
import { ring } from './ring.js';

/** @typedef {import('./types.js').Status} Status */

const colours = 8;

/** @param {import('./types.js').ShardMap} map */
const ownersOf = ({ nodes, owners }) => owners.map((index) => (index === null ? null : nodes[index].name));

/** @param {import('./types.js').Place} place */
export function placeText({ shard, owner, copies }) {
  const others = copies.filter((node) => node !== owner).join(', ');
  return `Shard ${shard}, ${owner ? `on node ${owner}` : 'with no owner'}${others && `, copied to ${others}`}`;
}

/** @param {Status} status */
function tiles({ nodes, moving, moves }) {
  const up = nodes.filter(({ state }) => state !== 'down').length;
  const sum = (/** @type {'actors' | 'connections'} */ key) => nodes.reduce((all, node) => all + (node[key] ?? 0), 0);
  const tile = (/** @type {string} */ name, /** @type {string} */ value, tone = '') =>
    h('div', { class: `tile ${tone}` }, muted(name), h('strong', {}, value));
  return h(
    'div',
    { class: 'tiles' },
    tile('Nodes up', `${up} of ${nodes.length}`, up < nodes.length ? 'bad' : ''),
    tile('Shards to move or copy', count(moving), moving > 0 ? 'warn' : ''),
    tile('Moves in all', count(moves)),
    tile('Actors awake', count(sum('actors'))),
    tile('Client connections', count(sum('connections'))),
  );
}

/**
 * @param {Status} status
 * @param {(node: string) => string} colourOf
 * @param {(node: string | null) => void} pickOut
 */
function nodeTable({ nodes, leader }, colourOf, pickOut) {
  const rows = nodes.map((node) => {
    const enter = () => pickOut(node.name);
    const leave = () => pickOut(null);
    const used = (node.memory ?? 0) / (node.memory_budget ?? 1);
    const about = [node.client, node.zone, node.version].filter(Boolean).join(' · ');
    return h(
      'tr',
      { tabindex: 0, onpointerenter: enter, onpointerleave: leave, onfocus: enter, onblur: leave },
      tightCell(
        h('strong', { class: `swatch ${colourOf(node.name)}` }, node.name),
        node.name === leader && muted(' leader'),
        h('small', {}, about),
      ),
      cell(
        badge(node.state === 'up' ? 'good' : node.state === 'down' ? 'bad' : 'warn', node.state),
        node.trouble && h('small', { class: 'bad' }, node.trouble),
      ),
      numberCell(count(node.shards)),
      numberCell(count(node.copies)),
      numberCell(count(node.actors)),
      tightCell(
        node.memory === undefined
          ? '–'
          : [bytes(node.memory), muted(` of ${bytes(node.memory_budget)}`), meter(used, 'info')],
      ),
      numberCell(bytes(node.disk)),
      numberCell(duration(node.uptime)),
    );
  });
  return table(['Node', 'State', '>Shards', '>Copies', '>Actors', 'Memory', '>Disk', '>Up for'], rows);
}

/**
 * A form that follows where one key lives.
 * @param {(shard: number | undefined) => void} point
 * @param {AbortSignal} signal
 */
function locator(point, signal) {
  let search = new AbortController();
  signal.addEventListener('abort', () => search.abort());
  const answer = h('div', { role: 'status' });
  const locate = () => {
    search.abort();
    search = new AbortController();
    answer.replaceChildren();
    if (!key.value) return point(undefined);
    const place = new Feed('cluster.locate', { [kind.value]: key.value }, { every: 1000, signal: search.signal });
    place.watch(() => point(place.data?.shard));
    answer.append(live(place, (found) => h('p', { class: 'caption' }, placeText(found))).element);
  };
  const kind = choice(
    'Kind of key',
    [
      ['user', 'User'],
      ['terminal_no', 'Terminal'],
      ['agent_id', 'Agent'],
    ],
    null,
    locate,
  );
  const key = h('input', { type: 'search', 'aria-label': 'Key to locate', placeholder: 'Its id', spellcheck: 'false' });
  return h('div', { class: 'locator' }, form(locate, kind, key, h('button', {}, 'Locate')), answer);
}

/** @param {import('./types.js').Visit} visit */
export function clusterPage({ signal, status, alerts }) {
  const map = new Feed('cluster.map', {}, { every: 1000, signal });
  /** @type {string | null} */
  let focus = null;
  /** @type {number | undefined} */
  let located;

  /** @type {string[]} A node keeps its colour while others come and go. */
  const seen = [];
  /** @param {string | null} node */
  const colourOf = (node) => {
    if (node === null) return 'unowned';
    if (!seen.includes(node)) seen.push(node);
    return `colour-${seen.indexOf(node) % colours}`;
  };

  const changes = new Changes();
  const log = h('div', { class: 'log', role: 'log' });
  const drawLog = () =>
    update(
      log,
      changes.notes.length === 0 && empty('No node or shard has changed since this page was opened.'),
      changes.notes.map(({ time, text }) => h('p', {}, muted(clock(time)), ' ', text)),
    );
  const warnings = h('div');
  status.watch(() => {
    if (!status.data) return;
    status.data.nodes.forEach(({ name }) => colourOf(name));
    changes.seeNodes(status.data.nodes);
    drawLog();
    update(
      warnings,
      status.data.warnings.length > 0 && panel('Warnings about events', warningList(status.data.warnings)),
    );
  }, signal);
  map.watch(() => {
    if (map.data) changes.seeOwners(ownersOf(map.data));
    drawLog();
  });

  const picture = live(map, (data) => [
    ring({ owners: ownersOf(data), colourOf, former: changes.formerOwners(), focus, located }),
    h(
      'p',
      { class: 'caption' },
      'Shards by owner. Inside is each node’s share, and outside, for a minute after a move, the former owner.',
    ),
  ]);
  /** @param {string | null} node */
  const pickOut = (node) => {
    focus = node;
    picture.redraw();
  };
  /** @param {number | undefined} shard */
  const point = (shard) => {
    located = shard;
    picture.redraw();
  };

  return [
    heading('Cluster'),
    live(status, tiles, signal).element,
    h(
      'div',
      { class: 'columns ring-and-nodes' },
      panel('Ring', [picture.element, locator(point, signal)]),
      h(
        'div',
        { class: 'stack' },
        panel('Nodes', live(status, (data) => nodeTable(data, colourOf, pickOut), signal).element),
        panel('Firing alerts', live(alerts, ({ firing }) => firingTable(firing, 5), signal).element),
        panel('Changes', log),
      ),
    ),
    warnings,
  ];
}
