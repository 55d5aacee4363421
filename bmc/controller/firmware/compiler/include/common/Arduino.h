/* A stand-in for the Arduino core: its arithmetic, and declarations of what touches the hardware. */
#ifndef Arduino_h
#define Arduino_h
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <avr/pgmspace.h>

typedef uint8_t byte;
typedef bool boolean;
typedef unsigned int word;

#define LOW 0
#define HIGH 1
#define INPUT 0
#define OUTPUT 1
#define INPUT_PULLUP 2
#define PI 3.1415926535897932384626433832795
#define HALF_PI (PI / 2)
#define TWO_PI (PI * 2)
#define DEG_TO_RAD (PI / 180)
#define RAD_TO_DEG (180 / PI)

#undef abs
#define abs(x) ((x) > 0 ? (x) : -(x))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define constrain(x, low, high) ((x) < (low) ? (low) : ((x) > (high) ? (high) : (x)))
#define sq(x) ((x) * (x))
#define radians(x) ((x) * DEG_TO_RAD)
#define degrees(x) ((x) * RAD_TO_DEG)
#define lowByte(x) ((uint8_t)((x) & 0xff))
#define highByte(x) ((uint8_t)((x) >> 8))
#define bit(n) (1UL << (n))
#define bitRead(x, n) (((x) >> (n)) & 1)
#define interrupts()
#define noInterrupts()

static inline long map(long x, long from_low, long from_high, long to_low, long to_high)
{
    return (x - from_low) * (to_high - to_low) / (from_high - from_low) + to_low;
}

#ifdef __cplusplus
extern "C" {
#endif
unsigned long millis(void);
unsigned long micros(void);
void delay(unsigned long);
void delayMicroseconds(unsigned int);
void pinMode(uint8_t, uint8_t);
int digitalRead(uint8_t);
void digitalWrite(uint8_t, uint8_t);
int analogRead(uint8_t);
void analogWrite(uint8_t, int);
#ifdef __cplusplus
}

/* What is printed changes nothing that is checked. */
#define F(text) (text)
enum { BIN = 2, OCT = 8, DEC = 10, HEX = 16 };
struct HardwareSerial {
    void begin(unsigned long) {}
    template <typename... Ts> void print(const Ts &...) {}
    template <typename... Ts> void println(const Ts &...) {}
    template <typename... Ts> void write(const Ts &...) {}
    int available();
    int read();
};
static HardwareSerial Serial;
#endif
#endif
