// Asks for a service's token.

import { call, Failure, saveToken } from './api.js';
import { h, update } from './dom.js';
import { form, muted, notice } from './parts.js';

/**
 * @param {() => void} proceed
 * @param {string} [reason] Why it is asked for again.
 */
export function signInPage(proceed, reason) {
  const input = h('input', { type: 'password', required: true, autocomplete: 'current-password' });
  const problem = h('div', { role: 'alert' }, reason && notice('warn', reason));
  const submit = async () => {
    const token = input.value.trim();
    const result = await call('auth', { token }, { token });
    if (result instanceof Failure) {
      update(
        problem,
        notice('bad', result.isFinal ? 'No service has that token.' : `Could not sign in: ${result.message}`),
      );
      input.select();
    } else {
      saveToken(token);
      proceed();
    }
  };
  return h(
    'main',
    { class: 'sign-in' },
    form(
      submit,
      h('h1', { class: 'brand' }, h('img', { src: 'console/icon.svg', alt: '' }), 'Sign in to troupe'),
      muted('The console can do what the token’s service can. The token is kept until this tab closes.'),
      h('label', {}, 'Service token', input),
      problem,
      h('button', { class: 'primary' }, 'Sign in'),
    ),
  );
}
