import javax.tools.ToolProvider;

/** Compile ARGUMENT...: prints "ready", waits for its standard input to end, and runs javac. */
public final class Compile {
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.readAllBytes();
        System.exit(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));
    }
}
