import java.io.BufferedReader;
import java.io.InputStreamReader;

/** As allocs.c: three sites allocate 50%, 30% and 20% of each amount of MiB that stdin gives. */
public class Allocs {
    static final int ROUND = 10 << 20;
    static final int HEADER = 16;
    static volatile Object sink;

    static class Small {
        long a, b, c, d, e, f;
    }

    static void small_50() {
        for (int done = 0; done < ROUND / 10 * 5; done += 64) sink = new Small();
    }

    static void medium_30() {
        for (int done = 0; done < ROUND / 10 * 3; done += 24 << 10)
            sink = new String[((24 << 10) - HEADER) / 4];
    }

    static void large_20() {
        for (int done = 0; done < ROUND / 10 * 2; done += 1 << 20) sink = new byte[(1 << 20) - HEADER];
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; System.out.println("ready")) {
            for (int mib = Integer.parseInt(line); mib > 0; mib -= ROUND >> 20) {
                small_50();
                medium_30();
                large_20();
            }
        }
    }
}
