/*
 * Matrix products through cuBLASLt or hipBLASLt, as part of runtime.cu. BLAS_LIBRARY is its path.
 * It is loaded only for a product, since it is large and its failure must cost no other kernel.
 */
#ifndef BLAS_LIBRARY
void device_plan_product(const char *, uint64_t, uint64_t)
{
    fail("this harness was built without a BLAS");
}

void device_multiply(void) {}
#else

#if defined(__HIP__) || defined(__HIPCC__)
#include <hipblaslt/hipblaslt.h>
#define PREFIX "hipblasLt"
#define LT(name) hipblasLt##name
#define BLAS(name) hipblas##name
#define LT_CONSTANT(name) HIPBLASLT_##name
#define CONSTANT(name) HIPBLAS_##name
#define REAL(name) HIP_R_##name
#else
#include <cublasLt.h>
#define PREFIX "cublasLt"
#define LT(name) cublasLt##name
#define BLAS(name) cublas##name
#define LT_CONSTANT(name) CUBLASLT_##name
#define CONSTANT(name) CUBLAS_##name
#define REAL(name) CUDA_R_##name
#endif

#include <dlfcn.h>

#define CALL(name, ...)                                                                            \
    require_of_blas(((decltype(&LT(name)))blas_function(PREFIX #name))(__VA_ARGS__), #name)
#define IF_IT_CANNOT REMEDY "Leave out the gemm kernel, or this precision"

typedef decltype(REAL(32F)) number_type;

static const struct precision {
    const char *name;
    number_type operands, result;
    BLAS(ComputeType_t) arithmetic;
} precisions[] = {
    {"fp64", REAL(64F), REAL(64F), CONSTANT(COMPUTE_64F)},
    {"tf32", REAL(32F), REAL(32F), CONSTANT(COMPUTE_32F_FAST_TF32)},
    {"bf16", REAL(16BF), REAL(16BF), CONSTANT(COMPUTE_32F)},
    {"fp16", REAL(16F), REAL(16F), CONSTANT(COMPUTE_32F)},
    /* By number, since older headers lack R_8F_E4M3 and HIP_R_8F_E4M3_FNUZ. */
    {"fp8", (number_type)28, REAL(16BF), CONSTANT(COMPUTE_32F)},
#if defined(__HIP__) || defined(__HIPCC__)
    {"fp8fnuz", (number_type)1000, REAL(16BF), CONSTANT(COMPUTE_32F)},
#endif
};

static const uint64_t workspace_bytes = 64 << 20;

static struct {
    LT(Handle_t) handle;
    void *workspace;
    LT(MatmulPreference_t) preference;
    LT(MatmulDesc_t) description;
    LT(MatrixLayout_t) operands, result;
    LT(MatmulHeuristicResult_t) method;
    uint64_t apart;
    bool is_double;
} product;

static void *blas_function(const char *name)
{
    static void *library = dlopen(BLAS_LIBRARY, RTLD_NOW);
    void *address = library ? dlsym(library, name) : NULL;
    if (!address)
        fail("cannot load the vendor's BLAS: %s" IF_IT_CANNOT, dlerror());
    return address;
}

static void require_of_blas(BLAS(Status_t) status, const char *call)
{
    if (status != CONSTANT(STATUS_SUCCESS))
        fail(PREFIX "%s failed with status %d" IF_IT_CANNOT, call, (int)status);
}

static void start_afresh(void)
{
    if (product.handle) {
        CALL(MatmulDescDestroy, product.description);
        CALL(MatrixLayoutDestroy, product.operands);
        CALL(MatrixLayoutDestroy, product.result);
        return;
    }
    CALL(Create, &product.handle);
    CHECK(Malloc(&product.workspace, workspace_bytes));
    CALL(MatmulPreferenceCreate, &product.preference);
    CALL(MatmulPreferenceSetAttribute, product.preference,
         LT_CONSTANT(MATMUL_PREF_MAX_WORKSPACE_BYTES), &workspace_bytes, sizeof workspace_bytes);
}

void device_plan_product(const char *name, uint64_t n, uint64_t apart)
{
    const struct precision *precision = precisions;
    while (strcmp(precision->name, name))
        precision++;
    start_afresh();
    product.apart = apart;
    product.is_double = precision->operands == REAL(64F);
    const BLAS(Operation_t) transposed = CONSTANT(OP_T); /* the one layout that FP8 allows */
    CALL(MatmulDescCreate, &product.description, precision->arithmetic,
         product.is_double ? REAL(64F) : REAL(32F));
    CALL(MatmulDescSetAttribute, product.description, LT_CONSTANT(MATMUL_DESC_TRANSA), &transposed,
         sizeof transposed);
    CALL(MatrixLayoutCreate, &product.operands, precision->operands, n, n, n);
    CALL(MatrixLayoutCreate, &product.result, precision->result, n, n, n);
    int methods = 0;
    CALL(MatmulAlgoGetHeuristic, product.handle, product.description, product.operands,
         product.operands, product.result, product.result, product.preference, 1, &product.method,
         &methods);
    if (!methods)
        fail("the vendor's BLAS has no %s product for this GPU" IF_IT_CANNOT, name);
}

void device_multiply(void)
{
    static const double doubles[] = {1, 0};
    static const float floats[] = {1, 0};
    const void *alpha = product.is_double ? (const void *)&doubles[0] : &floats[0];
    const void *beta = product.is_double ? (const void *)&doubles[1] : &floats[1];
    char *c = (char *)arena, *a = c + product.apart, *b = a + product.apart;
    CALL(Matmul, product.handle, product.description, alpha, a, product.operands, b,
         product.operands, beta, c, product.result, c, product.result, &product.method.algo,
         product.workspace, workspace_bytes, 0);
}
#endif
