/* A stand-in, for a target whose C library does not come with the compiler. */
#pragma once
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
void *memset(void *, int, size_t);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
#ifdef __cplusplus
}
#endif
