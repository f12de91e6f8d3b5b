/* Has LuaJIT load the module that announces its traces. */
#pragma once

/*
 * A value for LUA_INIT that does so, and then what the user's own did, which may be NULL. Other
 * Luas read it too, and skip our part. Returns a new string, or NULL if the module is missing.
 */
char *luajit_compose_init(const char *own);
