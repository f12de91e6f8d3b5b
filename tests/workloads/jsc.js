// @bun
// jsc.js SCENE SECONDS, for both jsc and Bun. The first line keeps Bun from rewriting the file.
/* global gc, Bun */
"use strict";

const IS_BUN = typeof Bun !== "undefined";
const [SCENE, SECONDS] = IS_BUN ? process.argv.slice(2) : globalThis.arguments;
const keepApart = (IS_BUN ? process.getBuiltinModule("bun:jsc") : globalThis).noInline;
const collect = IS_BUN ? () => Bun.gc(true) : gc;
const evaluate = eval; // in the global scope
const STEPS = 20000;

/** @param {() => unknown} work @returns {void} */
function repeat(work) {
  for (const end = Date.now() + 1000 * Number(SECONDS); Date.now() < end; ) work();
}

// Each step of these waits for the one before, so all three go at one speed wherever they lie.

/** @param {number} sum @returns {number} */
function burn50(sum) {
  for (let i = 0; i < 5 * STEPS; i++) sum = Math.imul(sum, 1103515245) ^ i;
  return sum;
}

/** @param {number} sum @returns {number} */
function burn30(sum) {
  for (let i = 0; i < 3 * STEPS; i++) sum = Math.imul(sum, 1103515247) ^ i;
  return sum;
}

/** @param {number} sum @returns {number} */
function burn20(sum) {
  for (let i = 0; i < 2 * STEPS; i++) sum = Math.imul(sum, 1103515249) ^ i;
  return sum;
}

/** @returns {number} */
function round() {
  return burn20(burn30(burn50(1))) + 1;
}

/** @param {number} sum @returns {number} */
function inner(sum) {
  return burn20(sum) + 1;
}

/** @param {number} sum @returns {number} */
function spin(sum) {
  for (let i = 0; i < 2 * STEPS; i++) sum = Math.imul(sum, 1103515251) ^ i;
  return sum;
}

/** @param {number} sum @returns {number} */
function middle(sum) {
  return inner(sum) + spin(sum);
}

/** @returns {number} */
function outer() {
  return middle(1) + 1;
}

const TEXT = "ab".repeat(2000);
const SHAPES = Array.from({ length: 600 }, (_, i) => ({ [`key${i % 6}`]: i, size: i }));

/** @returns {number} */
function match() {
  return Number(/[ab]+[cd]/y.test(TEXT));
}

/** @returns {number} */
function lookUp() {
  let sum = 0;
  for (let i = 0; i < SHAPES.length; i++) sum += SHAPES[i].size;
  return sum;
}

/** @param {number} a @param {number} b @returns {number} */
function compare(a, b) {
  return (burn20(a) & 0) + a - b;
}

/** @returns {string} */
function throughEngine() {
  return JSON.stringify([1], (key, value) => (compare(1, 2), value));
}

/** Code that is soon collected. Its name, script and line all tell its number. @returns {void} */
function churn() {
  const n = (churn.count = (churn.count ?? 0) + 1);
  const name = `made${String(n).padStart(6, "0")}`;
  const loop = "let s = 0; for (let i = 0; i < 200000; i++) s = (s * 3 + i) | 0; return s;";
  const gap = "\n".repeat(n % 7).padStart(7);
  evaluate(`${gap}(function ${name}() { ${loop} })(); 0\n//# sourceURL=${name}.js`);
  if (n % 4 === 0) collect();
}

const SCENES = {
  split: () => repeat(round),
  inlined: () => repeat(outer),
  kinds: () => repeat(() => match() + lookUp() + lookUp() + lookUp()),
  engine: () => repeat(throughEngine),
  churn: () => repeat(churn),
  nested: () =>
    evaluate(`
      repeat(() => burn50(1) + (0, eval)("burn30(1) + 1\\n//# sourceURL=inside.js"));
      0\n//# sourceURL=outside.js`),
};

Object.assign(globalThis, { repeat, burn50, burn30 });
[repeat, burn50, burn30, burn20, outer, compare, match, lookUp].forEach((each) => keepApart(each));
SCENES[SCENE]();
