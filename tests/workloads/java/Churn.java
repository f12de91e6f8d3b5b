import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeMap;

/** Keeps the collector and the compilers busy, then prints each thread's CPU time and name. */
public class Churn {
    public static void main(String[] arguments) throws IOException {
        TreeMap<Integer, String> live = new TreeMap<>();
        for (int i = 0; i < 600_000; i++) {
            live.put(i % 100_000, String.format("%d of %s", i, live.size()));
            if (i % 100_000 == 0) System.gc();
        }
        for (Path task : Files.newDirectoryStream(Path.of("/proc/self/task"))) {
            String nanoseconds = Files.readString(task.resolve("schedstat")).split(" ")[0];
            System.out.println(nanoseconds + " " + Files.readString(task.resolve("comm")).strip());
        }
    }
}
