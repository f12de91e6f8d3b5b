// Numbers and places as people read them.

/**
 * @param {number} value
 * @param {[number, string][]} units from the largest
 */
function inUnits(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units[units.length - 1];
  const scaled = value / size;
  return `${scaled.toFixed(size === 1 || scaled >= 100 ? 0 : scaled >= 10 ? 1 : 2)} ${name}`;
}

/** @param {number} ns */
export function duration(ns) {
  if (ns >= 600e9)
    return inUnits(ns, [
      [3600e9, "h"],
      [60e9, "min"],
    ]);
  return inUnits(ns, [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
    [1, "ns"],
  ]);
}

/**
 * @param {number} weight
 * @param {import("./data.mjs").Facts} facts
 */
export function amount(weight, facts) {
  if (facts.unit === "ns") return duration(weight);
  return inUnits(weight, [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [1024, "KiB"],
    [1, "B"],
  ]);
}

/**
 * Never rounds to all or to nothing.
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
  if (!part) return "0%";
  if (part >= whole) return "100%";
  const percent = (100 * part) / whole;
  return percent < 0.05 ? "<0.1%" : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * Where an owner is from. Only its column tells an anonymous function from others on its line.
 * @param {import("./data.mjs").Owner} owner
 * @param {string} file
 */
export function origin(owner, file = baseName(owner.file)) {
  if (owner.kind === "unnamed") return owner.reason;
  if (!owner.line) return file;
  return `${file}:${owner.line}${owner.name === "(anonymous)" && owner.column ? `:${owner.column}` : ""}`;
}

/**
 * An owner's name at each length, from the longest.
 * @param {import("./data.mjs").Owner} owner
 */
export function labelsOf({ kind, name, shortName, folds }) {
  const bare = /(?:::|\.)([\w$~]+)(?:<[^:]*>|\([^()]*\))?$/.exec(shortName)?.[1];
  const labels = kind === "function" && bare ? [name, shortName, bare] : [name, shortName];
  return labels.map((label) => (folds ? `${label} ▸` : label));
}

/**
 * The first label that leaves room on a line for more.
 * @param {string[]} labels
 */
export function briefly(labels) {
  return labels.find((label) => label.length <= 80) ?? labels[labels.length - 1];
}

/**
 * "optimized 90.0%, baseline 10.0%"
 * @param {ArrayLike<number>} weights by tier
 * @param {string[]} tiers
 */
export function tierShares(weights, tiers) {
  const parts = Array.from(weights, (weight, tier) => ({ weight, name: tiers[tier] }));
  const whole = parts.reduce((sum, part) => sum + part.weight, 0);

  return parts
    .filter(({ weight, name }) => weight && name !== "none")
    .sort((a, b) => b.weight - a.weight)
    .map(({ weight, name }) => (weight === whole ? name : `${name} ${share(weight, whole)}`))
    .join(", ");
}

/**
 * The local time, with the date if asked.
 * @param {number} ms
 * @param {boolean} dated
 */
export function clockTime(ms, dated) {
  const text = new Date(ms).toLocaleString("sv");
  return dated ? text : text.slice(-8);
}
