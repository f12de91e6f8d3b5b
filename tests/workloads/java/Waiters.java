import java.util.concurrent.CountDownLatch;

/** Two threads in a deadlock, one that sleeps in inlined code, and one that spins. */
public class Waiters {
    static final CountDownLatch holding = new CountDownLatch(2);
    static volatile long turns;

    static void takeBoth(Object first, Object second) {
        synchronized (first) {
            holding.countDown();
            while (holding.getCount() > 0) Thread.yield();
            synchronized (second) {
                turns++;
            }
        }
    }

    static void nap(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static void outer(long millis) throws InterruptedException {
        nap(millis);
    }

    static void keepSpinning() {
        while (true) turns++;
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object a = new Object(), b = new Object();

        new Thread(() -> takeBoth(a, b), "one").start();
        new Thread(() -> takeBoth(b, a), "other").start();
        holding.await();
        for (int i = 0; i < 1000; i++) outer(0);
        new Thread(Waiters::keepSpinning, "spinner").start();
        while (turns == 0) Thread.yield();
        System.out.println("started");
        outer(Long.MAX_VALUE);
    }
}
