// As blocking.c's scene `known`.
"use strict";

const fs = require("node:fs");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const NEVER = 0;
const LOCK = 1;
const HELD = 2;
const cells = new Int32Array(isMainThread ? new SharedArrayBuffer(12) : workerData);

/** @returns {number} */
function blocked() {
  const [ran, queued] = fs.readFileSync("/proc/thread-self/schedstat", "utf8").split(" ");
  return (Number(process.hrtime.bigint()) - Number(ran) - Number(queued)) / 1e9;
}

function nap() {
  Atomics.wait(cells, NEVER, 0, 25);
}

function wait_for_lock() {
  Atomics.wait(cells, LOCK, 0);
}

/** @param {number} cell */
function raise(cell) {
  Atomics.store(cells, cell, 1);
  Atomics.notify(cells, cell);
}

function known() {
  fs.writeSync(1, "started\n");
  fs.readSync(0, Buffer.alloc(1));
  let start = blocked();
  for (let i = 0; i < 20; i++) nap();
  const napped = blocked() - start;
  new Worker(__filename, { workerData: cells.buffer });
  Atomics.wait(cells, HELD, 0);
  start = blocked();
  wait_for_lock();
  console.log(JSON.stringify({ nap: napped, wait_for_lock: blocked() - start }));
}

if (isMainThread) {
  known();
} else {
  raise(HELD);
  Atomics.wait(cells, NEVER, 0, 600);
  raise(LOCK);
}
