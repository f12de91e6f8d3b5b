/** Hot methods, of which one is deoptimised again and again, and one may not be compiled. */
final class Flapping {
    static final int PHASES = 12;
    static final int CALLS = 30_000;

    /** Each phase takes a branch that C2 has left out, because it had never been taken. */
    static long fickle(long x, int phase) {
        if (phase == 1) x += 1;
        if (phase == 2) x += 2;
        if (phase == 3) x += 3;
        if (phase == 4) x += 4;
        if (phase == 5) x += 5;
        if (phase == 6) x += 6;
        if (phase == 7) x += 7;
        if (phase == 8) x += 8;
        if (phase == 9) x += 9;
        if (phase == 10) x += 10;
        if (phase == 11) x += 11;
        if (phase == 12) x += 12;
        for (int i = 0; i < 100; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static long steady(long x) {
        for (int i = 0; i < 400; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static long calm(long x) {
        for (int i = 0; i < 300; i++) x = x * 29 + (x >>> 5) + i;
        return x;
    }

    static long excluded(long x) {
        for (int i = 0; i < 20 * CALLS; i++) x = x * 27 + (x >>> 3) + i;
        return x;
    }

    static long entered(long x) {
        for (int i = 0; i < 1000 * CALLS; i++) x = x * 27 + (x >>> 3) + i;
        return x;
    }

    static void phase(int phase) {
        for (int i = 0; i < CALLS; i++) Scenes.sink = calm(steady(fickle(Scenes.sink, phase)));
    }

    static void flapping() {
        for (int phase = 0; phase <= PHASES; phase++) phase(phase);
        Scenes.sink = entered(excluded(Scenes.sink));
    }
}
