// Shows a change to a definition, and makes it once that is confirmed.

import { call, Failure } from './api.js';
import { diff } from './diff.js';
import { h, update } from './dom.js';
import { button, failureNotice, muted, notice } from './parts.js';

/**
 * @param {object} change
 * @param {string} change.title
 * @param {string} change.verb On the button that confirms it.
 * @param {string} change.before
 * @param {string} change.after
 * @param {object} change.request The fields of `definition.put`.
 * @param {AbortSignal} signal Closes the dialog.
 * @returns {Promise<{revision: number} | Failure | undefined>} Once it has closed: the last answer, if it was sent.
 */
export async function review({ title, verb, before, after, request }, signal) {
  /** @type {Promise<{revision: number} | Failure> | undefined} */
  let answer;
  const problem = h('div', { role: 'alert' });
  const send = async () => {
    confirm.disabled = true;
    update(problem);
    const result = await (answer = call('definition.put', request));
    if (!(result instanceof Failure)) return dialog.close();
    const isUnknown = result.status === 0 || result.code === 'outcome_unknown';
    update(
      problem,
      failureNotice(result),
      isUnknown && notice('warn', 'The change may have been made. The history will show it if so.'),
    );
    confirm.disabled = result.isFinal;
    cancel.focus();
  };
  const cancel = button('Cancel', () => dialog.close(), { autofocus: true });
  const confirm = button(verb, send, { class: after === '' ? 'danger' : 'primary' });
  const dialog = h(
    'dialog',
    { 'aria-label': title },
    h('h2', {}, title),
    diff(before, after),
    problem,
    h('div', { class: 'actions' }, muted('It takes effect at once, on every node.'), cancel, confirm),
  );
  const closed = new Promise((resolve) => dialog.addEventListener('close', resolve));
  const close = () => dialog.close();
  signal.addEventListener('abort', close);
  document.body.append(dialog);
  dialog.showModal();
  await closed;
  signal.removeEventListener('abort', close);
  dialog.remove();
  return answer;
}
