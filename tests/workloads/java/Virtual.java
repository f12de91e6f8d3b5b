import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Virtual threads that work just after they resume, when most of their frames are in the heap. */
final class Virtual {
    static final int DEPTH = 50;
    static ExecutorService threads;

    static void work(int rounds) {
        for (int i = 0; i < rounds; i++) {
            Thread.yield();
            Scenes.sink = Scenes.spin(Scenes.spin(Scenes.sink));
        }
    }

    /** A collection moves a chunk and makes it old, so that newer frames get another. */
    static void pause(boolean collect) {
        Thread.yield();
        if (collect) System.gc();
    }

    static void low(int depth, boolean collect) {
        if (depth > 1) low(depth - 1, collect);
        else work(collect ? 1000 : 20);
    }

    /** Some of its arguments are passed on the stack. */
    static long middle(int depth, boolean collect, long a, long b, long c, long d, long e) {
        if (depth > 1) return middle(depth - 1, collect, b, c, d, e, a) + a + b + c + d + e;
        pause(collect);
        low(DEPTH, collect);
        return 0;
    }

    static void high(int depth, boolean collect) {
        if (depth > 1) {
            high(depth - 1, collect);
        } else {
            pause(collect);
            middle(DEPTH, collect, 1, 2, 3, 4, 5);
        }
    }

    static void run(boolean collect) throws Exception {
        if (threads == null)
            threads =
                (ExecutorService)
                    Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        threads.submit(() -> high(DEPTH, collect)).get();
    }

    static void resumed() throws Exception {
        run(false);
    }

    static void collected() throws Exception {
        run(true);
    }
}
