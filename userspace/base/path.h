/* Paths as text. Nothing here touches the filesystem. */
#pragma once

/* An absolute path without ".", "..", or repeated or trailing slashes. */
char *path_normalize(const char *path);

/*
 * Where PATH is DIRECTORY or lies below it, the rest of it ("" or "/a/b"); else NULL.
 * Both must be normalized.
 */
const char *path_below(const char *path, const char *directory);

/* DIRECTORY followed by REST, normalized. */
char *path_join(const char *directory, const char *rest);
