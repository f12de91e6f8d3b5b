/* The category of stacks as runtimes really have them. */
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ROOT PROFILE_END_ROOT
#define NODE "@/usr/bin/node"
#define JVM "@/opt/jdk/lib/server/libjvm.so"
#define LIBC "@/lib/libc.so.6"

static const struct {
    const char *category, *thread, *stack;
} cases[] = {
    {"application", "app", "start" LIBC " main work"},
    {"application", "node", "node::Start" NODE " ~f Builtins_AddHandler" NODE},
    {"application", "GC Thread#0", "start" JVM " *run"},
    {"application", "go", "runtime.goexit runtime.main main.main"},
    {"application", "dotnet", "*Main Sort@/dotnet/System.Private.CoreLib.dll"},
    {"application", "app", "#scope work"},
    {"runtime", "node", "*f Builtins_LoadIC" NODE},
    {"runtime", "java", "*f +vtable"},
    {"runtime", "python", "~f dict_lookup@/usr/bin/python3.13t"},
    {"runtime", "renamed", "*f helper"},
    {"runtime", "go", "main.main runtime.mallocgc"},
    {"library", "node", "*f Builtins_Sort" NODE " memcpy" LIBC},
    {"library", "node", "*f deflate" NODE " longest_match" NODE},
    {"library", "python", "~f matmul@/site/numpy.cpython-313.so"},
    {"kernel", "node", "*f write" LIBC " !sys_write"},
    {"kernel", "node", "*f deflate" NODE " !page_fault"},
    {"collector", "node", "*f _ZN2v88internal4Heap14CollectGarbageEv" NODE " mmap" LIBC " !mmap"},
    {"collector", "GC Thread#1", "start" LIBC " loop" JVM " !futex"},
    {"collector", "VM Thread", "VM_GenCollectForAllocation::doit" JVM " copy" JVM},
    {"collector", "python", "~f _PyAST_Compile gc_collect_main.lto_priv.0 visit"},
    {"collector", "go", "runtime.gcBgMarkWorker runtime.systemstack runtime.scanobject"},
    {"collector", "HeapHelper", "start" LIBC " work@/usr/bin/bun"},
    {"collector", ".NET BGC", "start" LIBC " work@/dotnet/libcoreclr.so"},
    {"collector", "DartWorker", "dart::ScavengerTask::RunEnteredIsolateGroup"},
    {"application", "python", "~f gc_collect_main finalize ~__del__"},
    {"compiler", "C2 CompilerThre", "start" JVM " malloc" LIBC},
    {"compiler", "node", "~f v8::internal::Runtime_CompileLazy" NODE " !page_fault"},
    {"compiler", "dotnet", "*Main jit@/dotnet/libclrjit.so resolve@/dotnet/libcoreclr.so"},
};

START_TEST(a_stack_has_its_category) {
    fixture_thread(9, cases[_i].thread);
    fixture_stack(cases[_i].stack, 1, ROOT);

    json_t *categories = json_object_get(fixture_json("a --native none"), "categories");
    ck_assert_msg(fixture_number(categories, cases[_i].category) == NS_PER_MS, "%s is not %s",
                  cases[_i].stack, cases[_i].category);
}

START_TEST(every_text_view_opens_with_the_categories) {
    static const char *const views[] = {"a b", "a b --tree", "a b --by thread", "a b --counters",
                                        "a b --tiers"};

    fixture_stack("main *f", 600, ROOT);
    fixture_stack("main *f memcpy" LIBC, 2, ROOT);
    fixture_file("b");
    fixture_stack("main *f helper", 398, ROOT);
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
        assert_has(fixture_report(views[i]),
                   "\n60% application, 40% other runtime work, <1% native library\n\n");
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_loop_test(tests, a_stack_has_its_category, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, every_text_view_opens_with_the_categories);
}
