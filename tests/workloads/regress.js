// regress.js SECONDS EXTRA: repeats the same work in four functions for SECONDS of CPU time, with
// EXTRA percent more in `parse`. The rounds are short, so that a machine whose speed
// changes slows all four alike, and of uneven length, so that they do not keep step with sampling.
"use strict";

const STEPS = 400000;

/** @param {number} steps @returns {number} */
function render(steps) {
  let sum = 0;
  for (let i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

/** @param {number} steps @returns {number} */
function parse(steps) {
  let sum = 1;
  for (let i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

/** @param {number} steps @returns {number} */
function check(steps) {
  let sum = 2;
  for (let i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

/** @param {number} steps @returns {number} */
function store(steps) {
  let sum = 3;
  for (let i = 0; i < steps; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

const [seconds = 0, extra = 0] = process.argv.slice(2).map(Number);
const work = [render, parse, check, store];
const parts = [3, 4 * (1 + extra / 100), 2, 1];
while (process.cpuUsage().user < seconds * 1e6) {
  const steps = STEPS * (1 + Math.random());
  for (const [i, each] of work.entries()) each(Math.round(steps * (parts[i] ?? 0)));
}
