// A generated header must compile as strict C, beside the C library's macros.
#include <complex.h>

#include "two_steps.h"

enum FlycStatus launchFromC(void *stream, const float *x, float *y, int rows, int columns) {
  return two_steps_launch(0, stream, x, columns, 2.0f, 1, y, rows, columns);
}
