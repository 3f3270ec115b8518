/* The kernels that find a device's other limits: arithmetic, its nearest memories and its links. */
#include "points.h"

#include <string.h>

enum { FMA_PASSES_A_LAUNCH = 16, NEAR_PASSES_A_LAUNCH = 1024, PRODUCTS_CHECKED = 32 };

static uint64_t threads_of(const struct point *point)
{
    return point->launch.blocks * point->launch.block_size;
}

static bool made_every_step(const struct point *point)
{
    return total_of_sums() == (unsigned)((uint64_t)point->flops / 2 * point->done);
}

void prepare_fma(struct point *point, const struct request *request)
{
    bool is_double = request_is(request, "precision", "fp64");
    take_shape(point, request, is_double ? KERNEL_perfprint_fma64 : KERNEL_perfprint_fma);
    point->flops = 2.0 * FMA_CHAINS * FMA_ROUNDS * threads_of(point);
    point->iterations_a_launch = point->device->is_cpu || is_double ? 1 : FMA_PASSES_A_LAUNCH;
    point->is_right = made_every_step;
}

/* In each pass a thread reads every element of a period that is in its own lane of the warp. */
static bool read_every_period(const struct point *point)
{
    unsigned of_a_block = 0;
    for (unsigned thread = 0; thread < point->launch.block_size; thread++)
        for (unsigned word = 0; word < 4 * NEAR_LOADS; word++) {
            union {
                float value;
                unsigned bits;
            } stored = {4 * (thread % WARP + WARP * (word / 4)) + word % 4};
            of_a_block += stored.bits;
        }
    return total_of_sums() == (unsigned)(of_a_block * point->launch.blocks * point->done);
}

void prepare_near(struct point *point, const struct request *request)
{
    bool is_shared = request_is(request, "memory", "shared");
    take_shape(point, request, is_shared ? KERNEL_perfprint_shared : KERNEL_perfprint_l1);
    point->accesses = NEAR_LOADS * threads_of(point);
    point->bytes = ELEMENT * point->accesses;
    point->read_footprint = 2 * NEAR_PERIOD * ELEMENT;
    point->iterations_a_launch = point->device->is_cpu ? 16 : NEAR_PASSES_A_LAUNCH;
    point->is_right = read_every_period;
    fill(point->device, 0, 2 * NEAR_PERIOD, SMALL_FLOATS);
}

static bool counted_every_launch(const struct point *point)
{
    return total_of_sums() == (unsigned)point->done;
}

void prepare_launch(struct point *point, const struct request *request)
{
    point->launch = (struct launch){.kernel = KERNEL_perfprint_launch, .blocks = 1, .block_size = 1};
    point->accesses = 1;
    point->is_right = counted_every_launch;
}

static void transfer(const struct point *point)
{
    device_transfer(point->route, point->bytes);
}

/* What went out is fetched back over other contents. */
static bool arrived(const struct point *point)
{
    if (point->route != TO_DEVICE) {
        fill(point->device, 0, point->launch.given.count, INVERTED);
        device_transfer(point->route == TO_HOST ? TO_DEVICE : FROM_PEER, point->bytes);
    }
    return holds_its_result(point);
}

void prepare_transfer(struct point *point, const struct request *request)
{
    uint64_t count = point->launch.given.count = request_int(request, "size") / ELEMENT;
    point->route = request_is(request, "to", "device") ? TO_DEVICE
                   : request_is(request, "to", "host") ? TO_HOST
                                                       : TO_PEER;
    point->bytes = ELEMENT * count;
    point->accesses = count;
    point->by_api = transfer;
    point->result = COUNTING;
    point->is_right = arrived;
    if (point->route != TO_PEER) {
        unsigned *words = device_host_buffer(ELEMENT * count);
        for (uint64_t word = 0; word < 4 * count; word++)
            words[word] = point->route == TO_DEVICE ? word : 0;
    }
    fill(point->device, 0, count, point->route == TO_DEVICE ? INVERTED : COUNTING);
}

struct number_format {
    const char *name;
    int bits;
    uint64_t one;
    enum { DOUBLE, FLOAT, BFLOAT, HALF } result;
};

static const struct number_format formats[] = {
    {"fp64", 64, 0x3ff0000000000000, DOUBLE},
    {"tf32", 32, 0x3f800000, FLOAT},
    {"bf16", 16, 0x3f80, BFLOAT},
    {"fp16", 16, 0x3c00, HALF},
    {"fp8", 8, 0x38, BFLOAT},
    {"fp8fnuz", 8, 0x40, BFLOAT}, /* MI300's, whose exponent has another bias */
};

static int sign_of(const struct number_format *format, uint64_t index)
{
    uint64_t bit = (index + 1) * format->bits - 1;
    return SCRAMBLED(bit / 64) >> bit % 64 & 1 ? -1 : 1;
}

static double result_at(const struct number_format *format, uint64_t index)
{
    union {
        double whole;
        float single;
        uint32_t word;
    } read = {0};
    int bytes = format->result == DOUBLE ? 8 : format->result == FLOAT ? 4 : 2;
    device_read(&read, index * bytes, bytes);
    if (format->result == BFLOAT)
        read.word <<= 16;
    if (format->result == HALF) {
        read.word = (read.word & 0x8000) << 16 | (read.word & 0x7fff) << 13;
        read.single *= 0x1p112f; /* the difference between the exponents' biases */
    }
    return format->result == DOUBLE ? read.whole : read.single;
}

/* A and B are the same matrix of signs, so C holds the products of its columns. */
static bool multiplied(const struct point *point)
{
    uint64_t n = point->launch.given.count;
    for (uint64_t check = 1; check <= PRODUCTS_CHECKED; check++) {
        uint64_t row = check * n / PRODUCTS_CHECKED - 1, column = SCRAMBLED(check) % n;
        double sum = 0;
        for (uint64_t k = 0; k < n; k++)
            sum += sign_of(point->format, row * n + k) * sign_of(point->format, column * n + k);
        double error = result_at(point->format, column * n + row) - sum;
        if (!(128 * 128 * error * error <= sum * sum)) /* bfloat16 keeps eight bits */
            return false;
    }
    return true;
}

static void multiply(const struct point *point)
{
    device_multiply();
}

void prepare_gemm(struct point *point, const struct request *request)
{
    const char *precision = request_text(request, "precision");
    if (!strcmp(precision, "fp8") && !strncmp(point->device->architecture, "gfx94", 5))
        precision = "fp8fnuz";
    for (unsigned i = 0; i < sizeof formats / sizeof *formats; i++)
        if (!strcmp(formats[i].name, precision))
            point->format = &formats[i];
    if (!point->format)
        fail("there is no precision %s", precision);

    int bits = point->format->bits;
    uint64_t n = point->launch.given.count = request_int(request, "n");
    uint64_t apart = n * n * sizeof(double);
    struct arguments signs = {.count = n * n * bits / 8 / ELEMENT, .option = RANDOM_SIGNS};
    for (int at = 0; at < 64; at += bits) {
        signs.ones |= point->format->one << at;
        signs.signs |= UINT64_C(1) << (at + bits - 1);
    }
    fill(point->device, 0, apart / ELEMENT, INVERTED); /* no earlier product may pass for this one */
    for (int operand = 1; operand <= 2; operand++) {
        signs.first = operand * apart / ELEMENT;
        launch_once(point->device, KERNEL_fill, signs);
    }
    device_plan_product(precision, n, apart);
    point->flops = 2.0 * n * n * n;
    point->by_api = multiply;
    point->is_right = multiplied;
}
