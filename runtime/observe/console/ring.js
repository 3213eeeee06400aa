// Draws the shards round a circle, each in its owner's colour.

import { svg } from './dom.js';
import { count, plural } from './format.js';

/**
 * @param {number} turn From 0 to 1, clockwise from the top.
 * @param {number} radius
 */
function point(turn, radius) {
  const angle = 2 * Math.PI * turn;
  return `${(radius * Math.sin(angle)).toFixed(2)} ${(-radius * Math.cos(angle)).toFixed(2)}`;
}

/**
 * A stretch of a circle, in two halves, since one arc cannot be the whole of it.
 * @param {number} from
 * @param {number} to
 * @param {number} radius
 */
function arc(from, to, radius) {
  const reach = (/** @type {number} */ turn) => `A${radius} ${radius} 0 0 1 ${point(turn, radius)}`;
  return `M${point(from, radius)}${reach((from + to) / 2)}${reach(to)}`;
}

/**
 * One arc for each run of shards that pass the test.
 * @param {number} total
 * @param {(shard: number) => boolean} test
 * @param {number} radius
 */
function runs(total, test, radius) {
  let path = '';
  for (let shard = 0; shard < total; ++shard) {
    const first = shard;
    while (shard < total && test(shard)) ++shard;
    if (shard > first) path += arc(first / total, shard / total, radius);
  }
  return path;
}

/**
 * @param {object} given
 * @param {(string | null)[]} given.owners Each shard's node.
 * @param {(node: string | null) => string} given.colourOf Gives a class.
 * @param {(string | null | undefined)[]} given.former Where shards that have just moved were.
 * @param {string | null} given.focus The node to pick out.
 * @param {number | undefined} given.located The shard to point at.
 */
export function ring({ owners, colourOf, former, focus, located }) {
  const total = owners.length;
  const shares = [...new Set(owners)]
    .sort()
    .map((node) => ({ node, shards: owners.filter((each) => each === node).length }));
  const describe = (/** @type {typeof shares[0]} */ { node, shards }) =>
    `${node ?? 'no owner'}: ${plural(shards, 'shard')}`;
  let before = 0;
  const bands = shares.map((share) => {
    const { node, shards } = share;
    const gap = shares.length > 1 ? Math.min(0.003, shards / total / 4) : 0;
    const sum = arc(before / total + gap, (before + shards) / total - gap, 108);
    before += shards;
    return svg(
      'g',
      { class: `${colourOf(node)} ${focus !== null && focus !== node ? 'faded' : ''}` },
      svg('title', {}, describe(share)),
      svg('path', { class: 'shards', d: runs(total, (shard) => owners[shard] === node, 140) }),
      svg('path', { class: 'share', d: sum }),
    );
  });
  const trails = [...new Set(former)].map(
    (node) =>
      node !== undefined &&
      svg('path', { class: `moved ${colourOf(node)}`, d: runs(total, (shard) => former[shard] === node, 163) }),
  );
  const inFocus = focus === null ? total : owners.filter((each) => each === focus).length;
  return svg(
    'svg',
    {
      class: 'ring',
      viewBox: '-180 -180 360 360',
      role: 'img',
      'aria-label': `The ring. ${shares.map(describe).join(', ')}`,
    },
    svg('g', {}, bands),
    svg('g', {}, trails),
    svg('text', { class: 'total', y: 6 }, count(inFocus)),
    svg(
      'text',
      { y: 30 },
      focus === null ? `shards on ${plural(shares.filter(({ node }) => node).length, 'node')}` : `shards on ${focus}`,
    ),
    located !== undefined &&
      svg('path', {
        class: 'pointer',
        d: 'M0 -160l-7 -16h14zv38',
        transform: `rotate(${(360 * (located + 0.5)) / total})`,
      }),
  );
}
