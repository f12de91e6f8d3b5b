import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Semaphore;

/** As blocking.c's scene `known`. */
public class Blocking {
    static final Object LOCK = new Object();
    static final Semaphore HELD = new Semaphore(0);

    static double blocked() throws Exception {
        String[] times = Files.readString(Path.of("/proc/thread-self/schedstat")).split(" ");
        return (System.nanoTime() - Long.parseLong(times[0]) - Long.parseLong(times[1])) / 1e9;
    }

    static void nap() throws InterruptedException {
        Thread.sleep(25);
    }

    static void wait_for_lock() {
        synchronized (LOCK) {
            HELD.release();
        }
    }

    static void hold() {
        synchronized (LOCK) {
            HELD.release();
            try {
                Thread.sleep(600);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        blocked();
        System.out.println("started");
        System.in.read();
        double start = blocked();
        for (int i = 0; i < 20; i++) {
            nap();
        }
        double napped = blocked() - start;
        new Thread(Blocking::hold).start();
        HELD.acquire();
        start = blocked();
        wait_for_lock();
        double waited = blocked() - start;
        System.out.println("{\"nap\": " + napped + ", \"wait_for_lock\": " + waited + "}");
    }
}
