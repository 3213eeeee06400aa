// The versions of one definition.

import { diff } from './diff.js';
import { h } from './dom.js';
import { dateTime } from './format.js';
import { badge, button, empty, live, muted, Pager, panel } from './parts.js';

/** @typedef {import('./types.js').Version} Version */

/**
 * @param {import('./feed.js').Feed<'definition.history'>} feed
 * @param {(version: Version) => void} rollBack
 */
export function historyPanel(feed, rollBack) {
  /** @type {Set<number>} The revisions whose changes show. */
  const opened = new Set();
  /** @param {number} revision */
  const toggle = (revision) => {
    if (!opened.delete(revision)) opened.add(revision);
    view.redraw();
  };

  /** @type {Pager} */
  const pager = new Pager(10, () => view.redraw());
  const view = live(feed, ({ versions = [] }) => {
    if (versions.length === 0) return empty('There are no versions yet.');
    const { shown, controls } = pager.cut(versions);
    const items = shown.map((version) => {
      const { revision, time, service, text } = version;
      const index = versions.indexOf(version);
      const isOpen = opened.has(revision);
      const source = [time !== null && dateTime(time), service === null ? 'from the cluster file' : `by ${service}`];
      return h(
        'li',
        {},
        h(
          'div',
          { class: 'actions' },
          h('strong', {}, `Revision ${revision}`),
          text === null ? badge('plain', 'removed') : index === 0 && badge('good', 'current'),
          muted(source.filter(Boolean).join(', ')),
          index > 0 &&
            text !== null &&
            button('Roll back…', () => rollBack(version), { 'aria-label': `Roll back to revision ${revision}` }),
          button('Changes', () => toggle(revision), { 'aria-expanded': String(isOpen) }),
        ),
        isOpen && diff(versions[index + 1]?.text ?? '', text ?? ''),
      );
    });
    return [h('ol', { class: 'versions' }, items), controls];
  });
  return panel('History', view.element);
}
