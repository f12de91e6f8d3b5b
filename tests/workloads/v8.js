// v8.js SCENE SECONDS: one scene for V8's reader, for that much CPU time. It prints "ready" first.
// Tests find lines by the comments that end them.
"use strict";

const fs = require("fs");
const vm = require("vm");
const { Worker, isMainThread, workerData } = require("worker_threads");

/** @param {number} seconds @returns {() => boolean} whether they have yet to pass */
function timer(seconds) {
  const start = process.cpuUsage();
  return () => {
    const { user, system } = process.cpuUsage(start);
    return user + system < seconds * 1e6;
  };
}

/** Each step waits for the last, so every copy runs at one speed. @type {(x: number) => number} */
function mix(x) {
  return Math.imul(Math.imul(x, x) | 1, x) | 1; // mix
}

/** @param {number} x @param {number} steps @returns {number} */
function spin(x, steps) {
  for (let i = 0; i < steps; i++) x = mix(x); // spin
  return x;
}

/** @param {number} x @returns {number} */
function part50(x) {
  return spin(x, 5000); // part50
}

/** @param {number} x @returns {number} */
function part30(x) {
  return spin(x, 3000);
}

/** @param {number} x @returns {number} */
function part20(x) {
  return spin(x, 2000);
}

/** @param {number} x @returns {number} */
function parts(x) {
  return part20(part30(part50(x)));
}

/** Two loops that call nothing, the first three times as long. @type {(x: number) => number} */
function twoLoops(x) {
  for (let i = 0; i < 300000; i++) x = (x * 31 + i) & 0xffff; // long loop
  for (let i = 0; i < 100000; i++) x = (x * 31 + i) & 0xffff; // short loop
  return x;
}

/**
 * A script of its own, whose name, two functions and first line all tell its number.
 * @param {number} n @returns {(step: number) => number}
 */
function generate(n) {
  const source = `${"\n".repeat(n % 50)}(function outer${n}(step) {
    function inner${n}(x) { for (let i = 0; i < 300; i++) x = (x + [step, i][0]) % 999; return x; }
    let x = 0;
    for (let i = 0; i < 40; i++) x = inner${n}(x);
    return x;
  })`;
  return vm.runInThisContext(source, { filename: `/generated/${n}.js` });
}

/** @type {((run: (step: number) => number) => number)[]} each deoptimizes what it has warmed */
const callers = [
  function caller0(run) {
    return run(1) + run(0.5);
  },
  function caller1(run) {
    return run(1) + run(0.5);
  },
  function caller2(run) {
    return run(1) + run(0.5);
  },
];

/** @param {string} source @returns {unknown} needs --allow-natives-syntax */
function natives(source) {
  return eval(source);
}

/** @param {(() => boolean) | null} running @returns {number} */
function deoptimizeCaller(running) {
  let x = 1;
  if (running) natives("%DeoptimizeFunction(optimizedOuter)");
  while (running?.()) x = twoLoops(x);
  return x;
}

/** @param {(() => boolean) | null} running @returns {number} */
function inlinedMiddle(running) {
  return deoptimizeCaller(running) + 1; // inlinedMiddle
}

/** @param {(() => boolean) | null} running @returns {number} */
function optimizedOuter(running) {
  return inlinedMiddle(running) + 1; // optimizedOuter
}

/** @type {Record<string, (seconds: number) => void>} */
const scenes = {
  inlined(seconds) {
    for (const running = timer(seconds); running(); ) for (let i = 0; i < 100; i++) parts(i);
  },
  lines(seconds) {
    for (const running = timer(seconds); running(); ) twoLoops(1);
  },
  // Needs --expose-gc.
  churn(seconds) {
    for (let n = 0, running = timer(seconds); running(); n++) {
      callers[n % callers.length](generate(n));
      if (n % 16 === 0) globalThis.gc();
    }
  },
  deoptimized(seconds) {
    natives("%NeverOptimizeFunction(deoptimizeCaller)");
    natives("%PrepareFunctionForOptimization(inlinedMiddle)");
    natives("%PrepareFunctionForOptimization(optimizedOuter)");
    for (let i = 0; i < 10; i++) optimizedOuter(null);
    const compiler = process.execArgv.includes("--no-turbofan") ? "Maglev" : "Function";
    natives(`%Optimize${compiler}OnNextCall(optimizedOuter)`);
    optimizedOuter(null);
    optimizedOuter(timer(seconds));
  },
  // Needs --allow-natives-syntax, and an optimizer that is slow to start on twoLoops.
  unoptimized(seconds) {
    const huge = eval(`(function huge(x) { ${"x = (x * 31 + 7) & 0xffff;".repeat(6000)} })`);
    natives("%NeverOptimizeFunction(spin)");
    for (const running = timer(seconds); running(); ) {
      for (let i = 0; i < 50; i++) huge(i);
      twoLoops(spin(1, 50000));
    }
  },
  deep(seconds) {
    const descend = (/** @type {number} */ n) => (n ? descend(n - 1) + 1 : twoLoops(1));
    for (const running = timer(seconds); running(); ) descend(1500);
  },
  regexps(seconds) {
    const text = "ab".repeat(500);
    for (const running = timer(seconds); running(); ) {
      /(?:a|b)*c/gi.test(text);
      new RegExp("(?:a|b|/)+" + "é").test(text + "è");
    }
  },
  builtins(seconds) {
    const compare = (/** @type {number} */ a, /** @type {number} */ b) => spin(a, 50) && a - b;
    for (const running = timer(seconds); running(); ) [5, 3, 8, 1, 9, 2, 7].sort(compare);
  },
  // Both load the same scripts, and then give the same ids to different functions.
  workers(seconds) {
    for (const name of ["left", "rite"]) new Worker(__filename, { workerData: { name, seconds } });
  },
  // Prints a result that depends on every step, once its input ends.
  steady() {
    let wrong = 0;
    const expected = parts(1) + callers[0](generate(0));
    let open = true;
    process.stdin.on("end", () => (open = false)).resume();
    (function round(n = 0) {
      wrong += Number(parts(1) + callers[0](generate(n)) !== expected);
      if (open) setImmediate(round, n + 1);
      else console.log(wrong, expected);
    })();
  },
};

if (isMainThread) {
  fs.writeSync(1, "ready\n");
  scenes[process.argv[2]](Number(process.argv[3]));
} else {
  const { name, seconds } = workerData;
  const work = eval(`(function ${name}Work(running) { while (running()) twoLoops(1); })`);
  vm.runInThisContext(`(function ${name}Thread(work, running) { work(running); })`)(
    work,
    timer(seconds),
  );
}
