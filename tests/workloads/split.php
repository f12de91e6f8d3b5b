<?php
// split.php SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three functions.
const ROUND_SECONDS = 0.1037;
const STEPS = 100000;

function cpu_seconds(): float {
    $used = getrusage();
    return $used["ru_utime.tv_sec"] + $used["ru_stime.tv_sec"]
        + ($used["ru_utime.tv_usec"] + $used["ru_stime.tv_usec"]) / 1e6;
}

function burn50(float $end): int {
    for ($sum = 0; cpu_seconds() < $end;)
        for ($i = 0; $i < STEPS; $i++) $sum = ($sum * 31 + $i) & 0xffff;
    return $sum;
}

function burn30(float $end): int {
    for ($sum = 0; cpu_seconds() < $end;)
        for ($i = 0; $i < STEPS; $i++) $sum = ($sum * 33 + $i) & 0xffff;
    return $sum;
}

class Split {
    static function burn20(float $end): int {
        for ($sum = 0; cpu_seconds() < $end;)
            for ($i = 0; $i < STEPS; $i++) $sum = ($sum * 37 + $i) & 0xffff;
        return $sum;
    }
}

function run_rounds(float $seconds): void {
    for ($round = 0; $round < $seconds / ROUND_SECONDS; $round++) {
        burn50(cpu_seconds() + ROUND_SECONDS * 0.5);
        burn30(cpu_seconds() + ROUND_SECONDS * 0.3);
        Split::burn20(cpu_seconds() + ROUND_SECONDS * 0.2);
    }
}

echo "ready\n";
// With "fork", a worker does it all, in code that it shares with its parent.
if (in_array("fork", $argv) && pcntl_fork()) {
    pcntl_wait($status);
} else {
    run_rounds((float)$argv[1]);
    echo "done\n";
}
