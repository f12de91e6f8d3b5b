import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Scenes SCENE: plays a scene whose profile is known, on a thread of that name. It prints "ready"
 * once it is warm, and goes on until its standard input ends. Then it prints a result.
 */
public final class Scenes {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final long ROUND_NS = 103_700_000; // many sampling periods long, and no multiple of one
    static final int STEPS = 20_000;
    static volatile boolean over;
    static volatile long sink;

    static long now() {
        return THREADS.getCurrentThreadCpuTime();
    }

    static long spin(long x) {
        for (int i = 0; i < STEPS; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static void burn(long ns) {
        for (long end = now() + ns; now() < end; ) sink = spin(spin(spin(sink))); // line: burn
    }

    static void burn50() {
        burn(ROUND_NS / 2);
    }

    static void burn30(int overload) {
        burn(ROUND_NS * 3 / 10);
    }

    static void burn30(String[] overload) {
        burn(ROUND_NS / 5);
    }

    static void split() {
        burn50();
        burn30(0);
        burn30(null);
    }

    static long work(long x, int steps) {
        for (int i = 0; i < steps; i++) x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static long part50(long x) {
        return work(x, 5000);
    }

    static long part30(long x) {
        return work(x, 3000);
    }

    static long part20(long x) {
        return work(x, 2000);
    }

    static void inlined() {
        sink = part20(part30(part50(sink))); // line: inlined
    }

    static long loops(long x, int first, int second) {
        for (int i = 0; i < first; i++) x = x * 31 + (x >>> 7) + i; // line: first
        for (int i = 0; i < second; i++) x = x * 29 + (x >>> 5) + i; // line: second
        return x;
    }

    static void first() {
        sink = loops(sink, STEPS, 0);
    }

    static void second() {
        sink = loops(sink, 0, STEPS);
    }

    static void both() {
        first();
        second();
    }

    /** Too many receivers to inline, and so small that most time goes to getting in and out. */
    interface Shape {
        Object touch(Object[] cells);
    }

    static final Shape[] SHAPES = {
        cells -> cells[0], cells -> cells[1] = new int[4], cells -> cells[2] = cells[1],
        Scenes::copy,
    };
    static final Object[] CELLS = new Object[64];

    static Object copy(Object[] cells) {
        System.arraycopy(cells, 0, cells, 8, 48);
        return cells;
    }

    static int inner(int i) {
        return SHAPES[i & 3].touch(CELLS) == null ? 0 : 1;
    }

    static int outer(int i) {
        return inner(i) + inner(i + 1);
    }

    static void calls() {
        for (int i = 0; i < STEPS; i++) sink += outer(i) & 0;
    }

    static native void down(int steps);

    static native void blind(int steps);

    static void up() {
        sink = spin(sink);
    }

    static void jni() {
        down(STEPS);
    }

    static void opaque() {
        blind(STEPS);
    }

    static void checked() {
        if (spin(1) != work(1, STEPS) || copy(CELLS) != CELLS) throw new AssertionError();
        calls();
    }

    static void play(String scene) throws Exception {
        switch (scene) {
            case "split" -> split();
            case "checked" -> checked();
            default -> throw new IllegalArgumentException(scene);
        }
    }

    static void perform(String scene) {
        try {
            for (long warm = System.nanoTime() + 5 * ROUND_NS; System.nanoTime() < warm && !over; )
                play(scene);
            if (!over) System.out.println("ready");
            while (!over) play(scene);
            System.out.println(spin(1));
        } catch (Exception | AssertionError error) {
            error.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) System.load(arguments[1]);
        new Thread(() -> perform(arguments[0]), arguments[0]).start();
        System.in.readAllBytes();
        over = true;
    }
}
