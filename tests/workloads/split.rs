// split SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in a function, a trait's
// method and a closure, on a thread of its own.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const ROUND_SECONDS: f64 = 0.1037; // many sampling periods long, and no multiple of one
const STEPS: u64 = 100_000;
const CLOCKS_PER_SECOND: f64 = 1e6;

static SINK: AtomicU64 = AtomicU64::new(0);

extern "C" {
    fn clock() -> i64;
}

fn cpu_seconds() -> f64 {
    unsafe { clock() as f64 / CLOCKS_PER_SECOND }
}

// Each caller has a factor of its own, so that no two of them are merged.
#[inline(always)]
fn burn(seconds: f64, factor: u64) {
    let end = cpu_seconds() + seconds;
    while cpu_seconds() < end {
        let sum = (0..STEPS).fold(SINK.load(Relaxed), |sum, i| (sum * factor + i) & 0xffff);
        SINK.store(sum, Relaxed);
    }
}

trait Work {
    fn burn_30(&self, round: f64);
}

struct Job(u64);

impl Work for Job {
    #[inline(never)]
    fn burn_30(&self, round: f64) {
        burn(round * 0.3, self.0);
    }
}

#[inline(never)]
fn burn_50(round: f64) {
    burn(round * 0.5, 31);
}

#[inline(never)]
fn run_rounds(seconds: f64) {
    let rounds = (seconds / ROUND_SECONDS).ceil();
    let round = seconds / rounds;
    let closure: &dyn Fn() = &|| burn(round * 0.2, 37);
    for _ in 0..rounds as u64 {
        burn_50(round);
        Job(33).burn_30(round);
        // The compiler cannot see through this, and so does not inline the closure.
        unsafe { std::ptr::read_volatile(&closure)() };
    }
}

fn main() {
    let seconds = std::env::args().nth(1).unwrap().parse().unwrap();
    std::thread::spawn(move || run_rounds(seconds)).join().unwrap();
}
