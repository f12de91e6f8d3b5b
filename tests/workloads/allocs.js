// As allocs.c: three sites allocate 50%, 30% and 20% of the MiB that the argument gives.
"use strict";

const ROUND = 10 << 20;
const ARRAY = 48; // a JSArray, and the head of its elements

function small_50() {
    for (let done = 0; done < (ROUND / 10) * 5; done += 128) globalThis.sink = new Array(10);
}

function medium_30() {
    for (let done = 0; done < (ROUND / 10) * 3; done += 24 << 10)
        globalThis.sink = new Array(((24 << 10) - ARRAY) / 8);
}

function large_20() {
    for (let done = 0; done < (ROUND / 10) * 2; done += 1 << 20)
        globalThis.sink = new Array(((1 << 20) - ARRAY) / 8);
}

for (let mib = Number(process.argv[2]); mib > 0; mib -= ROUND >> 20) {
    small_50();
    medium_30();
    large_20();
}
