/** Nearly all of its time is on the line marked HOT. */
public class Hot {
    static int scramble(int x, int m) {
        return x * 31 % m * 37 % m * 41 % m * 43 % m; // HOT
    }

    static int pick(int kind, int x) {
        switch (kind) {
            case 0: return x + 11;
            case 1: return x ^ 22;
            case 2: return x + 33;
            case 3: return x | 44;
            default: return (int) (x * 0.75);
        }
    }

    static int work(int rounds, int x, int m) {
        for (int round = 0; round < rounds; round++) {
            x = pick(round & 7, x);
            for (int i = 0; i < 200; i++) {
                x = scramble(x + 1, m);
            }
        }
        return x;
    }

    public static void main(String[] arguments) {
        int result = 1;
        for (int i = 0; i < 3000; i++) {
            result = work(64, result, 1000003 + arguments.length);
        }
    }
}
