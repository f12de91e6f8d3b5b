// deopt.js SECONDS: `unstable` is deoptimized again and again, beside two functions that stay
// optimized. It needs no switch.
/* global factor */
"use strict";

const ROUND_MICROSECONDS = 12000;

/** Its optimized code takes the global for a constant. @type {(x: number) => number} */
function unstable(x) {
  for (let i = 0; i < 1000; i++) x = (x * factor + i) & 0xffff;
  return x;
}

/** @param {number} x @returns {number} */
function steadyProduct(x) {
  for (let i = 0; i < 3000; i++) x = (x * 31 + i) & 0xffff;
  return x;
}

/** @param {number} x @returns {number} */
function steadyShift(x) {
  for (let i = 0; i < 3000; i++) x = ((x << 3) ^ (x >> 2) ^ i) & 0xffff;
  return x;
}

/** @returns {number} */
function microseconds() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

// One call site for all three, so that none of them is inlined.
const work = [unstable, steadyProduct, steadyShift];
const stop = microseconds() + Number(process.argv[2]) * 1e6;
for (let round = 0; microseconds() < stop; round++) {
  delete globalThis.factor;
  globalThis.factor = 3 + (round % 50);
  for (const end = microseconds() + ROUND_MICROSECONDS; microseconds() < end; )
    for (let i = 0; i < 90; i++) work[i % work.length](i);
}
