/* A motor's speed loop at 1 kHz: a PI with Q12 gains and a limited duty cycle.
 *
 * It passes every bench test. But if the rotor stalls for some seconds, the sum of errors keeps growing until
 * its product with ki overflows, and the drive jumps to full reverse. Build with -DANTI_WINDUP for the repair.
 */
#include <stdint.h>

#define DUTY_MAX 1000

typedef struct {
    int16_t kp, ki; /* Q12 */
    int32_t sum;
} pi_t;

static int32_t clamp(int32_t x, int32_t most)
{
    return x > most ? most : x < -most ? -most : x;
}

void pi_init(pi_t *pi, int16_t kp, int16_t ki)
{
    pi->kp = kp;
    pi->ki = ki;
    pi->sum = 0;
}

int16_t pi_step(pi_t *pi, int16_t wanted, int16_t measured)
{
    int32_t error = (int32_t)wanted - measured;

    pi->sum += error;
#ifdef ANTI_WINDUP
    pi->sum = clamp(pi->sum, (int32_t)DUTY_MAX * 4096 / pi->ki);
#endif
    return (int16_t)clamp((pi->kp * error + pi->ki * pi->sum) >> 12, DUTY_MAX);
}
