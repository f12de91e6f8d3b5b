/*
 * Asks a HotSpot JVM for its class histogram, over the socket that jcmd uses, with no more rights
 * than its owner has. A JVM opens that socket when it gets SIGQUIT and finds a certain file; in any
 * other case the signal makes it print its threads, or kills it. What fails is logged.
 */
#pragma once

#include "client/target/target.h"

/*
 * For a JVM that the daemon has found to allow it. Returns a connected socket or -errno. It does
 * not pause the JVM.
 */
int jvm_connect(const struct target *target);

/* Pauses it. Takes over `socket`, and sets a new reference. */
int jvm_take_census(const struct target *target, int socket, GVariant **census);
