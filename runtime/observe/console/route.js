// Addresses within the console, such as #users/u1 or #terminals?state=login_failed.

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute() {
  const [path, ...rest] = location.hash.slice(1).split('?');
  return { path: path.split('/').map(decode), query: new URLSearchParams(rest.join('?')) };
}

/** @param {string[]} path */
export const href = (...path) => `#${path.map(encodeURIComponent).join('/')}`;

/** @param {string[]} path */
export function go(...path) {
  location.hash = href(...path);
}

/**
 * Keeps a page's filters in its address, without opening it again. Empty ones are left out.
 * @param {Record<string, string>} filters
 */
export function keepInAddress(filters) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
  history.replaceState(null, '', href(...currentRoute().path) + (query && `?${query}`));
}
