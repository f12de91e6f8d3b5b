// split.js SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in burn50, burn30 and
// burn20. Each has its own loop, so that each goes through the tiers and none is inlined.
"use strict";

const ROUND_SECONDS = 0.1037; // many sampling periods long, and no multiple of one
const STEPS = 100000;

/** @returns {number} */
function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** @param {number} end @returns {number} */
function burn50(end) {
  let sum = 0;
  while (cpuSeconds() < end) for (let i = 0; i < STEPS; i++) sum = (sum * 31 + i) & 0xffff;
  return sum;
}

/** @param {number} end @returns {number} */
function burn30(end) {
  let sum = 0;
  while (cpuSeconds() < end) for (let i = 0; i < STEPS; i++) sum = (sum * 33 + i) & 0xffff;
  return sum;
}

/** @param {number} end @returns {number} */
function burn20(end) {
  let sum = 0;
  while (cpuSeconds() < end) for (let i = 0; i < STEPS; i++) sum = (sum * 37 + i) & 0xffff;
  return sum;
}

/** @param {number} seconds @returns {void} */
function runRounds(seconds) {
  const rounds = Math.ceil(seconds / ROUND_SECONDS);
  const round = seconds / rounds;
  for (let i = 0; i < rounds; i++) {
    burn50(cpuSeconds() + round * 0.5);
    burn30(cpuSeconds() + round * 0.3);
    burn20(cpuSeconds() + round * 0.2);
  }
}

runRounds(Number(process.argv[2]));
