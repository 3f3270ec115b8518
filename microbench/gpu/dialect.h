/* One spelling for what OpenCL, CUDA and HIP spell differently. */
#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#else
#define NO_DOUBLES
#endif
#define KERNEL(name) __kernel void name(ARENA arena, SUMS_OUT sums, struct arguments given)
#define ARENA __global uint4 *
#define SUMS_OUT __global unsigned *
#define SHARED __local
#define DEVICE static inline
#define THREAD get_local_id(0)
#define BLOCK get_group_id(0)
#define BLOCK_SIZE get_local_size(0)
#define BLOCKS get_num_groups(0)
#define WAIT_FOR_BLOCK() barrier(CLK_LOCAL_MEM_FENCE)
#define ADD_ATOMICALLY atomic_add
#define HIGH_PRODUCT mul_hi
#define AS_FLOAT as_float
#define AS_WORD as_uint
#else
#define KERNEL(name) __global__ void name(ARENA arena, SUMS_OUT sums, struct arguments given)
#define ARENA uint4 *
#define SUMS_OUT unsigned *
#define SHARED __shared__
#define DEVICE static __device__ __forceinline__
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BLOCK_SIZE blockDim.x
#define BLOCKS gridDim.x
#define WAIT_FOR_BLOCK __syncthreads
#define ADD_ATOMICALLY atomicAdd
#define HIGH_PRODUCT __umul64hi
#define AS_FLOAT __uint_as_float
#define AS_WORD __float_as_uint
#endif
