// Draws one action's counts against its baseline.

import { svg } from './dom.js';
import { compact, day, minute } from './format.js';

/**
 * The least round number that is no less than `value`, and whose half is whole.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return (
    [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10]
      .map((factor) => Math.round(factor * unit))
      .find((top) => top >= value && top % 2 === 0) ?? value
  );
}

/**
 * The outline of bars that are one unit wide.
 * @param {number[]} values
 * @param {number} left
 */
const bars = (values, left) => `M${left} 0${values.map((value) => `V${-value}h1`).join('')}V0z`;

/**
 * A line through the middle of each bar's place, with a gap at each null.
 * @param {(number | null)[]} values
 */
function line(values) {
  const reach = (/** @type {number | null} */ value, /** @type {number} */ index) => {
    if (value === null) return '';
    const start = values[index - 1] == null ? `M${index} ${-value}` : '';
    return `${start}L${index + 0.5} ${-value}${values[index + 1] == null ? 'h.5' : ''}`;
  };
  return values.map(reach).join('');
}

/**
 * The buckets that start at round times, and their labels.
 * @param {{from: number, step: number}} volume
 * @param {number} buckets
 * @param {number} most
 */
export function timeMarks({ from, step }, buckets, most) {
  const minutes = (buckets * step) / 60_000;
  const every = [10, 15, 30, 60, 120, 180, 360, 720].find((each) => minutes / each <= most) ?? 1440;
  return Array.from({ length: buckets }, (_, index) => index).flatMap((index) => {
    const time = from + index * step;
    const label = minute(time);
    const [hour, rest] = label.split(':').map(Number);
    return (hour * 60 + rest) % every === 0 ? [{ index, label: label === '00:00' ? day(time).slice(5) : label }] : [];
  });
}

/**
 * @param {import('./types.js').Series} series
 * @param {ReturnType<typeof timeMarks>} marks
 * @param {number | null} cursor The bucket that is being read.
 * @param {(bucket: number | null) => void} moveCursor
 */
export function chart({ action, counts, baseline }, marks, cursor, moveCursor) {
  const buckets = counts.length;
  const last = buckets - 1;
  const top = roundUp(Math.max(...counts, ...baseline.map(Number)));
  const across = (/** @type {number} */ index) => `${((100 * index) / buckets).toFixed(2)}%`;
  const moveTo = (/** @type {number} */ index) => moveCursor(Math.max(0, Math.min(last, index)));

  /** @param {PointerEvent & {currentTarget: Element}} event */
  const onpointermove = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    moveTo(Math.floor(((clientX - left) / width) * buckets));
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const stride = event.shiftKey ? 12 : 1;
    const move = { ArrowLeft: -stride, ArrowRight: stride, Home: -buckets, End: buckets }[event.key];
    if (move === undefined || event.altKey) return;
    event.preventDefault();
    moveTo((cursor ?? buckets) + move);
  };
  const leave = () => moveCursor(null);

  const label = `Events with the action ${action}, against their baseline. The arrow keys read each bucket.`;
  return svg(
    'svg',
    {
      class: 'chart',
      role: 'img',
      'aria-label': label,
      tabindex: 0,
      onpointermove,
      onkeydown,
      onpointerleave: leave,
      onblur: leave,
    },
    [0, 50, 100].map((down) => [
      svg('line', { class: 'rule', x2: '100%', y1: `${down}%`, y2: `${down}%` }),
      svg('text', { class: 'level', x: -8, y: `${down}%`, dy: 4 }, compact(top * (1 - down / 100))),
    ]),
    svg(
      'svg',
      { viewBox: `0 ${-top} ${buckets} ${top}`, preserveAspectRatio: 'none' },
      svg('path', { class: 'counts', d: bars(counts.slice(0, last), 0) }),
      svg('path', { class: 'filling', d: bars(counts.slice(last), last) }),
      svg('path', { class: 'baseline', d: line(baseline) }),
    ),
    marks.map(({ index, label }) => svg('text', { class: 'hour', x: across(index), y: '100%', dy: 17 }, label)),
    cursor !== null && svg('line', { class: 'cursor', x1: across(cursor + 0.5), x2: across(cursor + 0.5), y2: '100%' }),
  );
}
