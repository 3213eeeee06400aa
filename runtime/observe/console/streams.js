// The streams, and how far each group of readers lags.

import { h } from './dom.js';
import { Feed } from './feed.js';
import { count } from './format.js';
import { age, badge, cell, empty, heading, live, muted, numberCell, Pager, panel, searchBox, table } from './parts.js';
import { keepInAddress } from './route.js';

/** @param {import('./types.js').Stream} stream */
function rowsOf({ stream, items, oldest, groups }) {
  const hasLetters = items > 0 && /(^|\.)dead$/.test(stream);
  const rowspan = Math.max(1, groups.length);
  const own = [
    h('td', { rowspan }, h('strong', {}, stream), hasLetters && [' ', badge('warn', 'dead letters')]),
    h('td', { rowspan, class: 'number' }, count(items)),
    h('td', { rowspan, class: 'number' }, age(oldest)),
  ];
  if (groups.length === 0) return [h('tr', {}, own, h('td', { colspan: 5 }, muted('No readers')))];
  return groups.map((group, index) =>
    h(
      'tr',
      {},
      index === 0 && own,
      cell(group.group),
      [count(group.lag), age(group.oldest), count(group.open), count(group.dropped)].map((figure) =>
        numberCell(figure),
      ),
    ),
  );
}

/** @param {import('./types.js').Visit} visit */
export function streamsPage({ query, signal }) {
  const find = searchBox('Filter streams', query.get('find'), () => {
    keepInAddress({ find: find.value });
    pager.turnTo(0);
  });
  /** @type {Pager} */
  const pager = new Pager(100, () => view.redraw());
  const view = live(new Feed('stream.list', {}, { every: 2000, signal }), ({ streams }) => {
    const { shown, controls } = pager.cut(
      streams.filter(({ stream }) => stream.toLowerCase().includes(find.value.toLowerCase())),
    );
    if (shown.length === 0) return empty('No stream matches.');
    const columns = ['Stream', '>Items', '>Oldest', 'Group', '>Lag', '>Behind by', '>Open', '>Dropped'];
    return [table(columns, shown.flatMap(rowsOf)), controls];
  });
  return [heading('Streams', find), panel('Streams and their readers', view.element)];
}
