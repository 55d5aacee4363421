/* A stand-in: tables in flash are read like any other constant. */
#pragma once
#include <stdint.h>
#define PROGMEM
#define pgm_read_byte(p) (*(const uint8_t *)(p))
#define pgm_read_word(p) (*(const uint16_t *)(p))
#define pgm_read_dword(p) (*(const uint32_t *)(p))
#define pgm_read_float(p) (*(const float *)(p))
#define pgm_read_byte_near pgm_read_byte
#define pgm_read_word_near pgm_read_word
