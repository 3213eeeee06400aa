// Tries the text in the editor on a sample. Nothing is stored.

import { call, Failure } from './api.js';
import { CodeBox } from './code-box.js';
import { h, update } from './dom.js';
import { samples } from './drafts.js';
import { button, choice, empty, failureNotice, muted, notice, Pager, panel } from './parts.js';
import { previewResult } from './preview.js';

const example = '{"user": "u1", "action": "view", "target": "s1", "attrs": {"stars": 3}}\n';

/**
 * @param {import('./types.js').EntryKey} key
 * @param {string[]} pipelines Those that a feature's or a rule's sample may go through first.
 * @param {{text: () => string, refused: (failure: Failure) => void}} editor
 * @param {AbortSignal} signal
 */
export function trial(key, pipelines, editor, signal) {
  const isPipeline = key.section === 'pipelines';
  const request = () => ({ ...key, text: editor.text(), sample: sample.text, pipeline: route.value || undefined });
  /** @type {{asked: string, answer?: import('./types.js').Preview | Failure} | undefined} */
  let latest;

  const note = h('div', { role: 'status' });
  const result = h('div');
  const pager = new Pager(10, () => draw());
  const markAge = () => {
    const isOld = latest?.answer !== undefined && latest.asked !== JSON.stringify(request());
    update(note, isOld && notice('plain', 'The definition or the sample has changed since this preview.'));
  };
  const draw = () => {
    const answer = latest?.answer;
    if (!answer)
      update(
        result,
        empty(latest ? 'Running…' : 'Preview runs the sample through the text above, and stores nothing.'),
      );
    else update(result, answer instanceof Failure ? failureNotice(answer) : previewResult(answer, key.section, pager));
    markAge();
  };
  const run = async () => {
    const fields = request();
    /** @type {typeof latest} */
    const mine = (latest = { asked: JSON.stringify(fields) });
    pager.turnTo(0);
    mine.answer = await call('definition.preview', fields, { signal });
    if (mine !== latest) return;
    draw();
    if (mine.answer instanceof Failure && fields.text === editor.text()) editor.refused(mine.answer);
  };

  const keep = () => {
    samples.set(key, { text: sample.text, pipeline: route.value });
    markAge();
  };
  const kept = samples.get(key);
  const sample = new CodeBox('Sample', keep);
  sample.text = kept?.text ?? (isPipeline ? '' : example);
  const routes = pipelines.map((name) => /** @type {[string, string]} */ ([name, `Through ${name}`]));
  const route = choice(
    'Pipeline for the sample',
    [['', 'As events'], ...(isPipeline ? [] : routes)],
    kept?.pipeline ?? '',
    keep,
  );
  const hint = isPipeline
    ? 'Records in its format, such as CSV with a header. With no parse, events as JSON lines.'
    : 'Events as JSON lines, or records of the chosen pipeline.';
  draw();

  const picker = !isPipeline && routes.length > 0 && route;
  const actions = h('div', { class: 'actions' }, muted(hint), button('Preview', run, { title: 'Ctrl+Enter' }));
  return {
    run,
    markAge,
    element: h(
      'div',
      { class: 'columns trial' },
      panel('Sample', [sample.element, actions], picker),
      panel('Preview', [note, result]),
    ),
  };
}
