// Denoises raw audio, 16 kHz mono 16-bit, from standard input to standard output, a frame
// at a time. README.md says how to build it.

#include <math.h>
#include <stdint.h>
#include <stdio.h>

#include "libgtcrn.h"

enum { FRAME = 512, HOP = FRAME / 2, BINS = FRAME / 2 + 1 };

static float window[FRAME], cosine[FRAME], sine[FRAME];

static void make_tables(void) {
  const double turn = 2 * acos(-1);
  for (int i = 0; i < FRAME; i++) {
    cosine[i] = (float)cos(turn * i / FRAME);
    sine[i] = (float)sin(turn * i / FRAME);
    window[i] = sqrtf(0.5f - 0.5f * cosine[i]);
  }
}

// The transforms are spelled out so that the example needs no FFT library.
static void analyse(const float samples[FRAME], float spectrum[BINS][2]) {
  for (int bin = 0; bin < BINS; bin++) {
    float real = 0, imaginary = 0;
    for (int i = 0; i < FRAME; i++) {
      real += samples[i] * window[i] * cosine[bin * i % FRAME];
      imaginary -= samples[i] * window[i] * sine[bin * i % FRAME];
    }
    spectrum[bin][0] = real;
    spectrum[bin][1] = imaginary;
  }
}

static void add_synthesis(float spectrum[BINS][2], float samples[FRAME]) {
  for (int i = 0; i < FRAME; i++) {
    float sum = 0;
    for (int bin = 0; bin < BINS; bin++) {
      float mirrored = bin == 0 || bin == BINS - 1 ? 1 : 2;
      sum += mirrored * (spectrum[bin][0] * cosine[bin * i % FRAME] - spectrum[bin][1] * sine[bin * i % FRAME]);
    }
    samples[i] += sum * window[i] / FRAME;
  }
}

// denoise returns 0, or 1 after printing why not.
static int denoise(gtcrn_stream *stream) {
  float noisy[FRAME] = {0}, clean[FRAME] = {0}, mix[BINS][2], enhanced[BINS][2];
  gtcrn_step_inputs in = {.mix = {.data = mix, .count = BINS * 2}};
  gtcrn_step_outputs out = {.enh = {.data = enhanced, .capacity = BINS * 2}};
  size_t fresh, owed = 0; // a hop comes out one frame after it went in
  do {
    int16_t hop[HOP] = {0};
    fresh = fread(hop, sizeof hop[0], HOP, stdin);
    for (int i = 0; i < HOP; i++) {
      noisy[i] = noisy[HOP + i];
      noisy[HOP + i] = hop[i] / 32768.0f;
      clean[i] = clean[HOP + i];
      clean[HOP + i] = 0;
    }
    analyse(noisy, mix);
    if (gtcrn_stream_step(stream, &in, &out) != ONNXC_OK) {
      fprintf(stderr, "%s\n", gtcrn_last_error());
      return 1;
    }
    add_synthesis(enhanced, clean);
    for (int i = 0; i < HOP; i++) {
      hop[i] = (int16_t)lrintf(fmaxf(-32768, fminf(32767, clean[i] * 32768)));
    }
    fwrite(hop, sizeof hop[0], owed, stdout);
    owed = fresh;
  } while (fresh > 0 && !ferror(stdout));
  if (fflush(stdout) != 0 || ferror(stdout) || ferror(stdin)) {
    perror("denoise");
    return 1;
  }
  return 0;
}

int main(void) {
  gtcrn_model *model = NULL;
  gtcrn_stream *stream = NULL;
  int status = 1;
  make_tables();
  if (gtcrn_create(NULL, &model) == ONNXC_OK && gtcrn_stream_create(model, &stream) == ONNXC_OK) {
    status = denoise(stream);
  } else {
    fprintf(stderr, "%s\n", gtcrn_last_error());
  }
  gtcrn_stream_destroy(stream);
  gtcrn_destroy(model);
  return status;
}
