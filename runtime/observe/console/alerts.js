// The alerts that are firing, and those that were.

import { h } from './dom.js';
import { count, dateTime, words } from './format.js';
import { age, badge, cell, empty, heading, live, numberCell, Pager, panel, table, narrowCell } from './parts.js';
import { href } from './route.js';

/** @typedef {import('./types.js').Alert} Alert */

/**
 * The page that says more about an alert, if one does.
 * @param {Alert} alert
 */
function addressOf({ alert, subject }) {
  switch (alert) {
    case 'volume':
      return href('volume', subject);
    case 'quota':
    case 'login':
      return href('terminals', subject);
    case 'sink_lag':
      return href('streams');
    case 'batch_late':
      return href('definitions', 'features', subject);
    case 'slow':
    case 'copy_lag':
    case 'node_lost':
    case 'moves':
      return href('cluster');
    default:
      return null;
  }
}

/** @param {Alert} alert */
const subjectCell = (alert) => h('td', { class: 'name' }, h('a', { href: addressOf(alert) }, alert.subject));

/**
 * @param {(Alert & {since: number})[]} firing
 * @param {number} most How many to list, before a link to all.
 */
export function firingTable(firing, most = Infinity) {
  if (firing.length === 0) return empty('No alert is firing.');
  const rows = firing
    .slice(0, most)
    .map((each) =>
      h(
        'tr',
        {},
        narrowCell(badge('bad', words(each.alert))),
        subjectCell(each),
        cell(each.message),
        numberCell(age(each.since)),
      ),
    );
  return [
    table(['Alert', 'Subject', 'Message', '>For'], rows),
    firing.length > most &&
      h('div', { class: 'pager' }, h('a', { href: href('alerts') }, `All ${count(firing.length)}`)),
  ];
}

/** @param {Alert & {state: string, time: number}} change */
const changeRow = (change) =>
  h(
    'tr',
    {},
    narrowCell(dateTime(change.time)),
    narrowCell(badge(change.state === 'firing' ? 'bad' : 'good', change.state)),
    narrowCell(words(change.alert)),
    subjectCell(change),
    cell(change.message),
  );

/** @param {import('./types.js').Visit} visit */
export function alertsPage({ signal, alerts }) {
  /** @type {Pager} */
  const firingPager = new Pager(50, () => firing.redraw());
  /** @type {Pager} */
  const recentPager = new Pager(50, () => recent.redraw());
  const firing = live(
    alerts,
    (data) => {
      const { shown, controls } = firingPager.cut(data.firing);
      return [firingTable(shown), controls];
    },
    signal,
  );
  const recent = live(
    alerts,
    (data) => {
      if (data.recent.length === 0) return empty('No alert has fired lately.');
      const { shown, controls } = recentPager.cut(data.recent);
      return [table(['Time', 'Change', 'Alert', 'Subject', 'Message'], shown.map(changeRow)), controls];
    },
    signal,
  );
  return [heading('Alerts'), panel('Firing', firing.element), panel('Recent', recent.element)];
}
