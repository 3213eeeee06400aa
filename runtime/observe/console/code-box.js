// A text area with line numbers.

import { h } from './dom.js';

export class CodeBox {
  #numbers = h('pre', { 'aria-hidden': 'true' });
  /** @type {HTMLTextAreaElement} */
  #area;

  /**
   * @param {string} label
   * @param {() => void} edited
   */
  constructor(label, edited) {
    this.#area = h('textarea', {
      'aria-label': label,
      wrap: 'off',
      spellcheck: 'false',
      autocapitalize: 'off',
      oninput: () => {
        this.#number();
        edited();
      },
      onscroll: () => (this.#numbers.scrollTop = this.#area.scrollTop),
    });
    this.element = h('div', { class: 'code-box' }, this.#numbers, this.#area);
    this.#number();
  }

  get text() {
    return this.#area.value;
  }

  /** The same text again leaves the caret where it is. */
  set text(text) {
    if (text === this.text) return;
    this.#area.value = text;
    this.#number();
  }

  /** @param {number} number From 1. */
  selectLine(number) {
    const lines = this.text.split('\n');
    const index = Math.max(1, Math.min(number, lines.length)) - 1;
    const start = lines.slice(0, index).reduce((length, line) => length + line.length + 1, 0);
    this.#area.focus();
    this.#area.setSelectionRange(start, start + lines[index].length);
    this.#area.scrollTop = (this.#area.scrollHeight * index) / lines.length - this.#area.clientHeight / 2;
  }

  #number() {
    const lines = this.text.split('\n');
    this.#numbers.textContent = lines.map((_, index) => index + 1).join('\n');
    this.#area.rows = Math.max(5, Math.min(24, lines.length + 1));
  }
}
