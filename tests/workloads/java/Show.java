import com.sun.management.OperatingSystemMXBean;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Scanner;

/**
 * Show LIBRARY: prints "ready". For each "CLASS METHOD MILLISECONDS" that it reads, it calls that
 * method until the process has used so much CPU time, and prints "done". It is its own agent.
 */
public final class Show {
    static final OperatingSystemMXBean SYSTEM =
        (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    static final long LOOK_EVERY_NS = 5_000_000;
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    /** The class file of `name`, with another name of the same length. */
    static byte[] renamed(String name, String to) throws Exception {
        try (InputStream file = Show.class.getResourceAsStream(name + ".class")) {
            return new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
                .replace(name, to)
                .getBytes(StandardCharsets.ISO_8859_1);
        }
    }

    static void play(Method scene, long ns) throws Exception {
        long end = SYSTEM.getProcessCpuTime() + ns;
        do {
            long look = System.nanoTime() + LOOK_EVERY_NS;
            do scene.invoke(null);
            while (ns > 0 && System.nanoTime() < look);
        } while (SYSTEM.getProcessCpuTime() < end);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
            Method scene = Class.forName(input.next()).getDeclaredMethod(input.next());
            play(scene, input.nextLong() * 1_000_000);
            System.out.println("done");
        }
    }
}
