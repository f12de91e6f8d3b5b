/* Builds fixtures in a scratch folder, and loads binaries through a real worker. */
#pragma once

#include "daemon/unwind/table.h"
#include "daemon/worker/binary.h"
#include "tests/unit/unit.h"

/* Compiles the fixture program; flags and `-o` follow. */
#define BUILD COMPILER " -O1 " FIXTURES "/program.c " FIXTURES "/x86_64.s "

typedef struct binary Binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)

/* Makes each test run in an empty folder, whose subfolder `root` stands for the target's root. */
void use_scratch_folder(TCase *tests);

/* Runs a shell command that must succeed, and returns its output. */
char *shell_output(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define shell(...) g_free(shell_output(__VA_ARGS__))

/* From nm. */
uint64_t address_of(const char *path, const char *symbol);

/* Where the compiler finds a library. */
char *library_path(const char *name);

/* The binary passes for /bin/NAME, and debug files are looked for in the folder `root`. */
int try_load(const char *path, struct binary **binary);
struct binary *load(const char *path);
int memfd_holding(const void *data, size_t size);

struct unwind_rule rule_at(const struct binary *binary, uint64_t address);

/* Flags for each linker and each kind of program. */
#define LINKINGS 12
extern const char *const linkings[LINKINGS];

/* Zeroes the ELF header's fields that lead to the sections. */
void drop_section_headers(const char *path);
