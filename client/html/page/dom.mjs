// The document. Text only ever enters it as text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`it has no "${id}"`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  byId(id, HTMLElement).textContent = text;
}

/**
 * Clears a canvas, and gives it a pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);

  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/**
 * Handles the keys that `actions` has, and leaves the browser's shortcuts alone.
 * @param {HTMLElement} target
 * @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
      return;
    if (event.key.length === 1 && event.target instanceof HTMLInputElement) return;
    if (event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
