// Keeps known numbers of objects. Each line that it reads is a command, which it answers.
"use strict";

const readline = require("node:readline");
const v8 = require("node:v8");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

class Leak {
    a = 1;
    b = 2;
    c = 3;
}
class Passing {
    a = [0.5];
}
class Base {
    a = 1;
}
class Derived extends Base {}
class Failure extends Error {}
class Registry extends Map {}
class Slow extends Base {}
class Größe {}
class InWorker {}
class Dropped {}
function Classic() {}
Classic.prototype = { method() {} };

/** @type {unknown[]} */
const kept = [];
/** @type {unknown[]} */
const latest = [];

/** @param {number} count @param {(i: number) => unknown} make */
function keep(count, make) {
    for (let i = 0; i < count; i++) kept.push(make(i));
}

/** @param {number} i */
function withOwnKeys(i) {
    const object = Object.assign(new Slow(), { [`key${i}`]: `text ${i} €`, big: BigInt(i) << 70n });
    if (i % 2) Reflect.deleteProperty(object, "a");
    return object;
}

/** Classes come and go, so that the places of their maps are used again. @param {boolean} full */
function churn(full) {
    const { Transient } = { Transient: class extends Passing {} };
    for (let i = 0; i < 20000; i++) latest[i % 100] = new Transient();
    if (full) globalThis.gc?.();
    setTimeout(churn, full ? 20 : 1, full);
}

/** @type {Record<string, (argument: string) => unknown>} */
const commands = {
    leak: (count) => keep(Number(count), () => new Leak()),
    drop: (count) => latest.push(Array.from({ length: Number(count) }, () => new Dropped())),
    collect: () => {
        latest.length = 0;
        globalThis.gc?.();
    },
    churn: (kind) => churn(kind === "full"),
    snapshot: (path) => v8.writeHeapSnapshot(path),
    worker: () => new Promise((done) => new Worker(__filename).once("message", done).unref()),
};

async function serve() {
    keep(1100, () => new Base());
    keep(1200, () => new Derived());
    keep(130, () => new Failure());
    keep(140, () => new Registry([[1, 2]]));
    keep(1500, withOwnKeys);
    keep(160, () => new Größe());
    keep(170, () => Reflect.construct(Classic, []));
    keep(2, () => new Array(1 << 20).fill(0.5));
    console.log("ready");
    for await (const line of readline.createInterface({ input: process.stdin })) {
        const [name, argument] = line.split(" ");
        await commands[name](argument);
        console.log("ready");
    }
    process.exit(0);
}

if (isMainThread) {
    serve();
} else {
    keep(1800, () => new InWorker());
    parentPort?.on("message", () => kept).postMessage("ready");
}
