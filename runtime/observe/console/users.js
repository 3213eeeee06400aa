// One user's profile and timeline.

import { placeText } from './cluster.js';
import { h } from './dom.js';
import { Feed } from './feed.js';
import { byName, count } from './format.js';
import { badge, datum, empty, form, heading, live, muted, panel } from './parts.js';
import { go, href } from './route.js';
import { timeline } from './timeline.js';

/** @param {import('./types.js').Results['profile.get']} profile */
function featureList({ known, features, partial = [] }) {
  if (!known) return empty('Nothing is known of this user.');
  const names = Object.keys(features).sort(byName);
  if (names.length === 0) return empty('No feature is defined.');
  const items = names.map((name) =>
    h(
      'div',
      {},
      h(
        'dt',
        {},
        h('a', { href: href('definitions', 'features', name) }, name),
        partial.includes(name) && [' ', badge('warn', 'partial')],
      ),
      h('dd', {}, datum(features[name])),
    ),
  );
  return h('dl', { class: 'features' }, items);
}

/** @param {AbortSignal} signal */
function busiest(signal) {
  const awake = new Feed('actor.list', { kind: 'profile', busiest: true, limit: 24 }, { every: 10_000, signal });
  return live(awake, ({ actors }) => {
    if (actors.length === 0) return empty('No profile is awake.');
    const links = actors.map(({ key, rate }) =>
      h('a', { href: href('users', key) }, h('bdi', {}, key), ' ', muted(`${count(rate)}/s`)),
    );
    return h('div', { class: 'people' }, links);
  }).element;
}

/** @param {import('./types.js').Visit} visit */
export function usersPage({ path: [user], query, signal }) {
  const id = h('input', {
    type: 'search',
    'aria-label': 'User id',
    placeholder: 'User id',
    required: true,
    spellcheck: 'false',
    autofocus: !user,
  });
  const search = form(() => go('users', id.value), id, h('button', {}, 'Open'));
  if (!user) return [heading('Users', search), panel('Busiest profiles', busiest(signal))];

  const profile = live(new Feed('profile.get', { user }, { every: 2000, signal }), featureList);
  const place = live(new Feed('cluster.locate', { user }, { every: 5000, signal }), (found) =>
    h('p', { class: 'caption' }, placeText(found)),
  );
  return [
    heading([h('a', { href: href('users') }, 'Users'), muted(' / '), h('bdi', {}, user)], search),
    h(
      'div',
      { class: 'columns profile' },
      panel('Profile', [profile.element, place.element]),
      timeline(user, query, signal),
    ),
  ];
}
