/* The name that Arduino.h had before Arduino 1.0. */
#include <Arduino.h>
