// Each action's volume against its baseline.

import { chart, timeMarks } from './chart.js';
import { h } from './dom.js';
import { Feed } from './feed.js';
import { byName, count, dateTime, minute, plural } from './format.js';
import { badge, choice, empty, heading, live, muted, Pager, searchBox } from './parts.js';
import { href, keepInAddress } from './route.js';

/**
 * @typedef {import('./types.js').Series} Series
 * @typedef {import('./types.js').Volume} Volume
 */

/** @param {(number | null)[]} values */
const sum = (values) => values.map(Number).reduce((all, each) => all + each, 0);

/**
 * The last twelve whole buckets, or as many as there are. `usual` is null unless all have a baseline.
 * @param {Series} series
 */
function lately({ counts, baseline }) {
  const usual = baseline.slice(-13, -1);
  return { buckets: usual.length, seen: sum(counts.slice(-13, -1)), usual: usual.includes(null) ? null : sum(usual) };
}

/** @type {Record<string, (series: Series) => number>} What to list first. */
const ranks = {
  busiest: ({ counts }) => sum(counts),
  // In standard deviations of a count, so that 3 for 1 is less odd than 3,000 for 1,000.
  oddest: (series) => {
    const { seen, usual } = lately(series);
    return usual === null ? -1 : Math.abs(seen - usual) / Math.sqrt(usual + 1);
  },
  name: () => 0,
};

/**
 * @param {Series} series
 * @param {Volume} volume
 * @param {number | null} cursor
 */
function reading(series, { from, step }, cursor) {
  if (cursor === null) {
    const { buckets, seen, usual } = lately(series);
    const change = usual ? Math.round((100 * (seen - usual)) / usual) : 0;
    const against =
      usual === null
        ? 'no baseline yet'
        : `baseline ${count(usual)}${change ? ` (${change > 0 ? '+' : '−'}${count(Math.abs(change))}%)` : ''}`;
    return `${count(seen)} in the last ${(buckets * step) / 60_000} min, ${against}`;
  }
  const start = from + cursor * step;
  const usual = series.baseline[cursor];
  const soFar = cursor === series.counts.length - 1 ? ' so far' : '';
  const span = `${dateTime(start).slice(5, 16)}–${minute(start + step)}`;
  return `${span}: ${count(series.counts[cursor])}${soFar}, ${usual === null ? 'no baseline' : `baseline ${count(usual)}`}`;
}

const legend = () =>
  h(
    'div',
    { class: 'legend' },
    h('span', { class: 'key counts' }, 'Events in 5 minutes'),
    h('span', { class: 'key filling' }, 'Still filling'),
    h('span', { class: 'key baseline' }, 'Baseline: the median at that time on up to 7 earlier days'),
  );

/** @param {import('./types.js').Visit} visit */
export function volumePage({ path: [action], query, signal, alerts }) {
  /** @type {number | null} The bucket that is read, in all charts at once. */
  let cursor = null;
  /** @param {number | null} bucket */
  const moveCursor = (bucket) => {
    if (bucket === cursor) return;
    cursor = bucket;
    view.redraw();
  };

  const refilter = () => {
    keepInAddress({ hours: hours.value, order: action ? '' : order.value, find: find.value });
    pager.turnTo(0);
  };
  const request = () => ({ action: action || undefined, hours: Number(hours.value) });
  const spans = [1, 6, 24, 48].map(
    (each) => /** @type {[string, string]} */ ([String(each), `Last ${plural(each, 'hour')}`]),
  );
  const hours = choice('Span', spans, query.get('hours') ?? '24', () => {
    refilter();
    volume.ask(request());
  });
  const order = choice(
    'Order',
    [
      ['busiest', 'Busiest first'],
      ['oddest', 'Furthest from baseline'],
      ['name', 'By name'],
    ],
    query.get('order'),
    refilter,
  );
  const find = searchBox('Filter actions', query.get('find'), refilter);
  /** @type {Pager} */
  const pager = new Pager(12, () => view.redraw());
  const volume = new Feed('event.volume', request(), { every: 5000, signal });

  /** @type {ReturnType<typeof timeMarks>} */
  let marks = [];
  volume.watch(() => {
    const buckets = volume.data?.actions[0]?.counts.length ?? 0;
    marks = volume.data ? timeMarks(volume.data, buckets, action ? 13 : 6.5) : [];
    if (cursor !== null && cursor >= buckets) cursor = null;
  });

  /**
   * @param {Series} series
   * @param {Volume} data
   */
  const card = (series, data) => {
    const alert = alerts.data?.firing.find((each) => each.alert === 'volume' && each.subject === series.action);
    const name = action
      ? series.action
      : h('a', { href: `${href('volume', series.action)}?hours=${hours.value}` }, series.action);
    return h(
      'section',
      { class: 'panel', 'aria-label': series.action },
      h(
        'header',
        {},
        h('h2', {}, name),
        h('div', { class: 'tools' }, alert && badge('bad', 'alert'), muted(plural(sum(series.counts), 'event'))),
      ),
      h('p', { class: 'reading', 'aria-live': action && 'polite' }, reading(series, data, cursor)),
      h('div', { class: 'plot' }, chart(series, marks, cursor, moveCursor)),
    );
  };

  const view = live(volume, (data) => {
    const ranked = data.actions
      .filter((series) => series.action.toLowerCase().includes(find.value.toLowerCase()))
      .map((series) => ({ series, rank: ranks[order.value](series) }))
      .sort((a, b) => b.rank - a.rank || byName(a.series.action, b.series.action));
    if (ranked.length === 0)
      return empty(data.actions.length > 0 ? 'No action matches.' : 'No events have been counted in this span.');
    const { shown, controls } = pager.cut(ranked);
    return [
      h('div', { class: 'above-charts' }, legend(), controls),
      h(
        'div',
        { class: action ? 'charts single' : 'charts' },
        shown.map(({ series }) => card(series, data)),
      ),
    ];
  });
  alerts.watch(view.redraw, signal);
  const title = action
    ? heading([h('a', { href: href('volume') }, 'Volume'), muted(' / '), h('bdi', {}, action)], hours)
    : heading('Volume', find, order, hours);
  return [title, view.element];
}
