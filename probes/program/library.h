/* Libraries that are loaded only when a flag needs them, and so cost nothing otherwise. */
#pragma once

/* Loads a shared library, or returns NULL, naming the Debian package that has it. */
void *library_open(const char *file, const char *needed_for, const char *package);

/* Returns a function's address. If there is none, or no library, both become NULL. */
void *library_function(void **library, const char *name);

/* Says that this build was made without a library's headers. */
void library_not_built(const char *needed_for, const char *package);

/* For a list of names: one declares the members of a struct, and the other fills in a struct
 * called `api` from a handle called `library`, which becomes NULL if it lacks one. The types come
 * from the library's own header. */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_LOAD(name) api.name = (__typeof__(api.name))library_function(&library, #name);
