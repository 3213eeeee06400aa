// Compares two texts line by line.

import { h } from './dom.js';
import { empty } from './parts.js';

/** @typedef {{mark: ' ' | '-' | '+', text: string}} Line */

const mostCells = 4_000_000;

/** @param {string} text */
const linesOf = (text) => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));

/**
 * Keeps a longest common subsequence. If finding one would take too long, what lies between the common start and end
 * is given as replaced.
 * @param {string} before
 * @param {string} after
 */
export function compareLines(before, after) {
  const [left, right] = [linesOf(before), linesOf(after)];
  const shorter = Math.min(left.length, right.length);
  let head = 0;
  while (head < shorter && left[head] === right[head]) ++head;
  let tail = 0;
  while (head + tail < shorter && left.at(-1 - tail) === right.at(-1 - tail)) ++tail;
  const [old, fresh] = [left, right].map((lines) => lines.slice(head, lines.length - tail));

  const isSmall = old.length * fresh.length <= mostCells;
  // common[i][j] is how many lines old.slice(i) and fresh.slice(j) can keep.
  const common = Array.from({ length: isSmall ? old.length + 1 : 0 }, () => new Uint32Array(fresh.length + 1));
  for (let i = common.length - 2; i >= 0; --i)
    for (let j = fresh.length - 1; j >= 0; --j)
      common[i][j] = old[i] === fresh[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);

  /** @type {Line[]} */
  const lines = left.slice(0, head).map((text) => ({ mark: ' ', text }));
  for (let i = 0, j = 0; i < old.length || j < fresh.length;) {
    if (old[i] === fresh[j]) {
      lines.push({ mark: ' ', text: old[i++] });
      ++j;
    } else if (j === fresh.length || (i < old.length && (!isSmall || common[i + 1][j] >= common[i][j + 1]))) {
      lines.push({ mark: '-', text: old[i++] });
    } else {
      lines.push({ mark: '+', text: fresh[j++] });
    }
  }
  return lines.concat(left.slice(left.length - tail).map((text) => ({ mark: ' ', text })));
}

/**
 * @param {string} before
 * @param {string} after
 */
export function diff(before, after) {
  const lines = compareLines(before, after);
  if (lines.every(({ mark }) => mark === ' '))
    return empty('No line differs. Secrets are hidden, so one of those may.');
  const tags = /** @type {const} */ ({ ' ': 'span', '-': 'del', '+': 'ins' });
  return h(
    'div',
    { class: 'diff' },
    lines.map(({ mark, text }) => h(tags[mark], {}, `${mark} ${text}`)),
  );
}
