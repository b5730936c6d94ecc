// The record `Sampling` of contracts/sampling.py. Kernels read it from memory, since a graph would freeze its fields.
#include "types.cuh"

struct Sampling {
  i64 kind;
  u64 key;
  f64 first, second, gradient_scale, weight_scale, noise;
  u64 noise_key, rsm_key;
};
