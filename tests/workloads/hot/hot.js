// Nearly all of its time is on the line marked HOT. It runs in Node and in jsc.
"use strict";

function scramble(x) {
  return x * 31 % 99991 * 37 % 99989 * 41 % 99971 * 43 % 99961 * 47 % 99929 * 53 % 99923; // HOT
}

function pick(kind, x) {
  switch (kind) {
    case 0: return x + 11;
    case 1: return x ^ 22;
    case 2: return x + 33;
    case 3: return x | 44;
    case 4: return x + 55;
    case 5: return x ^ 66;
    case 6: return x + 77;
    case 7: return x | 88;
    default: return x;
  }
}

function work(rounds, seed) {
  let x = seed;
  for (let round = 0; round < rounds; round++) {
    x = pick(round & 15, x);
    for (let i = 0; i < 200; i++) {
      x = scramble(x + 1);
    }
  }
  return x;
}

let result = 1;
const calls = globalThis.process?.argv[2] ?? 2000;
for (let i = 0; i < calls; i++) result = work(64, result);
