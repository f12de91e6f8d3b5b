// `jitprof-run --alloc` has Node load this first. It has V8 sample allocations for as long as the
// daemon says so, and the daemon's probe takes each sample. The session is inside the process: no
// port is opened. Whatever goes wrong here, the program runs as it would have.
"use strict";

const INTERVAL = 128 * 1024; // ALLOC_V8_INTERVAL
const SAMPLER_RECORD = Uint8Array.of(1, 16, 0, 0, 8, 0, 0, 0);
const START = "+".charCodeAt(0);
const FIRST_ANSWER_MS = 5000;

/**
 * The program may never return to its event loop, so this waits without it.
 * @param {number} fd
 * @returns {number} the daemon's first byte, or 0
 */
function ask(fd) {
    const fs = require("fs");
    const answer = new Uint8Array(1);
    const pause = new Int32Array(new SharedArrayBuffer(4));

    fs.writeSync(fd, SAMPLER_RECORD);
    for (let waited = 0; waited < FIRST_ANSWER_MS; waited++) {
        try {
            fs.readSync(fd, answer);
            break;
        } catch {
            Atomics.wait(pause, 0, 0, 1);
        }
    }
    return answer[0];
}

/** @returns {void} */
function follow() {
    const session = new (require("inspector").Session)();
    const daemon = require("net").connect(`${process.env.JITPROF_SESSION_DIR || "/run/jitprof"}/socket`);
    let sampling = false;

    /** @param {number} word */
    function obey(word) {
        if (sampling === (word === START)) return;
        sampling = !sampling;
        if (!sampling) return session.disconnect();
        session.connect();
        session.post("HeapProfiler.startSampling", { samplingInterval: INTERVAL });
    }

    daemon.unref();
    daemon.on("error", () => {});
    daemon.on("close", () => obey(0));
    daemon.on("data", (words) => obey(words[words.length - 1]));
    obey(ask(Reflect.get(daemon, "_handle").fd));
}

try {
    follow();
} catch {
    // There is no daemon, or this build has no inspector.
}
