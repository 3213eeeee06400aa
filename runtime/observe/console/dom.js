// Builds and updates elements. A string only ever becomes a text node or an attribute's value, never markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Child | (Child | Child[])[]} Content
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 *   A function is a handler, such as `onclick`. False, null and undefined leave the attribute out.
 */

/** @type {WeakMap<Element, Record<string, unknown>>} */
const handlers = new WeakMap();

/** @param {Content[]} content */
function nodesOf(content) {
  return content.flat(2).flatMap((child) => (typeof child === 'string' ? [new Text(child)] : child ? [child] : []));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function build(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') handlers.set(element, { ...handlers.get(element), [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : String(value));
  }
  Object.assign(element, handlers.get(element));
  for (const node of nodesOf(content)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return build(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);
}

/**
 * Makes an element's children look like `content`, changing as little as it can, so that focus, selection and
 * scrolling survive a refresh. The nodes given may be thrown away: keep no reference to them.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function update(parent, ...content) {
  matchChildren(parent, nodesOf(content));
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function matchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element && node instanceof Element) matchElement(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  for (const old of present.slice(wanted.length)) old.remove();
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function matchElement(old, wanted) {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name in handlers.get(old)) Reflect.set(old, name, null);
  handlers.set(old, handlers.get(wanted) ?? {});
  Object.assign(old, handlers.get(old));
  matchChildren(old, [...wanted.childNodes]);
}
