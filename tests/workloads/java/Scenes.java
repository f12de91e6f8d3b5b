import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongUnaryOperator;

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
        for (int i = 0; i < STEPS; i++) x = x * 31 + (x >>> 7) + i; // line: spin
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

    static void up() {
        sink = spin(sink);
    }

    static void jni() {
        down(STEPS);
    }

    static void resumed(int depth) {
        if (depth > 0) {
            resumed(depth - 1);
            return;
        }
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            sink = spin(sink);
        }
    }

    static ExecutorService virtualThreads;

    static void virtual() throws Exception {
        if (virtualThreads == null)
            virtualThreads =
                (ExecutorService)
                    Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        virtualThreads.submit(() -> resumed(100)).get();
    }

    public static final class PluginA implements LongUnaryOperator {
        @Override
        public long applyAsLong(long ns) {
            burn(ns);
            return 0;
        }
    }

    /** Defines a hidden copy of PluginA under the name PluginX, runs it, and has it unloaded. */
    static void runPlugin(char x) throws Exception {
        try (InputStream file = Scenes.class.getResourceAsStream("Scenes$PluginA.class")) {
            byte[] bytes =
                new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
                    .replace("PluginA", "Plugin" + x)
                    .getBytes(StandardCharsets.ISO_8859_1);
            Class<?> plugin = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
            ((LongUnaryOperator) plugin.getConstructor().newInstance()).applyAsLong(3 * ROUND_NS);
        }
    }

    static void withB() throws Exception {
        runPlugin('B');
    }

    static void withC() throws Exception {
        runPlugin('C');
    }

    static void unloading() throws Exception {
        withB();
        System.gc();
        withC();
        System.gc();
    }

    /** Loading a subclass invalidates the compiled frame of victim(), which is on the stack. */
    static class Base {
        int value() {
            return 1;
        }
    }

    static final class Late extends Base {
        @Override
        int value() {
            return 2;
        }
    }

    static Base base = new Base();

    static void invalidate(boolean really) throws Exception {
        if (!really) return;
        Class.forName("Scenes$Late").getDeclaredConstructor().newInstance();
        System.out.println("ready");
        while (!over) burn(ROUND_NS);
    }

    static int victim(boolean really) throws Exception {
        invalidate(really); // line: victim
        return base.value();
    }

    static void deoptimized() throws Exception {
        for (int i = 0; i <= 10 * STEPS; i++) victim(i == 10 * STEPS);
    }

    static void checked() {
        if (spin(1) != work(1, STEPS) || copy(CELLS) != CELLS) throw new AssertionError();
        calls();
    }

    static void play(String scene) throws Exception {
        switch (scene) {
            case "split" -> split();
            case "inlined" -> inlined();
            case "calls" -> calls();
            case "jni" -> jni();
            case "virtual" -> virtual();
            case "unloading" -> unloading();
            case "deoptimized" -> deoptimized();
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
