/* Calls FUNCTION for each request on stdin, and answers with its status and every tensor. See programs.py. */
#include <stdint.h>
#if __STDC_HOSTED__
#include <stdlib.h>
#include <unistd.h>
#else
#include "../bare.h"

static _Alignas(16) char heap[12 << 20];
static size_t heap_used, blocks;

static void *malloc(size_t bytes)
{
    char *const memory = heap + heap_used;
    if ((heap_used += (bytes + 15) / 16 * 16) > sizeof heap) exit(2);
    return blocks++, memory;
}

static void free(void *memory)
{
    if (memory && !--blocks) heap_used = 0;
}
#endif

static struct { char *memory; size_t bytes; } tensors[32];
static int tensor_count;

static void receive(void *into, size_t bytes)
{
    for (long count; bytes; bytes -= (size_t)count, into = (char *)into + count)
        if ((count = read(0, into, bytes)) <= 0) exit(0);
}

static void answer(const char *from, size_t bytes)
{
    for (long count; bytes; bytes -= (size_t)count, from += count)
        if ((count = write(1, from, bytes)) <= 0) exit(1);
}

static ptrdiff_t receive_number(void)
{
    int64_t number;
    receive(&number, sizeof number);
    return (ptrdiff_t)number;
}

static void *receive_tensor(void)
{
    const size_t bytes = (size_t)receive_number(), offset = (size_t)receive_number();
    char *const memory = malloc(bytes);
    receive(memory, bytes);
    tensors[tensor_count].memory = memory;
    tensors[tensor_count++].bytes = bytes;
    return memory + offset;
}

#define NUMBER(member) args.member = receive_number();
#define TENSOR(member) args.member = receive_tensor();
#define SCALAR(member) receive(&args.member, sizeof args.member);
#define SCRATCH(member, size) scratch = args.member.data = malloc(args.member.bytes = size);

int main(void)
{
    for (;; tensor_count = 0) {
        static ARGS args;
        const ptrdiff_t batches = receive_number();
        void *scratch = NULL;
        MEMBERS
        answer(&(char){(char)FUNCTION(&args, batches)}, 1);
        for (int k = 0; k < tensor_count; k++) {
            answer(tensors[k].memory, tensors[k].bytes);
            free(tensors[k].memory);
        }
        free(scratch);
    }
}
