// The pieces that pages are made of.

import { h, svg, update } from './dom.js';
import { clock, count, dateTime, duration } from './format.js';
import { showJson } from './json.js';

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./types.js').Results} Results
 * @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone
 */

/**
 * @param {Content} title
 * @param {Content[]} tools
 */
export const heading = (title, ...tools) =>
  h('div', { class: 'heading' }, h('h1', {}, title), h('div', { class: 'tools' }, ...tools));

/**
 * @param {string} title
 * @param {Content} body
 * @param {Content[]} tools
 */
export function panel(title, body, ...tools) {
  const header = h('header', {}, h('h2', {}, title), h('div', { class: 'tools' }, ...tools));
  return h('section', { class: 'panel', 'aria-label': title }, header, body);
}

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export const notice = (tone, ...content) => h('div', { class: `notice ${tone}` }, ...content);

/** @param {Content[]} content */
export const empty = (...content) => h('p', { class: 'empty' }, ...content);

/** @param {Content[]} content */
export const muted = (...content) => h('span', { class: 'muted' }, ...content);

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h('span', { class: `badge ${tone}` }, text);

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {import('./dom.js').Attributes} attributes
 */
export const button = (text, onclick, attributes = {}) => h('button', { type: 'button', onclick, ...attributes }, text);

/** @param {import('./api.js').Failure} failure */
export function failureNotice({ status, method, message }) {
  return status === 403
    ? notice('plain', h('strong', {}, 'Not permitted: '), message)
    : notice('bad', h('code', {}, method), ' failed: ', message);
}

/**
 * An element that shows a feed's data, and says so when that is stale, refused or still to come.
 * @template {keyof Results} Method
 * @param {import('./feed.js').Feed<Method>} feed
 * @param {(data: Results[Method]) => Content} draw
 * @param {AbortSignal} [signal] For a feed that outlives the page.
 */
export function live(feed, draw, signal) {
  const note = h('div');
  const body = h('div', { class: 'figures' });
  const element = h('div', { class: 'live' }, note, body);
  const redraw = () => {
    const { data, failure } = feed;
    element.classList.toggle('stale', Boolean(data && failure));
    if (!failure) update(note, !data && empty('Loading…'));
    else
      update(
        note,
        data ? notice('warn', `Stale since ${clock(feed.time)}: ${failure.message}`) : failureNotice(failure),
      );
    update(body, data && draw(data));
  };
  feed.watch(redraw, signal);
  return { element, redraw };
}

/**
 * @param {string[]} columns A name that starts with `>` is of a column of numbers.
 * @param {HTMLElement[][]} groups Each is a list of rows.
 */
export function table(columns, ...groups) {
  const names = columns.map((name) =>
    h('th', { scope: 'col', class: name[0] === '>' && 'number' }, name.replace('>', '')),
  );
  const bodies = groups.map((rows) => h('tbody', {}, rows));
  return h('div', { class: 'scroll' }, h('table', {}, h('thead', {}, h('tr', {}, names)), bodies));
}

/** @param {Content[]} content */
export const cell = (...content) => h('td', {}, ...content);

/** @param {Content[]} content */
export const tightCell = (...content) => h('td', { class: 'tight' }, ...content);

/**
 * Takes no more width than it needs.
 * @param {Content[]} content
 */
export const narrowCell = (...content) => h('td', { class: 'tight least' }, ...content);

/** @param {Content[]} content */
export const numberCell = (...content) => h('td', { class: 'number' }, ...content);

/**
 * @param {number} share From 0 to 1.
 * @param {Tone} tone
 */
export function meter(share, tone) {
  const width = `${(100 * Math.min(1, Math.max(0, share || 0))).toFixed(1)}%`;
  return svg('svg', { class: `meter ${tone}`, 'aria-hidden': 'true' }, svg('rect', { width, height: '100%' }));
}

/**
 * How long ago something was, with the time itself as a tip.
 * @param {number | null | undefined} time
 */
export const age = (time) => (time ? h('span', { title: dateTime(time) }, duration(Date.now() - time)) : '–');

/**
 * A value exactly as it is: text has quotes, so that "3" is not taken for 3.
 * @param {unknown} value
 */
export const datum = (value) => h('bdi', { class: value == null ? 'datum muted' : 'datum' }, showJson(value));

/**
 * @param {string} name
 * @param {unknown} value
 * @param {string} [mark] A further class.
 */
export const field = (name, value, mark = '') =>
  h('span', { class: `field ${mark}` }, h('bdi', { class: 'muted' }, name), ' ', datum(value));

/** @param {Record<string, unknown>} values */
export const fields = (values) =>
  h(
    'div',
    { class: 'fields' },
    Object.entries(values).map(([name, value]) => field(name, value)),
  );

/** @param {import('./types.js').Warning[]} warnings */
export const warningList = (warnings) =>
  warnings.map((each) => notice('warn', each.message, each.count > 1 && ` (${count(each.count)} times)`));

/**
 * @param {string} label
 * @param {string | null} value
 * @param {() => void} oninput
 */
export const searchBox = (label, value, oninput) =>
  h('input', { type: 'search', 'aria-label': label, placeholder: label, value, spellcheck: 'false', oninput });

/**
 * @param {string} label
 * @param {[string, string][]} options Each is a value and its text.
 * @param {string | null} value
 * @param {() => void} onchange
 */
export function choice(label, options, value, onchange) {
  const items = options.map(([each, text]) => h('option', { value: each, selected: each === value }, text));
  return h('select', { 'aria-label': label, onchange }, items);
}

/**
 * @param {() => unknown} submit
 * @param {Content[]} content
 */
export function form(submit, ...content) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  return h('form', { onsubmit }, ...content);
}

/** Shows a long list a page at a time. */
export class Pager {
  page = 0;

  /**
   * @param {number} size
   * @param {() => void} redraw
   */
  constructor(size, redraw) {
    this.size = size;
    this.redraw = redraw;
  }

  /** @param {number} page */
  turnTo(page) {
    this.page = page;
    this.redraw();
  }

  /**
   * @template T
   * @param {T[]} all
   */
  cut(all) {
    const last = Math.max(0, Math.ceil(all.length / this.size) - 1);
    const page = (this.page = Math.min(this.page, last));
    const first = page * this.size;
    const shown = all.slice(first, first + this.size);
    const controls = h(
      'div',
      { class: 'pager' },
      muted(`${count(first + 1)}–${count(first + shown.length)} of ${count(all.length)}`),
      button('Previous', () => this.turnTo(page - 1), { disabled: page === 0 }),
      button('Next', () => this.turnTo(page + 1), { disabled: page === last }),
    );
    return { shown, controls: last > 0 && controls };
  }
}
