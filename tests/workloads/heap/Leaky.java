import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

/** For each number that it reads, keeps that many Leaks and drops as many larger Passings. */
public final class Leaky {
    static final class Leak {
        long a, b, c, d;
    }

    static final class Passing {
        long a, b, c, d, e, f, g, h;
    }

    static final List<Leak> kept = new ArrayList<>();
    static final int[][] ballast = new int[1000][1000];
    static volatile Passing latest;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            for (int i = Integer.parseInt(line); i > 0; i--) {
                kept.add(new Leak());
                latest = new Passing();
            }
            latest = null;
            System.out.println("ready");
        }
    }
}
