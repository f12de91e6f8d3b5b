/** Makes garbage, some of which lives on, then asks for a whole collection. */
public class Garbage {
    static final Object[] KEPT = new Object[20000];

    static void churn(int count) {
        for (int i = 0; i < count; i++) {
            KEPT[i % KEPT.length] = new int[100];
        }
    }

    static void collectAll() {
        System.gc();
    }

    public static void main(String[] arguments) {
        churn(400000);
        collectAll();
    }
}
