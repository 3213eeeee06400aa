// A user's events, newest first, a page at a time.

import { h } from './dom.js';
import { Feed } from './feed.js';
import { clock, day } from './format.js';
import { button, cell, empty, fields, form, live, muted, panel, table, narrowCell } from './parts.js';
import { keepInAddress } from './route.js';

const pageSize = 50;
const columns = ['Time', 'Action', 'Target', 'Attrs'];

/** @param {import('./types.js').UserEvent[]} events */
function eventTable(events) {
  /** @type {Map<string, HTMLElement[]>} */
  const days = new Map();
  for (const { id, action, target, time, attrs } of events) {
    const date = day(time ?? 0);
    const rows = days.get(date) ?? [
      h('tr', { class: 'group' }, h('th', { colspan: columns.length, scope: 'rowgroup' }, date)),
    ];
    days.set(date, rows);
    const when = narrowCell(h('span', { class: 'muted', title: `Event ${id}` }, clock(time ?? 0)));
    rows.push(
      h(
        'tr',
        {},
        when,
        h('td', { class: 'name' }, h('strong', {}, action)),
        h('td', { class: 'name' }, target),
        cell(fields(attrs ?? {})),
      ),
    );
  }
  return table(columns, ...days.values());
}

/**
 * @param {string} user
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export function timeline(user, query, signal) {
  const action = h('input', {
    'aria-label': 'Only this action',
    placeholder: 'Any action',
    value: query.get('action'),
    size: 12,
  });
  const to = h('input', { type: 'datetime-local', value: query.get('to') });
  /** @type {string[]} The cursor of each page after the first, up to the one that is asked for. */
  let cursors = [];
  const chosen = () => ({ user, limit: pageSize, action: action.value || undefined, to: to.value || undefined });
  let asked = chosen();
  const events = new Feed('profile.events', asked, { every: 2000, signal });

  /** @param {string[]} trail */
  const turnTo = (trail) => {
    cursors = trail;
    events.ask({ ...asked, cursor: cursors.at(-1) });
  };
  const filter = () => {
    asked = chosen();
    keepInAddress({ action: action.value, to: to.value });
    turnTo([]);
  };

  const view = live(events, ({ events: page, cursor }) => {
    const trail = cursors;
    const controls = h(
      'div',
      { class: 'pager' },
      muted(`Page ${trail.length + 1}`),
      button('Newest', () => turnTo([]), { disabled: trail.length === 0 }),
      button('Newer', () => turnTo(trail.slice(0, -1)), { disabled: trail.length === 0 }),
      button('Older', () => cursor && turnTo([...trail, cursor]), { disabled: !cursor }),
    );
    return [
      (cursor !== null || trail.length > 0) && controls,
      page.length > 0 ? eventTable(page) : empty('No events.'),
    ];
  });
  return panel(
    'Timeline',
    view.element,
    form(filter, action, h('label', {}, muted('up to '), to), h('button', {}, 'Filter')),
  );
}
