/* SPDX-License-Identifier: MIT OR Apache-2.0 */
#include "frames.h"

#include "pub_tool_basics.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

/* Valgrind keeps a program within 128 GiB. Only the parts of this table in use take memory. */
enum { PAGES = 1 << 25, SPACE_SHIFT = 32 };
/* A page's entry is what to add to its lines' numbers, which leaves the low bits for these. */
enum { KNOWN = 1, SHARED = 2, FLAGS = 3 };

static uint64_t entries[PAGES], *spaces_taken, own_entry;

static uint64_t new_space(void)
{
    return __atomic_add_fetch(spaces_taken, 1, __ATOMIC_RELAXED) << SPACE_SHIFT | KNOWN;
}

/* For an object, such as a file, whose first byte is or would be at `origin`. */
static uint64_t object_entry(uint64_t identity, Addr origin)
{
    return ((hash(identity) << SPACE_SHIFT) - ((int64_t)origin >> LINE_BITS)) | KNOWN;
}

static uint64_t file_entry(Addr address)
{
    const NSegment *segment = VG_(am_find_nsegment)(address);
    if (!segment || segment->kind != SkFileC)
        return 0;
    return object_entry(hash(segment->dev) + segment->ino, segment->start - segment->offset);
}

uint64_t physical_line(uint64_t line, bool writes)
{
    uint64_t *entry = &entries[(line >> (PAGE_BITS - LINE_BITS)) % PAGES];
    if (unlikely(*entry != own_entry)) {
        if (!*entry)
            *entry = file_entry(line << LINE_BITS);
        if (!*entry || (writes && !(*entry & SHARED)))
            *entry = own_entry;
    }
    return line + (*entry & ~(uint64_t)FLAGS);
}

static void set_range(Addr start, SizeT bytes, uint64_t value)
{
    for (Addr page = start >> PAGE_BITS; page << PAGE_BITS < start + bytes; page++)
        if (entries[page % PAGES] != value) /* so that a vast reservation costs no memory */
            entries[page % PAGES] = value;
}

static void forget_range(Addr start, SizeT bytes)
{
    set_range(start, bytes, 0);
}

static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count)
{
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count, SysRes result)
{
    const Addr start = sr_Res(result);
    if (sr_isError(result))
        return;
    if (number == __NR_mmap && arguments[3] & VKI_MAP_SHARED) {
        uint64_t file = file_entry(start);
        set_range(start, arguments[1], (file ? file : new_space()) | SHARED);
    } else if (number == __NR_mmap) {
        forget_range(start, arguments[1]);
    } else if (number == __NR_shmat) {
        const NSegment *segment = VG_(am_find_nsegment)(start);
        if (segment)
            set_range(start, segment->end - start, object_entry(~arguments[0], start) | SHARED);
    }
}

/* The parent keeps its pages. The child gets its own as it writes them. */
static void take_new_space(ThreadId thread)
{
    own_entry = new_space();
}

void frames_start(uint64_t *spaces)
{
    spaces_taken = spaces;
    own_entry = new_space();
    VG_(atfork)(NULL, NULL, take_new_space);
    VG_(track_die_mem_munmap)(forget_range);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
}
