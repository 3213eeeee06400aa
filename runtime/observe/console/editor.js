// Edits one pipeline, feature or rule.

import { Failure } from './api.js';
import { CodeBox } from './code-box.js';
import { diff } from './diff.js';
import { h, update } from './dom.js';
import { drafts } from './drafts.js';
import { Feed } from './feed.js';
import { historyPanel } from './history.js';
import { badge, button, muted, notice, panel } from './parts.js';
import { review } from './review.js';
import { trial } from './trial.js';

/** @type {Record<string, string>} What a new entry starts as. */
const templates = {
  pipelines:
    'parse: {format: csv, user: user, action: action, target: target, time: time}\ntransform:\n  - {exclude: {action: ping}}\n',
  features: 'fn: count\naction: view\ndays: 7\n',
  rules: 'action: view\nonce: ever\nemit: rewards\n',
};

/**
 * @param {import('./types.js').EntryKey} key
 * @param {Feed<'definition.list'>} list It must have had data.
 * @param {() => void} draftsChanged
 * @param {AbortSignal} signal
 */
export function editor(key, list, draftsChanged, signal) {
  const { section, name } = key;
  let entries = list.data?.entries ?? [];
  /** What the cluster has now. Revision 0 means nothing. */
  const stored = () =>
    entries.find((each) => each.section === section && each.name === name) ?? { revision: 0, text: '' };
  /** What the text in the box was made from. */
  const origin = () => drafts.get(key) ?? { revision: stored().revision, base: stored().text };
  const history = new Feed('definition.history', key, { every: 5000, signal });

  const state = h('div', { class: 'tools' });
  const conflict = h('div');
  const outcome = h('div', { role: 'status' });
  const actions = h('div', { class: 'actions' });
  const box = new CodeBox('Definition', () => {
    const { revision, base } = origin();
    update(outcome);
    setDraft({ revision, base, text: box.text });
  });

  /** @param {Failure} failure */
  const pointAt = ({ message }) => {
    const line = /^line (\d+):/.exec(message);
    if (line) box.selectLine(Number(line[1]));
  };
  const pipelines = entries.filter((each) => each.section === 'pipelines').map((each) => each.name);
  const tried = trial(key, pipelines, { text: () => box.text, refused: pointAt }, signal);

  /** @param {import('./drafts.js').Draft | undefined} draft */
  function setDraft(draft) {
    const isNeeded = draft && (draft.text !== stored().text || stored().revision === 0);
    drafts.set(key, isNeeded ? draft : undefined);
    draw();
    draftsChanged();
  }

  /**
   * Has a change reviewed and made, and says what came of it.
   * @param {Parameters<typeof review>[0]} change
   * @param {(revision: number) => string} done
   * @param {string} [applied] The draft that it uses up.
   */
  async function make(change, done, applied) {
    const result = await review(change, signal);
    if (result === undefined) return;
    await list.refresh();
    if (result instanceof Failure) {
      update(outcome, notice('bad', result.message));
      return pointAt(result);
    }
    if (applied !== undefined && drafts.get(key)?.text === applied) setDraft(undefined);
    update(outcome, notice('good', done(result.revision)));
  }

  function apply() {
    const { revision, base } = origin();
    const { text } = box;
    const change = {
      title: `Apply ${name}`,
      verb: 'Apply',
      before: base,
      after: text,
      request: { ...key, revision, text },
    };
    return make(change, (made) => `Applied as revision ${made}.`, text);
  }

  function remove() {
    const { revision, text } = stored();
    const change = {
      title: `Remove ${name}`,
      verb: 'Remove',
      before: text,
      after: '',
      request: { ...key, revision, remove: true },
    };
    return make(change, () => 'Removed. The history can bring it back.');
  }

  /** @param {import('./types.js').Version} version */
  function rollBack(version) {
    const { revision, text } = stored();
    const title = `Roll ${name} back to revision ${version.revision}`;
    const change = {
      title,
      verb: 'Roll back',
      before: text,
      after: version.text ?? '',
      request: { ...key, revision, restore: version.revision },
    };
    return make(change, (made) => `Rolled back to revision ${version.revision}, as revision ${made}.`);
  }

  const discard = () => confirm(`Discard the draft of ${name}?`) && setDraft(undefined);

  function draw() {
    const now = stored();
    const draft = drafts.get(key);
    const exists = now.revision !== 0;
    const isRemoved = !exists && Boolean(history.data?.versions?.length);
    const isBehind = draft !== undefined && draft.revision !== now.revision;
    box.text = draft?.text ?? (exists || isRemoved ? now.text : templates[section]);
    tried.markAge();
    update(
      state,
      draft && badge('warn', 'draft'),
      muted(exists ? `revision ${now.revision}` : isRemoved ? 'removed' : 'new'),
    );
    update(
      conflict,
      isBehind && [
        notice(
          'warn',
          `This was ${exists ? 'changed' : 'removed'} after your draft began. Applying the draft would undo the following.`,
        ),
        diff(draft.base, now.text),
        h(
          'div',
          { class: 'actions' },
          button('Go on with my draft', () => setDraft({ ...draft, revision: now.revision, base: now.text })),
        ),
      ],
    );
    update(
      actions,
      button('Remove…', remove, { disabled: !exists, class: 'apart' }),
      button('Discard draft', discard, { disabled: !draft }),
      button('Review and apply…', apply, {
        class: 'primary',
        disabled: isBehind || (exists && !draft) || box.text.trim() === '',
      }),
    );
  }

  list.watch(() => {
    const { revision } = stored();
    entries = list.data?.entries ?? entries;
    if (stored().revision !== revision) history.refresh();
    // A draft that the cluster has come to agree with is no longer one.
    if (drafts.get(key)?.text === stored().text) setDraft(drafts.get(key));
    else draw();
  });
  history.watch(draw);

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    tried.run();
  };
  const definition = panel('Definition', [box.element, conflict, outcome, actions], state);
  return h('div', { class: 'stack', onkeydown }, definition, tried.element, historyPanel(history, rollBack));
}
