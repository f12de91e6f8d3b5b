/** Compiled frames that the JVM turns back into interpreted ones. */
final class Deoptimized {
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

    /** Loading a subclass invalidates the compiled frame of victim(), which is on the stack. */
    static void invalidate(boolean really) throws Exception {
        if (!really) return;
        Class.forName("Deoptimized$Late").getDeclaredConstructor().newInstance();
        Scenes.burn(Scenes.ROUND_NS);
    }

    static int victim(boolean really) throws Exception {
        invalidate(really); // line: victim
        return base.value();
    }

    static void preparing() throws Exception {
        for (int i = 0; i < 5 * Scenes.STEPS; i++) victim(false);
    }

    static void awaiting() throws Exception {
        victim(true);
    }

    static int divide(int by) {
        return 1 / by;
    }

    /** Without OmitStackTraceInFastThrow, C2's code for this is unpacked each time it throws. */
    static int trap(int by) {
        try {
            return divide(by);
        } catch (ArithmeticException expected) {
            return 0;
        }
    }

    static void trapping() {
        for (int i = 0; i < 1000; i++) Scenes.sink += trap(i % 10);
    }
}
