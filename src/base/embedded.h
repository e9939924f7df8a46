/* Files that the build puts into the binary: profiles, deployments, SQL and the status page. */
#pragma once

struct embedded_file {
    const char *path; /* From the project's root, such as "profiles/cubit.yaml". */
    const char *text;
};

/* Sorted by path; ends with a NULL path. */
extern const struct embedded_file embedded_files[];

/* NULL if there is none. */
const char *embedded_text(const char *path);
