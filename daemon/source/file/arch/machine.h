/* The machine that a jitdump's header must name. */
#pragma once

#include <elf.h>

#define JITDUMP_MACHINE EM_X86_64
