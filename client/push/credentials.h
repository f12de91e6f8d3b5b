/* The file that says who sends: docs/push.md has its form. No message quotes any of it. */
#pragma once

#include <glib.h>

/* Each is NULL if it is not given. Start it zeroed. */
struct credentials {
    char *user, *password, *token, *tenant;
};

/* Logs what fails. */
int credentials_read(const char *path, struct credentials *credentials);
void credentials_clear(struct credentials *credentials);

/* Blots the secrets out of what a server has said. */
void credentials_hide(const struct credentials *credentials, GString *text);
