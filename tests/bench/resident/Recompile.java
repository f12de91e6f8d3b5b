import javax.tools.ToolProvider;

/** Recompile ARGUMENT...: runs javac for ever, as a build server might. */
public final class Recompile {
    public static void main(String[] arguments) {
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0) {}
    }
}
