/* A stand-in, for a target whose C library does not come with the compiler. */
#pragma once
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
int abs(int);
long labs(long);
void *malloc(size_t);
void *calloc(size_t, size_t);
void free(void *);
__attribute__((noreturn)) void abort(void);
#ifdef __cplusplus
}
#endif
