// categories.js KIND SECONDS: spends SECONDS of CPU time, mostly on one kind of work.
"use strict";

const fs = require("fs");
const vm = require("vm");

const BUFFER_BYTES = 1 << 20;
const LIVE_OBJECTS = 200000;

const from = Buffer.alloc(BUFFER_BYTES, 1);
const to = Buffer.alloc(BUFFER_BYTES, 2);
const zeros = fs.openSync("/dev/zero", "r");
/** @type {object[]} */
const live = [];

/** @param {number} n @returns {number} */
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** @type {Record<string, (round: number) => void>} */
const kinds = {
  application() {
    fibonacci(27);
  },
  collector() {
    for (let i = 0; i < LIVE_OBJECTS; i++) live[i] = { i, parts: [i, { i }] };
  },
  compiler(round) {
    new vm.Script(`var x${round} = 0;` + "x = ((((a + b) * c) - d) / e);".repeat(2000));
  },
  library() {
    for (let i = 0; i < 50; i++) to.set(from);
  },
  kernel() {
    for (let i = 0; i < 50; i++) fs.readSync(zeros, to);
  },
};

/** @returns {number} */
function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const end = cpuSeconds() + Number(process.argv[3]);
for (let round = 0; cpuSeconds() < end; round++) kinds[process.argv[2]](round);
