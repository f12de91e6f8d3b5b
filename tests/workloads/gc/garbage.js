/** Makes garbage, then collects everything twice. Run it with --expose-gc. */
'use strict';

/** @type {object[]} */
const kept = [];

/** @param {number} count */
function churn(count) {
  for (let i = 0; i < count; i++) {
    kept[i % 20000] = { i, values: [i, i + 1, i + 2] };
  }
}

function collectAll() {
  globalThis.gc?.();
  globalThis.gc?.();
}

churn(Number(process.argv[2] ?? 1500000));
collectAll();
