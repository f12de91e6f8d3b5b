/* A shared library, built twice: with the same layout, but other names and frame sizes. */
#pragma once

void plugin_nothing(void);
void plugin_run(double seconds);
