// The list of pipelines, features and rules, beside the editor.

import { h } from './dom.js';
import { drafts } from './drafts.js';
import { editor } from './editor.js';
import { Feed } from './feed.js';
import { byName } from './format.js';
import { badge, choice, empty, form, heading, live, muted, panel, searchBox } from './parts.js';
import { go, href } from './route.js';

/** @typedef {import('./types.js').EntryKey} EntryKey */

/** @type {[string, string][]} */
const sections = [
  ['pipelines', 'Pipeline'],
  ['features', 'Feature'],
  ['rules', 'Rule'],
];

/** The filter stays while one entry after another is opened. */
let sought = '';

/**
 * @param {EntryKey[]} entries
 * @param {EntryKey[]} past Those that have a history.
 * @param {EntryKey} open
 */
function index(entries, past, open) {
  return sections.map(([section, title]) => {
    const namesIn = (/** @type {EntryKey[]} */ keys) =>
      new Set(keys.filter((key) => key.section === section).map(({ name }) => name));
    const [present, drafted, known] = [entries, drafts.keys(), past].map(namesIn);
    const links = [...new Set([...present, ...drafted, ...known])]
      .filter((name) => name.toLowerCase().includes(sought.toLowerCase()))
      .sort((a, b) => Number(present.has(b)) - Number(present.has(a)) || byName(a, b))
      .map((name) =>
        h(
          'a',
          {
            href: href('definitions', section, name),
            'aria-current': open.section === section && open.name === name && 'page',
          },
          h('bdi', {}, name),
          drafted.has(name) ? [' ', badge('warn', 'draft')] : !present.has(name) && [' ', muted('removed')],
        ),
      );
    return h(
      'nav',
      { 'aria-label': `${title}s` },
      h('h2', {}, `${title}s`),
      links.length > 0 ? links : h('p', { class: 'caption' }, 'None'),
    );
  });
}

/** @param {import('./types.js').Visit} visit */
export function definitionsPage({ path: [section, name], signal }) {
  const key = { section, name };
  const isOpen = Boolean(name) && sections.some(([each]) => each === section);
  const list = new Feed('definition.list', {}, { every: 2000, signal });
  const past = new Feed('definition.history', {}, { every: 10_000, signal });
  const names = live(list, ({ entries }) => index(entries, past.data?.entries ?? [], key));
  past.watch(names.redraw);
  let size = 0;
  list.watch(() => {
    const now = list.data?.entries.length ?? size;
    if (now < size) past.refresh();
    size = now;
  });
  const find = searchBox('Filter definitions', sought, () => {
    sought = find.value;
    names.redraw();
  });

  const work = h(
    'div',
    {},
    !isOpen && panel('Editor', empty('Choose a pipeline, a feature or a rule, or name a new one above.')),
  );
  list.watch(() => {
    if (isOpen && list.data && !work.firstChild) work.append(editor(key, list, names.redraw, signal));
  });

  const kind = choice('Kind of definition', sections, section, () => {});
  const fresh = h('input', {
    'aria-label': 'Name of a new definition',
    placeholder: 'Name',
    required: true,
    spellcheck: 'false',
  });
  return [
    heading(
      isOpen
        ? [h('a', { href: href('definitions') }, 'Definitions'), muted(` / ${section} / `), h('bdi', {}, name)]
        : 'Definitions',
      form(() => go('definitions', kind.value, fresh.value.trim()), kind, fresh, h('button', {}, 'New')),
    ),
    h('div', { class: 'columns definitions' }, h('div', { class: 'panel index' }, find, names.element), work),
  ];
}
