/*
 * Whose samples those of a uid are. It reads two of root's files itself, because NSS may wait for a
 * network.
 */
#pragma once

#include <sys/types.h>

struct owners;

/* Borrows the paths. A file that cannot be read is taken as empty. */
struct owners *owners_new(const char *subuid_path, const char *passwd_path);
void owners_free(struct owners *owners);

/* Reads the files again if one has changed. */
void owners_refresh(struct owners *owners);

uid_t owners_find(struct owners *owners, uid_t uid);
