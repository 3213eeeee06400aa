// What is above every page: the navigation, and banners about the whole cluster.

import { link } from './api.js';
import { h, update } from './dom.js';
import { clock, count, zone } from './format.js';
import { badge, button, muted, notice } from './parts.js';
import { href } from './route.js';

/** @typedef {import('./types.js').Visit} Visit */

/** @param {Visit['status']} status */
function health({ data, failure }) {
  if (failure?.status === 403) return null;
  if (failure || !data) return badge('plain', 'unknown');
  if (data.trouble) return badge('bad', 'in trouble');
  const down = data.nodes.filter(({ state }) => state === 'down').length;
  if (down > 0) return badge('bad', `${down} down`);
  if (data.paused) return badge('warn', 'paused');
  return data.ready ? badge('good', 'ready') : badge('warn', 'settling');
}

/**
 * @param {object} given
 * @param {{name: string, title: string}[]} given.pages
 * @param {Visit['status']} given.status
 * @param {Visit['alerts']} given.alerts
 * @param {string | null} given.service Null if no token is in use.
 * @param {() => void} given.signOut
 */
export function header({ pages, status, alerts, service, signOut }) {
  const firing = h('span');
  alerts.watch(() => {
    const number = alerts.data?.firing.length;
    update(firing, number ? h('span', { class: 'tally', title: 'Alerts that are firing' }, count(number)) : null);
  });
  const links = pages.map(({ name, title }) => h('a', { href: href(name) }, title, name === 'alerts' && firing));
  const summary = h('div', { class: 'summary' });
  status.watch(() =>
    update(
      summary,
      h('strong', {}, status.data?.name),
      health(status),
      h('span', { class: 'muted', title: 'The zone of all times here' }, zone),
    ),
  );
  const element = h(
    'header',
    { class: 'top' },
    h('a', { class: 'brand', href: href('cluster') }, h('img', { src: 'console/icon.svg', alt: '' }), 'troupe'),
    h('nav', { 'aria-label': 'Pages' }, links),
    summary,
    service !== null && h('div', { class: 'tools' }, muted(service), button('Sign out', signOut)),
  );
  /** @param {string | undefined} current */
  const markCurrent = (current) =>
    links.forEach((each, index) => each.setAttribute('aria-current', pages[index].name === current ? 'page' : 'false'));
  return { element, markCurrent };
}

/**
 * @param {Visit['status']} status
 * @param {AbortSignal} signal
 */
export function banners(status, signal) {
  const element = h('div', { class: 'banners', role: 'alert' });
  let silentSince = 0;
  const draw = () => {
    const { trouble, paused } = status.data ?? {};
    update(
      element,
      silentSince > 0 &&
        notice(
          'bad',
          h('strong', {}, `${location.host} has not answered since ${clock(silentSince)}. `),
          'What you see is stale. The console keeps trying, and any other node serves it too.',
        ),
      trouble && notice('bad', h('strong', {}, 'This node is in trouble: '), trouble),
      paused &&
        notice(
          'warn',
          h('strong', {}, 'The cluster is paused after a restore. '),
          'It goes on after ',
          h('code', {}, 'cluster.resume'),
          '.',
        ),
    );
  };
  /** @param {number} since */
  const setSilence = (since) => {
    if (since === silentSince) return;
    silentSince = since;
    draw();
  };
  link.addEventListener('silent', () => setSilence(silentSince || Date.now()), { signal });
  link.addEventListener('answered', () => setSilence(0), { signal });
  status.watch(draw);
  return element;
}
