// Shows what a definition makes of a sample, stage by stage.

import { h } from './dom.js';
import { count, dateTime, plural } from './format.js';
import { showJson } from './json.js';
import { badge, cell, empty, field, fields, muted, table, warningList } from './parts.js';

/** @typedef {import('./types.js').UserEvent} UserEvent */

const mostRows = 50;

/**
 * An event's fields and attrs in one map. An attr that has a field's name is called as in a definition.
 * @param {UserEvent} event
 */
function flatten({ id, user, action, target, time, attrs }) {
  const own = { user, action, target, time: time && dateTime(time), id };
  /** @type {Map<string, unknown>} */
  const all = new Map(Object.entries(own).filter(([, value]) => value != null));
  for (const [name, value] of Object.entries(attrs ?? {}))
    all.set(Object.hasOwn(own, name) ? `attrs.${name}` : name, value);
  return all;
}

/**
 * The first stage in full, and of each later one what it took out and put in.
 * @param {Map<string, unknown>} now
 * @param {Map<string, unknown> | undefined} before
 */
function stageFields(now, before) {
  if (!before) return [...now].map(([name, value]) => field(name, value));
  const changed = [...new Set([...before.keys(), ...now.keys()])].filter(
    (name) => before.has(name) !== now.has(name) || showJson(before.get(name)) !== showJson(now.get(name)),
  );
  if (changed.length === 0) return muted('No change');
  return changed.flatMap((name) => [
    before.has(name) && h('del', {}, field(name, before.get(name), 'bad')),
    now.has(name) && h('ins', {}, field(name, now.get(name), 'good')),
  ]);
}

/**
 * @param {import('./types.js').Trace} trace
 * @param {number} index
 */
function traceOf({ stages, to, outcome }, index) {
  const states = stages.map(({ event }) => flatten(event));
  const [verdict, ...why] = outcome.split(': ');
  const line = (/** @type {string} */ step, /** @type {import('./dom.js').Content} */ content) =>
    h('li', {}, h('code', {}, step), h('div', { class: 'fields' }, content));
  return h(
    'article',
    { class: 'trace', 'aria-label': `Event ${index + 1}` },
    h(
      'h3',
      {},
      `Event ${index + 1} `,
      badge(verdict === 'accepted' ? 'good' : verdict === 'rejected' ? 'bad' : 'plain', verdict),
      ' ',
      muted(why.join(': ')),
    ),
    h(
      'ol',
      {},
      stages.map(({ step }, at) => line(step, stageFields(states[at], states[at - 1]))),
      to.length > 0 &&
        line('send', [
          muted(`to ${to.join(', ')}`),
          ...(states.length > 1 ? [...(states.at(-1) ?? [])] : []).map(([name, value]) => field(name, value)),
        ]),
    ),
  );
}

/**
 * @param {import('./types.js').Preview} preview
 * @param {string} section
 * @param {import('./parts.js').Pager} pager
 */
export function previewResult({ events, profiles, rewards, warnings }, section, pager) {
  const part = (/** @type {string} */ title, /** @type {import('./dom.js').Content[]} */ ...content) =>
    h('section', { class: 'part', 'aria-label': title }, h('h3', {}, title), ...content);
  const name = (/** @type {string} */ text) => h('td', { class: 'name' }, h('strong', {}, text));

  const rest = (/** @type {unknown[]} */ all) =>
    all.length > mostRows && empty(`And ${count(all.length - mostRows)} more.`);

  const { shown, controls } = pager.cut(events);
  const accepted = events.filter(({ outcome }) => outcome === 'accepted').length;
  const stages = part(
    'Stages',
    h('p', { class: 'caption' }, `${count(accepted)} of ${plural(events.length, 'event')} accepted`),
    shown.map((trace, index) => traceOf(trace, pager.page * pager.size + index)),
    controls,
  );
  const profileRows = profiles
    .slice(0, mostRows)
    .map(({ user, features }) => h('tr', {}, name(user), cell(fields(features))));
  const features = profiles.length > 0 && part('Features', table(['User', 'Values'], profileRows), rest(profiles));
  const rewardRows = rewards
    .slice(0, mostRows)
    .map(({ rule, user, ...reward }) => h('tr', {}, name(user), name(rule), cell(fields(reward))));
  const paid =
    (rewards.length > 0 || section === 'rules') &&
    part(
      'Rewards',
      rewards.length > 0 ? table(['User', 'Rule', 'Reward'], rewardRows) : empty('This sample earns no reward.'),
      rest(rewards),
    );

  // What the edited entry itself does comes first.
  const parts =
    section === 'pipelines'
      ? [stages, features, paid]
      : section === 'features'
        ? [features, paid, stages]
        : [paid, features, stages];
  return [warningList(warnings), parts];
}
