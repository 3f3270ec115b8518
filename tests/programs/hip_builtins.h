/* What the device code needs of HIP's headers, so that any clang with AMD's target compiles it. */
#define __global__ extern "C" __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
struct index {
    unsigned x;
};

#define threadIdx (index{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (index{__builtin_amdgcn_workgroup_id_x()})
#define blockDim (index{__builtin_amdgcn_workgroup_size_x()})
#define gridDim (index{*(unsigned *)__builtin_amdgcn_implicitarg_ptr()})
#define __syncthreads __builtin_amdgcn_s_barrier
#define atomicAdd(to, value) __atomic_fetch_add(to, value, __ATOMIC_RELAXED)
#define __umul64hi(a, b) (unsigned long)((unsigned __int128)(a) * (b) >> 64)
#define __uint_as_float(word) __builtin_bit_cast(float, word)
#define __float_as_uint(value) __builtin_bit_cast(unsigned, value)
