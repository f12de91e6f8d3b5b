// The main thread blocks in a function that is inlined into optimized code, and a worker spins.
// Run it with --allow-natives-syntax.
"use strict";

const { Worker, isMainThread, workerData } = require("node:worker_threads");

/** @param {Int32Array} cell @param {number} timeout */
function block(cell, timeout) {
    return Atomics.wait(cell, 0, 0, timeout); // blocks
}

/** @param {Int32Array} cell @param {number} timeout */
function outer(cell, timeout) {
    return block(cell, timeout).length; // calls block
}

/** @param {Int32Array} cell */
function keepSpinning(cell) {
    while (cell[0] === 0) cell[1] = 1;
}

if (isMainThread) {
    const cell = new Int32Array(new SharedArrayBuffer(8));
    const native = (/** @type {string} */ name) => new Function("f", `%${name}(f)`);

    new Worker(__filename, { workerData: cell });
    const poll = setInterval(() => {
        if (!Atomics.load(cell, 1)) return;
        clearInterval(poll);
        [block, outer].forEach((f) => native("PrepareFunctionForOptimization")(f));
        for (let i = 0; i < 5; i++) outer(cell, 0);
        native("OptimizeFunctionOnNextCall")(outer);
        outer(cell, 0);
        require("node:fs").writeSync(1, "started\n");
        outer(cell, 1e9); // calls outer
    }, 5);
} else {
    keepSpinning(workerData);
}
