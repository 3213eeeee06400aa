// The terminals by agent, with their state and quota.

import { h } from './dom.js';
import { Feed } from './feed.js';
import { byName, count, words } from './format.js';
import {
  age,
  badge,
  cell,
  empty,
  heading,
  live,
  meter,
  muted,
  numberCell,
  Pager,
  panel,
  searchBox,
  table,
  tightCell,
} from './parts.js';
import { href, keepInAddress } from './route.js';

/**
 * @typedef {import('./types.js').Terminal} Terminal
 * @typedef {import('./types.js').Limit} Limit
 */

const columns = ['Terminal', 'State', '>For', 'Held by', 'Node', 'Host', 'Quota left'];

/** @param {Limit} limit */
const isLongQuota = ({ per }) => per === 'day' || per === 'month';

/** @param {Limit} limit */
const isLow = (limit) => isLongQuota(limit) && Number(limit.left) < Number(limit.commands) / 10;

/** @param {Terminal} terminal */
const isLoggedIn = ({ state }) => state === 'logged_in';

/** @param {Terminal} terminal */
const hasFailed = ({ state }) => state.endsWith('_failed');

/** @type {{name: string, title: string, tone?: string, test: (terminal: Terminal) => boolean}[]} */
const filters = [
  { name: '', title: 'All', test: () => true },
  { name: 'logged_in', title: 'Logged in', test: isLoggedIn },
  { name: 'held', title: 'Held', test: ({ held }) => Boolean(held) },
  { name: 'failed', title: 'Failed', tone: 'bad', test: hasFailed },
  { name: 'other', title: 'Connecting or out', test: (each) => !isLoggedIn(each) && !hasFailed(each) },
  { name: 'low', title: 'Under 10% of quota', tone: 'warn', test: ({ limits = [] }) => limits.some(isLow) },
];

/** @param {Limit} limit */
function quota(limit) {
  const { commands, per, left } = limit;
  return h(
    'div',
    { class: 'quota' },
    count(left),
    muted(` of ${count(commands)} / ${per}`),
    meter(Number(left) / Number(commands), isLow(limit) ? 'bad' : 'info'),
  );
}

/** @param {Terminal} terminal */
function terminalRow(terminal) {
  const { state, reason, tags = [], limits = [] } = terminal;
  const tone = isLoggedIn(terminal) ? 'good' : hasFailed(terminal) ? 'bad' : state === 'logged_out' ? 'plain' : 'warn';
  // A terminal that is logged in may still have something to say, such as that it is resting.
  const isRoutine = isLoggedIn(terminal) && reason === 'the host accepted the login';
  return h(
    'tr',
    {},
    cell(
      h('strong', {}, terminal.terminal_no),
      tags.map((tag) => [' ', h('bdi', { class: 'field' }, tag)]),
    ),
    cell(badge(tone, words(state)), !isRoutine && reason && h('small', {}, reason)),
    numberCell(age(terminal.since)),
    cell(terminal.holder ?? '–'),
    tightCell(terminal.node ?? '–'),
    tightCell(terminal.host ?? '–'),
    cell(limits.length > 0 ? h('div', { class: 'quotas' }, limits.map(quota)) : muted('No limit')),
  );
}

/**
 * @param {string} agent
 * @param {Terminal[]} own All of its terminals, whatever the filter.
 */
function agentRow(agent, own) {
  const facts = [
    `${count(own.filter(isLoggedIn).length)} of ${count(own.length)} logged in`,
    `${count(own.filter(({ held }) => held).length)} held`,
  ];
  const name = h('a', { href: href('terminals', agent) }, agent);
  return h(
    'tr',
    { class: 'group' },
    h('th', { colspan: columns.length, scope: 'rowgroup' }, name, muted(facts.join(' · '))),
  );
}

/**
 * @param {Terminal[]} shown
 * @param {Terminal[]} all
 */
function agentTable(shown, all) {
  const groups = [...new Set(shown.map(({ agent_id }) => agent_id))].map((agent) => {
    const isOwn = (/** @type {Terminal} */ { agent_id }) => agent_id === agent;
    return [agentRow(agent, all.filter(isOwn)), ...shown.filter(isOwn).map(terminalRow)];
  });
  return table(columns, ...groups);
}

/** @param {import('./types.js').Visit} visit */
export function terminalsPage({ path: [agent], query, signal }) {
  const list = new Feed('terminal.list', agent ? { agent_id: agent } : {}, { every: 2000, signal });
  list.watch(() =>
    list.data?.terminals.sort((a, b) => byName(a.agent_id, b.agent_id) || byName(a.terminal_no, b.terminal_no)),
  );

  let filter = filters.find(({ name }) => name === query.get('show')) ?? filters[0];
  const choose = (chosen = filter) => {
    filter = chosen;
    keepInAddress({ show: filter.name, find: find.value });
    pager.turnTo(0);
  };
  const find = searchBox('Filter by terminal, agent, tag or node', query.get('find'), () => choose());
  /** @type {Pager} */
  const pager = new Pager(100, () => view.redraw());

  const view = live(list, ({ terminals }) => {
    const sought = find.value.trim().toLowerCase();
    const found = terminals.filter((each) =>
      [each.terminal_no, each.agent_id, each.node, each.host, ...(each.tags ?? [])].some((text) =>
        text?.toLowerCase().includes(sought),
      ),
    );
    const tiles = filters.map((each) => {
      const number = found.filter(each.test).length;
      const attributes = {
        class: `tile ${(number > 0 && each.tone) || ''}`,
        'aria-pressed': String(each === filter),
        onclick: () => choose(each),
      };
      return h('button', attributes, muted(each.title), ' ', h('strong', {}, count(number)));
    });
    const { shown, controls } = pager.cut(found.filter(filter.test));
    const nothing = terminals.length > 0 ? 'No terminal matches.' : 'There are no terminals.';
    return h(
      'div',
      { class: 'stack' },
      h('div', { class: 'tiles' }, tiles),
      panel('By agent', shown.length > 0 ? agentTable(shown, terminals) : empty(nothing), controls),
    );
  });
  return [
    heading(agent ? [h('a', { href: href('terminals') }, 'Terminals'), muted(' / '), agent] : 'Terminals', find),
    view.element,
  ];
}
