import java.lang.instrument.ClassDefinition;
import java.lang.invoke.MethodHandles;

/** Classes that are unloaded or redefined, so that others come to have their addresses. */
final class Replaced {
    static final long TURN_NS = 20_000_000;

    /** Defines a hidden copy of PluginA, and runs it until it has surely been read. */
    static void runPlugin(String name) throws Exception {
        byte[] bytes = Show.renamed("PluginA", name);
        Class<?> plugin = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        ((Runnable) plugin.getConstructor().newInstance()).run();
        Thread.sleep(300);
    }

    static void withB() throws Exception {
        runPlugin("PluginB");
    }

    static void withC() throws Exception {
        runPlugin("PluginC");
    }

    static void unloading() throws Exception {
        withB();
        System.gc();
        withC();
        System.gc();
    }

    /** Its caller is obsolete from here on. */
    static void become(String name) throws Exception {
        byte[] bytes = Show.renamed(name, "PatientA");
        Show.instrumentation.redefineClasses(new ClassDefinition(PatientA.class, bytes));
    }

    static void asA() throws Exception {
        PatientA.run();
    }

    static void asB() throws Exception {
        PatientA.run();
    }

    static void redefining() throws Exception {
        asA();
        Thread.sleep(300);
        System.gc();
        asB();
        Thread.sleep(300);
        System.gc();
    }
}

final class PluginA implements Runnable {
    public PluginA() {}

    @Override
    public void run() {
        Scenes.burn(Replaced.TURN_NS);
    }
}

final class PatientA {
    static void run() throws Exception {
        left(); // line: run A
    }

    static void left() throws Exception {
        Replaced.become("PatientB");
        Scenes.burn(Replaced.TURN_NS); // line: left
    }

    static void right() {}
}

/** The same shapes and sizes, but each index in its constant pool means the other method. */
final class PatientB {
    static void run() throws Exception {
        right(); // line: run B
    }

    static void right() throws Exception {
        Replaced.become("PatientA");
        Scenes.burn(Replaced.TURN_NS); // line: right
    }

    static void left() {}
}
