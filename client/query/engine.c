#include "client/query/engine.h"

#include <glib.h>

const char *const category_names[CATEGORY_COUNT] = {
    [CATEGORY_APPLICATION] = "application", [CATEGORY_COMPILER] = "compiler",
    [CATEGORY_COLLECTOR] = "collector",     [CATEGORY_RUNTIME] = "runtime",
    [CATEGORY_LIBRARY] = "library",         [CATEGORY_KERNEL] = "kernel",
};

/*
 * A pattern matches from the start. What a compiler or a collector calls is its work too, so only
 * the ways into them are listed.
 */
static const struct {
    enum engine_list list;
    enum category category;
    const char *pattern;
} rows[] = {
    {ENGINE_SYMBOL, CATEGORY_COLLECTOR,
     "v8::internal::(Heap::(Collect|PerformGarbage|StartIncremental)|Scavenger|MarkCompact|"
     "MinorMark|(Concurrent|Incremental|YoungGeneration)Marking|(ArrayBuffer)?Sweeper::|"
     "(PageEvacuation|PointersUpdating|ParallelClearing)Job)"
     "|VM_(G1|GC_|GenCollect|Parallel|Serial|Shenandoah|Z)\\w*::doit|ConcurrentGCThread::run"
     "|JSC::(Heap::(collect|run\\w+Phase|stopIfNecessary|sweep)|SlotVisitor::|IncrementalSweeper::|"
     "MarkedBlock::Handle::sweep)"
     "|dart::(Heap::Collect|Scavenger|GCMarker|GCSweeper|(Parallel|Concurrent)(Mark|Sweep)|Compact)"
     "|(WKS|SVR)::(GCHeap::GarbageCollect|gc_heap::(garbage_collect|b?gc_thread))"
     "|gc_collect_(main|young|increment|full)|_?PyGC_Collect"
     "|runtime\\.(gc(BgMark|Assist|Drain|Start|Mark)|bgs(weep|cavenge)|sweepone|wbBufFlush|"
     "\\(\\*sweepLocked\\))"
     "|gc_(start|continue|sweep_step)\\b|erts_garbage_collect|zend_gc_collect_cycles"
     "|[_i]?jl_(gc_collect|\\w+_gc_threadfun)|sgen_perform_collection|lj_gc_(step|fullgc)"},
    {ENGINE_SYMBOL, CATEGORY_COMPILER,
     "v8::(ScriptCompiler::Compile|internal::((Compiler|compiler|maglev|baseline|parsing|Parser|"
     "Deoptimizer|RegExpCompiler)::|Optimiz\\w+Compil|BackgroundCompileTask|RegExpImpl::Compile|"
     "Runtime_(Compile|NotifyDeopt)|wasm::.*Compil))"
     "|(CompileBroker|Deoptimization)::"
     "|JSC::((DFG|FTL)::(Plan|compile)|B3::|JIT(Plan|Worklist)|JIT::compile|Parser<|"
     "BytecodeGenerator::|Yarr::(jit|byte)Compile)"
     "|dart::((Background)?Compiler::|CompileParsedFunctionHelper|DRT_Compile|DLRT_Deoptimize)"
     "|_PyPegen_run_parser|_PyAST_Compile|_PyOptimizer_Optimize"
     "|(rb|pm)_iseq_compile_node|pm_parse\\b|yjit::|rb_yjit_iseq_gen|erts_prepare_loading"
     "|compile_file\\b|zend_jit_(trace_hot|compile|op_array)"
     "|jl_(compile_method_internal|type_infer)|mini_method_compile|lj_(trace_ins|parse)\\b"},
    {ENGINE_SYMBOL, CATEGORY_APPLICATION,
     "Builtins_\\w+Handler$|BytecodeHandler:|Interpreter$|llint_(entry|op_)|_PyEval_EvalFrame|_"
     "TAIL_CALL_"
     "|vm_exec_core|execute_ex$|lj_BC_"},
    /* Libraries that runtimes link statically. */
    {ENGINE_SYMBOL, CATEGORY_LIBRARY,
     "(Cr_z_)?(de|in)flate\\b|Brotli|ZSTD_|EVP_|SSL_|BN_|icu_\\d+::|sqlite3_"},
    {ENGINE_SYMBOL, CATEGORY_RUNTIME,
     "(v8|node|JSC|WTF|dart)::|Builtins_|_?Py[A-Z_]|runtime\\.|internal/runtime/"},

    {ENGINE_MODULE, CATEGORY_COMPILER, ".*/lib(clrjit|jvmcicompiler|julia-codegen)\\.so"},
    {ENGINE_MODULE, CATEGORY_COLLECTOR, ".*/libclrgc\\w*\\.so"},
    {ENGINE_MODULE, CATEGORY_RUNTIME,
     ".*/"
     "(lib)?(node(js)?|deno|bun|jsc|javascriptcoregtk|jvm|java|python|coreclr|dart(vm|aotruntime)?|"
     "beam\\.smp|julia(-internal)?|php(-fpm)?|ruby|mono(-?sgen)?|luajit)([-.\\d]+t?)?(\\.so.*)?$"},
    {ENGINE_MODULE, CATEGORY_APPLICATION, ".*\\.(dll|aot)$"},
    {ENGINE_MODULE, CATEGORY_LIBRARY, ".*\\.(so(\\.|$)|node$)|\\[vdso"},

    /* The kernel keeps 15 bytes of a thread's name; JavaScriptCore gives it the last ones. */
    {ENGINE_THREAD, CATEGORY_COLLECTOR,
     "GC Thread#|G1 (Conc|Main|Refine|Service)|[XZ](Worker|Driver|Director)|Shenandoah"
     "|HeapHelper|ollector Thread$|\\.NET (BGC|Server GC)|SGen worker"},
    {ENGINE_THREAD, CATEGORY_COMPILER, "C[12] CompilerThre|JVMCI|JITWorker|\\.NET Tiered Com"},

    {ENGINE_GLUE, 0,
     "BytecodeHandler:|Builtin(s_|:)(Call|Construct|CEntry|Adaptor|JS\\w*Entry|InterpreterEntry|"
     "InterpreterPush|\\w+Handler$)"
     "|call_stub$|Interpreter$|I2C/C2I|[vi]table |\\w+_(blob|Java|runtime)$|\\w+ Runtime1 stub$"
     "|llint_(entry|op_)|vmEntryTo|stub (CallToRuntime|Call\\w+Native|InvokeDartCode)"
     "|_PyEval_(Eval|Vector)|_TAIL_CALL_|_?Py\\w*_(Vector[cC]all|Call|MakeTpCall)|"
     "(cfunction|method)_(vector)?call"},
    {ENGINE_DEEP, 0,
     "v8::internal::(parsing::Parse|Parser::ParseOnBackground|RegExpImpl::Compile$|"
     "interpreter::BytecodeGenerator::GenerateBytecode$|\\w+::\\w+CompilationJob::ExecuteJobImpl)"
     "|(C2)?Compiler::compile_method"
     "|JSC::(Parser<|(DFG::Plan|BaselineJITPlan)::compileInThread|Yarr::(jit|byte)Compile)"
     "|dart::(CompileParsedFunctionHelper::Compile|RegExpCompiler::Assemble)"
     "|_PyPegen_run_parser|_PyAST_Compile"},
    {ENGINE_NO_OPTIMIZER, 0, "CPython|Erlang|Ruby"},
    {ENGINE_ISOLATES, 0, "V8|JavaScriptCore|LuaJIT"},
    {ENGINE_TRACES, 0, "LuaJIT"},
};

int engine_match(enum engine_list list, const char *text) {
    static GRegex *compiled[G_N_ELEMENTS(rows)];

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if (rows[i].list != list)
            continue;
        if (!compiled[i])
            compiled[i] = g_regex_new(rows[i].pattern,
                                      G_REGEX_ANCHORED | G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
        if (g_regex_match(compiled[i], text, 0, NULL))
            return (int)rows[i].category;
    }
    return -1;
}
