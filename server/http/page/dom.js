/** Building elements. Strings always become text, never markup. */

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  show(element, ...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces an element's children. @param {Element} element @param {Child[]} children */
export function show(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/** @param {string} text */
export function note(text) {
  return html("p", { class: "note" }, text);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** An input or a select. @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Runs `task` soon after each call, but never twice at once or twice within `gapMs`.
 * @param {number} gapMs @param {() => unknown} task
 */
export function throttled(gapMs, task) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
        await new Promise((resolve) => setTimeout(resolve, gapMs));
      }
    } finally {
      busy = false;
    }
  };
}
