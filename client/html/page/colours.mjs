// The themes. style.css has the colours, and canvases read them from there.
import { byId, make } from "./dom.mjs";

/** @type {Map<string, string>} */
const knownColours = new Map();

/** @param {string} name of a variable in style.css */
export function colour(name) {
  const found =
    knownColours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
  knownColours.set(name, found);
  return found;
}

/**
 * Follows the system, until the button is pressed.
 * @param {() => void} repaint
 */
export function startThemes(repaint) {
  const button = byId("theme", HTMLButtonElement);
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
    knownColours.clear();
    repaint();
  };

  button.onclick = () => apply(document.documentElement.dataset.theme !== "dark");
  system.onchange = () => apply(system.matches);
  apply(system.matches);
}

/**
 * @param {string} name of a colour
 * @param {string} className
 */
export function swatch(name, className = "swatch") {
  const made = make("span", className);
  made.style.background = `var(--${name})`;
  return made;
}

/**
 * A bar that the tiers share.
 * @param {Float64Array} weights by tier
 * @param {string[]} tiers
 */
export function tierBar(weights, tiers) {
  const bar = make("div", "tiers");

  weights.forEach((weight, tier) => {
    if (weight) bar.appendChild(swatch(`tier-${tiers[tier]}`, "")).style.flex = `${weight} 0 0`;
  });
  return bar;
}
