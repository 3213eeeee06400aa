// Starts the console: signs in if the node asks for that, and opens the page that the address names.

import { alertsPage } from './alerts.js';
import { call, Failure, link, savedToken, saveToken } from './api.js';
import { clusterPage } from './cluster.js';
import { definitionsPage } from './definitions.js';
import { h } from './dom.js';
import { discardDrafts, hasDrafts } from './drafts.js';
import { Feed } from './feed.js';
import { setZone } from './format.js';
import { banners, header } from './frame.js';
import { empty } from './parts.js';
import { currentRoute } from './route.js';
import { signInPage } from './sign-in.js';
import { streamsPage } from './streams.js';
import { terminalsPage } from './terminals.js';
import { usersPage } from './users.js';
import { volumePage } from './volume.js';

const pages = [
  { name: 'cluster', title: 'Cluster', open: clusterPage },
  { name: 'terminals', title: 'Terminals', open: terminalsPage },
  { name: 'users', title: 'Users', open: usersPage },
  { name: 'volume', title: 'Volume', open: volumePage },
  { name: 'streams', title: 'Streams', open: streamsPage },
  { name: 'alerts', title: 'Alerts', open: alertsPage },
  { name: 'definitions', title: 'Definitions', open: definitionsPage },
];

let session = new AbortController();

/** Stops everything that the last token began. */
function newSession() {
  session.abort();
  session = new AbortController();
  return session.signal;
}

/** @param {string} [reason] */
function askForToken(reason) {
  newSession();
  saveToken(null);
  document.title = 'Sign in · troupe';
  document.body.replaceChildren(signInPage(start, reason));
  document.querySelector('input')?.focus();
}

function signOut() {
  if (hasDrafts() && !confirm('Sign out, and discard the drafts that are not applied?')) return;
  discardDrafts();
  askForToken();
}

async function start() {
  const signal = newSession();
  const token = savedToken();
  const status = new Feed('cluster.status', {}, { every: 1000, timeout: 5000, signal });
  status.watch(() => status.data && setZone(status.data.timezone));
  const [identity] = await Promise.all([token === null ? null : call('auth', { token }, { signal }), status.started]);
  if (signal.aborted) return;

  const alerts = new Feed('alert.list', {}, { every: 2000, signal });
  const service = identity && (identity instanceof Failure ? '' : identity.service);
  const top = header({ pages, status, alerts, service, signOut });
  const main = h('main', { tabindex: -1 });
  document.body.replaceChildren(top.element, banners(status, signal), main);

  let visit = new AbortController();
  const open = () => {
    visit.abort();
    visit = new AbortController();
    const { path, query } = currentRoute();
    const page = pages.find(({ name }) => name === (path[0] || 'cluster'));
    top.markCurrent(page?.name);
    document.title = [path.slice(1).at(-1), page?.title, status.data?.name, 'troupe'].filter(Boolean).join(' · ');
    const given = { path: path.slice(1), query, signal: visit.signal, status, alerts };
    main.replaceChildren(...(page ? page.open(given) : [empty('There is no such page.')]));
    const first = main.querySelector('[autofocus]');
    (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  addEventListener('hashchange', open, { signal });
  signal.addEventListener('abort', () => visit.abort());
  open();
}

link.addEventListener('unauthorized', () => askForToken(savedToken() ? 'The token is no longer accepted.' : undefined));

addEventListener('beforeunload', (event) => hasDrafts() && event.preventDefault());

addEventListener('keydown', (event) => {
  const search = document.querySelector('main input[type=search]');
  const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping || !(search instanceof HTMLInputElement)) return;
  event.preventDefault();
  search.focus();
  search.select();
});

start();
